"""Each press decides the card that it was meant for, once, or says that it did not."""

import pytest
from playwright.sync_api import expect

from tests.console.steps import button, card_of, centre, expect_news, poll, slow_down
from tests.site import FLAG, picture

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("pointer", ["mouse", "touchscreen"])
def test_a_second_click_or_tap_spares_the_card_that_slides_under_it(team, pointer):
    team.lone_posts(3)
    page = team.open("ann", has_touch=True)
    press = page.mouse.click if pointer == "mouse" else page.touchscreen.tap
    press(*centre(button(card_of(page, "p0"), "Remove")))
    expect_news(page, "Removed 1 card")
    page.clock.run_for(600)
    # The line that stands for p0 goes as p1 folds, so p2 takes the very place of p1.
    spot = centre(button(card_of(page, "p1"), "Remove"))
    press(*spot)
    expect(page.locator(".receipt.saved")).to_contain_text("meme 1")
    page.clock.run_for(200)
    press(*spot)
    expect_news(page, "A second press was ignored")
    assert team.decisions() == ["ann remove p0", "ann remove p1"]


def test_a_double_click_does_not_confirm_its_own_dialog(team):
    team.wave(3, "cats")
    page = team.open("ann")
    button(page, "Remove").first.dblclick()
    expect(page.get_by_role("dialog")).to_contain_text("Remove 3 posts")
    button(page, "Confirm").dispatch_event("click", {"detail": 2})
    expect(page.get_by_role("dialog")).to_be_visible()
    button(page, "Confirm").dblclick()
    expect_news(page, "Removed 1 card")
    assert len(team.decisions()) == 1


def test_a_doubled_key_on_a_slow_link_decides_once_and_quick_keys_all_count(team):
    team.lone_posts(5)
    page = team.open("ann")
    slow_down(page)
    page.keyboard.type("rr")
    expect(page.locator(".receipt.saved")).to_have_count(1)
    assert team.decisions() == ["ann remove p0"]
    page.keyboard.type("r")
    expect_news(page, "A second press was ignored")

    page.clock.run_for(600)
    page.keyboard.type("ra4r")
    expect(page.locator(".card")).to_have_count(1)
    assert team.decisions()[1:] == ["ann remove p1", "ann allow p2", "ann remove p3"]


def test_a_double_click_on_the_memes_page_decides_once(team):
    team.lone_posts(1)
    page = team.open("ann", "/memes?id=p0")
    slow_down(page)
    button(page, "Remove").dblclick()
    page.keyboard.press("r")
    expect(page.get_by_label("History")).to_contain_text("ann decided to remove it for hate")
    page.keyboard.press("r")
    expect_news(page, "Nothing was decided")
    assert team.decisions() == ["ann remove p0"]


def test_a_button_decides_its_own_card_and_not_the_selection(team):
    team.lone_posts(5)
    page = team.open("ann")
    card_of(page, "p0").get_by_label("Select").check()
    button(card_of(page, "p4"), "Remove").click()
    expect_news(page, "Removed 1 card")
    assert team.decisions() == ["ann remove p4"]
    expect(page.get_by_label("Selected cards")).to_contain_text("1 card selected")


def test_a_selections_settings_reach_every_card_and_a_refused_one_stays(team, site):
    team.lone_posts(3)
    page = team.open("ann")
    site.post("p1", picture("meme 1", 1), text="hate, edited")
    page.keyboard.type("*4ena raid\nr")
    expect(page.get_by_role("dialog")).to_contain_text("Remove 3 posts for spam?")
    page.keyboard.press("Enter")
    expect_news(page, "Removed 2 cards")
    expect(card_of(page, "p1")).to_contain_text("hate, edited")
    expect(card_of(page, "p1")).to_contain_text("Not saved. The post has been edited")
    expect(card_of(page, "p1").get_by_label("note")).to_have_value("a raid")
    assert site.sql("SELECT id, category, scope, note FROM decisions ORDER BY id") == [
        {"id": id_, "category": "spam", "scope": "everywhere", "note": "a raid"}
        for id_ in ("p0", "p2")
    ]


def test_a_card_stays_while_the_connection_is_cut_or_the_session_is_over(team):
    team.lone_posts(1)
    team.wave(2, "cats")
    page = team.open("ann")
    page.context.set_offline(True)
    for card in page.locator(".card").all():
        page.clock.run_for(1100)
        button(card, "Allow").click()
        expect(card).to_contain_text("Not saved. The console cannot be reached.")
    page.context.clear_cookies()
    page.context.set_offline(False)
    page.clock.run_for(1100)
    button(card_of(page, "p0"), "Allow").click()
    expect(card_of(page, "p0")).to_contain_text("Not saved. You are logged out.")
    assert team.decisions() == []

    team.log_in(page.context, "ann")
    page.clock.run_for(1100)
    page.keyboard.press("a")
    expect_news(page, "Allowed 1 card")
    assert team.decisions() == ["ann allow p0"]


def test_a_retry_counts_once_when_only_the_answer_was_lost(team):
    team.lone_posts(2)
    page = team.open("ann")
    page.route("**/queue/cards?*", lambda route: route.abort())
    page.route("**/api/decide", lambda route: (route.fetch(), route.abort()), times=1)
    page.keyboard.press("r")
    expect(card_of(page, "p0")).to_contain_text("Not saved")
    poll(page)
    page.keyboard.press("r")
    expect_news(page, "Removed 1 card")
    assert team.decisions() == ["ann remove p0"]


def test_the_dialog_counts_what_changes_and_names_what_it_overturns(team, site):
    for count, channel in [(2, "news"), (3, "cats"), (4, "satire")]:
        team.wave(count, channel)
    site.remove("news0", "channel", who="bob")
    site.allow("satire0", "channel", who="bob")
    page = team.open("ann")
    slow_down(page)
    page.keyboard.type("a\n")  # An Enter that is typed ahead must not confirm a surprise.
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("Allow 5 posts?")
    expect(dialog).to_contain_text("Channels: cats (3), news (2).")
    expect(dialog).to_contain_text("It overturns bob's decision to remove it in news for spam")
    assert len(team.decisions()) == 2


def test_an_enter_that_is_typed_ahead_confirms_what_the_card_showed(team, site):
    team.wave(3, "cats")
    page = team.open("ann")
    slow_down(page)
    page.keyboard.type("r\n")
    expect_news(page, "Removed 1 card")
    assert site.actions("cats0", "cats1", "cats2") == ["remove"] * 3


def test_only_an_admin_overrides_a_bank_and_is_asked_first(team, site):
    site.bank("banned", picture(), action="remove")
    site.post("held")
    page = team.open("ann", "/memes?id=held")
    page.keyboard.press("a")
    expect(page.get_by_role("dialog")).to_contain_text(
        "banned holds this picture, so only an admin"
    )
    expect(button(page, "Confirm")).to_have_count(0)

    page = team.open("admin", "/memes?id=held")
    page.keyboard.press("a")
    expect(page.get_by_role("dialog")).to_contain_text("You would override it")
    page.keyboard.press("Enter")
    expect_news(page, "Allowed")
    assert site.actions("held") == ["allow"]


def test_an_edited_removal_shows_its_old_words_and_rules_and_keeps_its_category(team, site):
    site.post("p0", picture(FLAG), text="buy my coins")
    site.remove("p0", category="spam", who="bob")
    site.post("p0", picture(FLAG), text="lovely weather")
    page = team.open("ann")
    page.get_by_label("reason").select_option("edited")
    button(page, "Filter").click()
    page.wait_for_url("**reason=edited*")
    expect(page.locator(".earlier")).to_contain_text("buy my coins")
    expect(page.locator(".reasons")).to_contain_text("The rule test_flag has also fired")
    page.keyboard.press("r")
    expect_news(page, "Removed 1 card")
    assert site.codes("p0") == ["spam"]


def test_every_file_of_a_group_can_be_reached_and_split_off(team, site):
    team.wave(26, "cats")
    page = team.open("ann", "/memes?id=cats0")
    tiles = page.locator(".tiles a.id")
    seen = tiles.all_inner_texts()
    page.get_by_role("link", name="Next files").click()
    expect(tiles).to_have_count(2)
    assert seen + tiles.all_inner_texts() == [f"cats{number}" for number in range(26)]
    button(page, "Split off").last.click()
    expect(page.get_by_role("dialog")).to_contain_text("made on this picture go with it")
    page.keyboard.press("Enter")
    expect_news(page, "is split off")
    assert site.verdict("cats25")["copy_group"] != site.verdict("cats24")["copy_group"]
