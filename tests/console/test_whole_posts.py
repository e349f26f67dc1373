"""Cards of posts with no picture or several, in a browser."""

from playwright.sync_api import expect

from tests.console.steps import button, card_of, expect_news
from tests.site import picture
from tests.workers.test_whole_posts import BAD, CAT, DOG, SPAM, WORSE, listing


def test_a_moderator_names_the_picture_at_fault(team):
    site = team.site
    site.send("a", listing(CAT, BAD, WORSE, link="javascript:alert(1)"))
    site.post("copy", WORSE)
    page = team.open("ann")
    card = card_of(page, "a")
    expect(card.locator(".gallery img")).to_have_count(3)
    expect(card.get_by_role("link", name="Open on the site")).to_have_count(0)
    assert page.request.get(card.locator("img").nth(2).get_attribute("src")).body() == WORSE
    card.get_by_label("scope").select_option("everywhere")
    button(card, "Remove").click()
    expect(page.get_by_role("dialog")).to_contain_text("Which picture?")
    page.keyboard.press("Escape")
    page.clock.run_for(2000)
    card.locator("select[name=image]").select_option(label="3")
    button(card, "Remove").click()
    expect(page.get_by_role("dialog")).to_contain_text("Remove 2 posts")
    page.keyboard.press("Enter")
    expect_news(page, "Removed 1 card")
    assert site.actions("a", "copy") == ["remove", "remove"]


def test_a_wave_of_text_is_one_card(team):
    for number in range(3):
        team.site.send(f"t{number}", {"text": SPAM, "link": "https://example.org/"})
    page = team.open("ann")
    expect(page.locator(".card")).to_have_count(1)
    expect(page.locator(".card")).to_contain_text(SPAM)
    expect(page.get_by_role("link", name="Open on the site")).to_be_visible()
    page.keyboard.press("r")
    expect(page.get_by_role("dialog")).to_contain_text("Remove 3 posts")
    page.keyboard.press("Enter")
    expect_news(page, "Removed 1 card")
    for address in ("/memes?id=t0", "/trends", "/log"):
        page.goto(address)
        expect(page.locator("main")).to_contain_text(SPAM[:30])


def test_a_posts_page_splits_off_the_picture_that_it_shows(team):
    site = team.site
    site.post("first", CAT)
    verdict = site.send("a", listing(DOG, picture("a cat that sits in a small box", 1, file=1)))
    page = team.open("ann", "/memes?id=a")
    page.get_by_role("link", name="2", exact=True).click()
    page.wait_for_url("**image=1*")
    button(page, "Split this picture off").click()
    page.keyboard.press("Enter")
    expect_news(page, "split off")
    pairs = zip(verdict["images"], site.verdict("a")["images"], strict=True)
    assert [old["copy_group"] == new["copy_group"] for old, new in pairs] == [True, False]
