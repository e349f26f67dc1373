"""An open queue follows what happens behind it, and never hides a change."""

import pytest
from playwright.sync_api import expect

from tests.console.steps import button, card_of, expect_news, poll

pytestmark = pytest.mark.slow


def lapse(site):
    site.sql("UPDATE cards SET claimed_until = now() - interval '1 second'")


def test_a_sleeper_cannot_overturn_whoever_took_the_card(team, site):
    team.lone_posts(1)
    sleeper = team.open("ann")
    expect(team.open("bob").locator(".card")).to_have_count(0)
    lapse(site)
    other = team.open("bob")
    other.keyboard.press("r")
    expect_news(other, "Removed 1 card")

    sleeper.keyboard.press("a")
    card = card_of(sleeper, "p0")
    expect(card).to_contain_text("Not saved. bob removed this post for hate")
    expect(button(card, "Allow")).to_be_disabled()
    assert team.decisions() == ["bob remove p0"]
    sleeper.keyboard.press("d")
    expect(card).to_have_count(0)


def test_a_card_says_who_took_it_and_comes_back_when_they_leave(team, site):
    team.lone_posts(1)
    page = team.open("ann")
    lapse(site)
    assert len(team.client("bob").get("/api/queue").json()) == 1
    poll(page)
    expect(card_of(page, "p0")).to_contain_text("bob took this card")
    page.keyboard.press("r")
    expect_news(page, "Nothing was decided")
    lapse(site)
    poll(page)
    expect(card_of(page, "p0")).to_contain_text("The card waits again")
    assert team.client("bob").get("/api/queue").json() == []


def test_a_second_tab_learns_what_the_first_decided(team):
    team.lone_posts(2)
    first = team.open("ann")
    second = first.context.new_page()
    second.goto("/")
    first.keyboard.press("a")
    expect_news(first, "Allowed 1 card")
    poll(second)
    expect(card_of(second, "p0")).to_contain_text("You allowed this post")
    second.keyboard.press("r")
    expect_news(second, "Nothing was decided")
    assert team.decisions() == ["ann allow p0"]


def test_counts_and_new_cards_arrive_and_leave_the_moderator_undisturbed(team):
    team.wave(2, "cats")
    page = team.open("ann")
    card = page.locator(".card").first
    page.keyboard.type("nhalf a")
    place = card.bounding_box()
    team.wave(18, "dogs")
    team.lone_posts(1)
    poll(page)
    expect(page.locator(".card")).to_contain_text(["20 posts", "meme 0"])
    expect(page.locator("#waiting")).to_contain_text("2 cards waiting")
    page.keyboard.type(" note")
    expect(card.get_by_label("note")).to_have_value("half a note")
    assert card.bounding_box() == place


def test_reports_on_copies_are_shown_before_an_allow_can_close_them(team, site):
    team.wave(4, "cats")
    page = team.open("ann")
    page.keyboard.type("nhalf a")
    for id_, reason in [("cats1", "a slur"), ("cats2", "a slur"), ("cats3", "my own photo")]:
        site.report(id_, reason=reason)
    poll(page)
    expect(page.locator(".reports .new")).to_contain_text(["× 2", "my own photo"])
    expect(page.locator(".notice")).to_contain_text("since you saw it")
    page.keyboard.type(" note\na")
    expect_news(page, "the card has just changed")

    page.clock.run_for(1100)
    page.keyboard.type("a\n")
    expect_news(page, "Allowed 1 card")
    assert site.actions("cats1", "cats2", "cats3") == ["allow"] * 3
    assert site.column("SELECT note FROM decisions") == ["half a note"]


def test_a_stale_memes_page_is_refused_and_refreshed(team, site):
    team.lone_posts(1)
    page = team.open("ann", "/memes?id=p0")
    site.remove("p0", who="bob")
    page.keyboard.type("nlooks fine\na")
    expect(page.locator(".notice")).to_contain_text("Not saved. bob removed this post for spam")
    expect(page.get_by_label("History")).to_contain_text("bob decided to remove it")
    expect(page.get_by_label("note")).to_have_value("looks fine")
    assert team.decisions() == ["bob remove p0"]
