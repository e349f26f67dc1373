"""What stands around a card: its author, its `meta`, its wave, escalation and appeals."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from memesift_workers.store import users
from tests.console.steps import button, card_of, expect_news, poll
from tests.site import FLAG, picture

AUTHOR = "<b id=bold>a&b?c=#d</b>"
PHONE = {"viewport": {"width": 375, "height": 667}}


def handed_to(team, name, **filters):
    cards = team.client(name).get("/api/queue", params=filters).json()
    team.site.sql("UPDATE cards SET claimed_by = NULL, claimed_until = NULL")
    return [each["id"] for each in cards]


def test_a_card_shows_its_authors_record_its_meta_and_its_waves_channels(team):
    site = team.site
    for number in range(30):
        site.send(f"old{number}", {"text": f"hello {number}", "author": AUTHOR})
    site.remove("old0")
    site.send("old0", None)
    site.remove("old1")
    meta = {"account_age_days": 2, "bio": AUTHOR * 9}
    site.post("a", picture(FLAG), author=AUTHOR, channel="news", meta=meta)
    site.post("b", picture(FLAG), author=AUTHOR, channel="cats", meta=meta)
    site.sql("UPDATE cards SET waiting_since = now() - interval '3 hours'")
    site.call(users.add, "vic", "viewer")
    page = team.open("vic")
    card = page.locator(".card")
    for words in (
        "32 posts, 2 removed",
        "copies in cats, news",
        "account_age_days 2",
        "waiting 3 h",
    ):
        expect(card).to_contain_text(words)
    expect(page.locator("#figures")).to_contain_text("Posts waiting2 Longest wait3 h")
    card.get_by_role("link", name=AUTHOR).click()
    expect(page.locator(".tiles li")).to_have_count(24)
    page.clock.resume()  # axe waits on timers
    assert Axe().run(page).response["violations"] == []
    page.get_by_role("link", name="Older").click()
    expect(page.locator(".tiles li")).to_have_count(8)
    page.get_by_role("link", name="Flagged").click()
    expect(page.locator(".tiles li")).to_have_count(3)
    expect(page.locator("#bold")).to_have_count(0)


def test_the_queue_is_filtered_by_language(team):
    team.site.send("german", {"text": "Das ist wirklich eine sehr schöne Geschichte voller hate"})
    team.site.send("english", {"text": "This is really a very long story that is full of hate"})
    assert handed_to(team, "bob", language="de") == ["german"]
    page = team.open("ann")
    page.get_by_role("combobox", name="language").select_option("en")
    button(page, "Filter").click()
    expect(page.locator(".card a.id")).to_have_text(["english"])


def test_an_escalated_card_goes_to_the_admins_first_and_can_be_handed_back(team):
    team.lone_posts(2)
    page = team.open("ann")
    card = card_of(page, "p1")
    button(card, "Escalate").click()
    expect(card).to_contain_text("Write a note")
    page.keyboard.type("Is this satire?")
    page.clock.run_for(2000)
    button(card, "Escalate").click()
    expect_news(page, "Escalated")
    expect(card).to_have_count(0)
    assert handed_to(team, "ann") == ["p0"]
    assert handed_to(team, "admin") == ["p1", "p0"]
    assert handed_to(team, "admin", reason="escalated") == ["p1"]
    bob = team.client("bob")
    assert bob.post("/api/escalate", json={"id": "p1", "note": "mine"}).status_code == 409
    assert bob.post("/api/escalate", json={"id": "p1", "hand_back": True}).status_code == 403

    lead = team.open("admin")
    expect(card_of(lead, "p1")).to_contain_text("Escalated by ann: Is this satire?")
    card_of(lead, "p1").get_by_label("note").fill("It is. Allow such jokes.")
    button(lead, "Hand back").click()
    expect_news(lead, "back with the moderators")
    lead.close()
    team.site.sql("UPDATE cards SET claimed_by = NULL, claimed_until = NULL")
    poll(page)
    expect(card).to_contain_text("Handed back by admin: It is. Allow such jokes.")
    notes = "SELECT note FROM history WHERE event IN ('escalation', 'hand_back') ORDER BY at"
    assert team.site.column(notes) == ["Is this satire?", "It is. Allow such jokes."]
    team.site.send("p1", None)
    assert team.site.column(notes) == [None, None]


@pytest.mark.parametrize("appealed", ["a", "copy"])
def test_an_appeal_goes_to_someone_other_than_who_decided(team, appealed):
    site = team.site
    site.post("a")
    site.post("copy")
    site.remove("a", "everywhere", who="ann")
    site.report(appealed, "appeal")
    assert (handed_to(team, "ann"), handed_to(team, "bob")) == ([], [appealed])
    assert (
        "against your own decision"
        in team.client("ann").get(f"/memes?id={appealed}", follow_redirects=True).text
    )
    site.sql("UPDATE users SET role = 'viewer' WHERE name <> 'ann'")
    assert handed_to(team, "ann") == [appealed], "with nobody else, it must not wait for ever"


def test_on_a_phone_a_long_cards_buttons_and_undo_are_within_reach(team):
    team.site.post("a", text="hate " * 130)
    page = team.open("ann", **PHONE)
    page.locator(".card .heading").evaluate("each => each.scrollIntoView()")
    for name in ("Allow", "Remove", "Undo"):
        box = button(page, name).first.bounding_box()
        assert 667 / 2 < box["y"] <= 667 - box["height"] and box["height"] >= 44, name
