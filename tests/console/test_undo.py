"""Undo takes back the user's own last decision, and no other."""

import pytest
from playwright.sync_api import expect

from tests.console.steps import button, card_of, expect_news

pytestmark = pytest.mark.slow


def test_a_doubled_undo_takes_back_one_whole_selection(team, site):
    team.lone_posts(9)
    site.remove("p8")
    page = team.open("ann")
    page.keyboard.type("xjxa\n")
    expect_news(page, "Allowed 2 cards")
    expect(page.locator(".card")).to_have_count(6)
    page.keyboard.type("uu")
    expect(page.locator(".card.current")).to_contain_text("meme 0")
    expect(card_of(page, "p1")).to_be_visible()
    page.keyboard.press("u")
    expect_news(page, "undone already: allow 2 selected cards")
    assert team.decisions() == ["ann remove p8"]


def test_undo_after_going_back_takes_the_decision_that_was_made_meanwhile(team):
    team.lone_posts(3)
    page = team.open("ann")
    page.keyboard.press("a")
    expect_news(page, "Allowed 1 card")
    page.keyboard.press("o")
    page.wait_for_url("**/memes/*")
    page.keyboard.press("r")
    expect_news(page, "Removed")
    page.go_back()
    expect(page.locator("#last")).to_contain_text("meme 1")
    page.keyboard.press("u")
    expect_news(page, "Undone: remove this post for hate, on “meme 1”")
    assert team.decisions() == ["ann allow p0"]


def test_a_failed_undo_is_tried_again_on_the_same_decision(team, site):
    team.lone_posts(2)
    site.remove("p0")
    site.remove("p1")
    page = team.open("ann")
    page.context.set_offline(True)
    page.keyboard.press("u")
    expect_news(page, "Not undone")
    page.context.set_offline(False)
    page.keyboard.press("u")
    expect_news(page, "Undone")
    assert team.decisions() == ["ann remove p0"]


def test_undo_after_an_unsaved_decision_asks_before_it_takes_an_older_one(team, site):
    team.lone_posts(2)
    site.remove("p0")
    page = team.open("ann")
    page.route("**/api/decide", lambda route: route.abort())
    page.keyboard.type("au")
    expect(page.get_by_role("dialog")).to_contain_text(
        "Undo: remove this post for spam, on “meme 0”"
    )
    assert team.decisions() == ["ann remove p0"]


def test_the_next_user_of_a_tab_undoes_nothing_that_it_did_not_name(team, site):
    team.lone_posts(2)
    site.remove("p1", who="admin")
    page = team.open("ann")
    page.keyboard.press("r")
    expect(page.locator("#last")).to_contain_text("meme 0")
    team.log_in(page.context, "admin")
    page.keyboard.press("u")
    expect(page.locator("#last")).to_contain_text("meme 1")
    assert team.decisions() == ["admin remove p1", "ann remove p0"]


def test_a_double_click_in_the_log_undoes_one_decision(team, site):
    team.lone_posts(2)
    site.remove("p0")
    site.remove("p1")
    page = team.open("ann", "/log")
    button(page, "Undo").first.dblclick()
    expect(page.get_by_text("undone by ann")).to_be_visible()
    assert team.decisions() == ["ann remove p0"]
