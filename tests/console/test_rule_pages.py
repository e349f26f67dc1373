"""The policy, banks, word lists and rescore, in Chromium and for each role."""

import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from memesift_models.bundles.bundle import DEFAULT_BUNDLE, Bundle
from memesift_workers.moderation import rescore
from memesift_workers.moderation.word_lists import add_to_list
from memesift_workers.store import rescores, users
from tests.console.steps import button, card_of
from tests.console.team import Team
from tests.site import FLAG, hash_of, picture
from tests.workers.test_statements import POLICY, SCAM

BUNDLE = Bundle.open(DEFAULT_BUNDLE)
MARKUP = '<b id="bold">bold'


def rule(name, when="false", more=""):
    return f"[rules.{name}]\nwhen = '{when}'\n{more}"


def file(*lines, name="list.txt"):
    return {"name": name, "mimeType": "text/plain", "buffer": "\n".join(lines).encode()}


def form(page, heading):
    return page.locator("form").filter(has=page.get_by_role("heading", name=heading))


def expect_saved(page, words):
    expect(page.locator("#saved")).to_contain_text(words)
    page.wait_for_load_state()


def answer(page, words, key="Enter"):
    expect(page.get_by_role("dialog")).to_contain_text(words)
    page.keyboard.press(key)


def submit_draft(page, source, action="Apply"):
    page.get_by_label("The draft policy").fill(source)
    with page.expect_event("load"):
        page.get_by_role("button", name=action, exact=True).click()


def changes(site):
    return site.column("SELECT summary FROM changes WHERE who = 'admin' ORDER BY id")


def test_the_editor_refuses_a_mistake_at_its_line_and_keeps_the_draft(team, site):
    site.post("scam", SCAM)
    page = team.open("admin", "/policy")
    draft = "\n" + rule("a") + rule("b", 'channel == "x" && caption.matches("(cheap")')
    submit_draft(page, draft)
    expect(page.get_by_role("alert")).to_contain_text("line 5: rule b: '(cheap' is no valid")
    expect(page.locator(".gutter .faulty")).to_have_text("5")
    expect(page.get_by_label("The draft policy")).to_have_value(draft)

    page.get_by_label("The draft policy").fill("")
    button(page, "group.size").click()
    expect(page.get_by_label("The draft policy")).to_have_value("group.size")
    submit_draft(page, POLICY, "Backtest")
    expect(page.locator("#backtest")).to_contain_text("allow to remove: 1")
    page.locator("#backtest").get_by_role("link", name="scam").click()
    page.wait_for_url("/memes*/**")
    page.go_back()
    expect(page.get_by_label("The draft policy")).to_have_value(POLICY)
    assert changes(site) == []


def test_an_old_tab_drops_no_rule_and_a_repeated_rollback_counts_once(team, site):
    site.apply_policy(rule("first"))
    page = team.open("admin", "/policy")
    site.apply_policy(rule("first") + rule("theirs"))
    submit_draft(page, rule("first") + rule("mine"), "Backtest")
    submit_draft(page, rule("first") + rule("mine"))
    expect(page.get_by_role("alert")).to_contain_text("has changed since")
    expect(page.locator("#outdated del")).to_contain_text("[rules.theirs]")
    page.get_by_label("Replace the live policy").check()
    submit_draft(page, rule("first") + rule("theirs") + rule("mine"))
    expect_saved(page, "is live")

    page.get_by_role("link", name="Compare or roll back").click()
    expect(page.locator("ins").first).to_contain_text("[rules.mine]")
    number = page.locator("[name=number]").input_value()
    button(page, "Roll back").dblclick()
    expect_saved(page, "is rolled back")
    assert page.request.post("/policy/rollback", form={"number": number}).ok
    assert page.request.post("/policy/rollback", form={"number": int(number) - 2}).status == 409
    assert site.column("SELECT id FROM policies WHERE rolled_back_at IS NOT NULL") == [int(number)]
    assert [each.split()[0] for each in changes(site)] == ["Applied", "Rolled"]


def test_a_card_and_the_api_take_the_teams_categories_and_a_spent_cap_shows(team, site):
    site.apply_policy(POLICY.replace("category =", "daily_cap = 1\ncategory ="))
    site.post("removed", SCAM)
    site.post("capped", SCAM)
    page = team.open("ann")
    expect(card_of(page, "capped").locator("[name=category]")).to_have_value("scam")
    for key in "16pr":
        page.keyboard.press(key)
    expect(card_of(page, "capped")).to_have_count(0)
    page.goto("/memes?id=removed")
    expect(page.locator("main")).to_contain_text("No scams.")
    page.goto("/policy")
    expect(page.get_by_role("row", name="secret_rule")).to_contain_text("1 of 1 cap spent")

    site.post("other", picture(FLAG, 1))
    client, removal = team.client("bob"), {"id": "other", "action": "remove"}
    assert "scam" in client.post("/api/decide", json=removal | {"category": "x"}).json()["detail"]
    assert client.post("/api/decide", json=removal | {"category": "scam"}).is_success
    assert site.column("SELECT category FROM decisions") == ["scam", "scam"]


def test_a_bank_is_made_changed_and_deleted_and_what_is_grave_is_asked_first(team, site):
    site.apply_policy(POLICY + rule("banked", '"partners" in banks'))
    site.post("a")
    site.post("b")
    bits, other = hash_of(picture()).hex(), "3c" * 32
    page = team.open("admin", "/banks")
    page.get_by_label("Name").fill("partners")
    page.get_by_label("Hashes:").set_input_files(file(bits, bits, "00" * 32, f"md5 {'a' * 32}"))
    button(page, "Make the bank").click()
    expect_saved(page, "Added 1 hash. Passed over as not PDQ: 1. Passed over as of low quality: 1.")
    expect_saved(page, "repeated: 1")
    address = page.url

    page.get_by_label("A match gets").select_option("remove")
    page.get_by_label("Category").select_option("scam")
    page.get_by_label("Sealed").check()
    button(page, "Save").press("Enter")
    answer(page, "2 stored posts match", "Escape")
    assert page.request.post(f"{address}/settings", form={"action": "remove"}).status == 409
    assert site.actions("a") == ["review"]
    button(page, "Save").press("Enter")
    answer(page, "previews")
    expect(page.locator(".tag.remove")).to_be_visible()
    assert site.verdict("a")["statement"]["category"] == "scam"

    form(page, "Add hashes").locator("textarea").fill(f"{bits}\n{other}x")
    button(page, "Add hashes").click()
    expect(page.get_by_role("alert")).to_contain_text("line 2")
    form(page, "Add hashes").locator("textarea").fill(f"{bits}\n{other}")
    button(page, "Add hashes").click()
    answer(page, "removed without a moderator")
    expect_saved(page, "Added 1 hash. Passed over as in the bank already: 1.")
    button(page, f"Take out {bits[:8]}").click()
    answer(page, "takes 1 hash out of partners. 2 stored posts match")
    expect_saved(page, "Took out 1 hash.")
    assert site.actions("a", "b") == ["allow", "allow"]
    form(page, "Take hashes out").locator("[type=file]").set_input_files(file(bits, other))
    button(page, "Take hashes out").click()
    answer(page, "takes 1 hash")
    expect_saved(page, "not in the bank: 1")

    page.goto("/banks")
    page.get_by_label("Name").fill("Partners")
    button(page, "Make the bank").click()
    expect(page.get_by_role("alert")).to_contain_text("There is a bank partners already")
    page.get_by_label("Name").fill("partnres")
    button(page, "Make the bank").click()
    answer(page, "beside the bank partners", "Escape")
    page.get_by_role("link", name="partners").click()
    button(page, "Delete the bank").click()
    answer(page, "no longer find it: banked")
    expect_saved(page, "Deleted the bank partners")
    assert site.sql("SELECT * FROM banks") == []
    verbs = ["Made", "Added", "Set", "Added", "Took", "Took", "Deleted"]
    assert [each.split()[0] for each in changes(site)] == verbs


def test_a_word_list_is_made_changed_and_deleted(team, site):
    site.apply_policy(rule("listed", '"scams" in lists'))
    site.post("p", text="a giveaway")
    page = team.open("admin", "/lists")
    page.get_by_label("Name").fill("scams!")
    page.get_by_label("Terms, one").fill("Café\nfree crypto")
    button(page, "Make the list").click()
    expect(page.get_by_role("alert")).to_contain_text("A list's name")
    expect(page.get_by_label("Terms, one")).to_have_value("Café\nfree crypto")
    page.get_by_label("Name").fill("scams")
    button(page, "Make the list").click()
    expect_saved(page, "Made scams, with 2 terms.")

    table = file("id,term", "1,giveaway", "2,cafe", name="terms.csv")
    page.get_by_label("Or a file").set_input_files(table)
    page.get_by_label("Take out all other").check()
    button(page, "Add terms").click()
    answer(page, "The list has 2 terms")
    expect_saved(page, "Added 1 term and took out 1.")
    site.drain()
    assert site.codes("p") == ["listed"]
    page.get_by_label("Start at").fill("G")
    button(page, "Go").click()
    expect(page.locator(".terms bdi")).to_have_text(["giveaway"])
    button(page, "Take out giveaway").click()
    expect_saved(page, "Took out")
    assert page.request.get(f"{page.url}/export").text() == "Café\n"
    button(page, "Delete the list").click()
    answer(page, "no longer find it: listed")
    expect_saved(page, "Deleted the word list scams.")
    assert len(changes(site)) == 5


def test_a_rescore_runs_once_shows_its_progress_and_can_be_stopped(team, site, monkeypatch):
    site.post("p", SCAM)
    site.apply_policy(POLICY)
    page = team.open("admin", "/rescore")
    with monkeypatch.context() as paused:
        paused.setattr("memesift_console.rescoring.rescore_page", lambda *_: None)
        button(page, "Start the rescore").click()
        expect(page.locator("#progress")).to_contain_text("Counting")
        again = page.request.post("/rescore", form={"since": "2020-01-01T00:00"})
        assert again.status == 400 and "running already" in again.text()
        site.sql("UPDATE rescores SET total = 8, seen = 3")
        page.wait_for_load_state()
        page.clock.run_for(2000)
        expect(page.locator("#progress")).to_contain_text("3 of 8 posts")
        button(page, "Stop").click()
        expect(page.get_by_role("cell", name="Stopped by admin")).to_be_visible()
    button(page, "Start the rescore").click()
    expect_saved(page, "has started")
    while site.sql("SELECT 1 FROM rescores WHERE ended_at IS NULL"):
        page.wait_for_timeout(50)
    page.wait_for_load_state()
    page.clock.run_for(2000)
    expect(page.get_by_role("row", name="1 1 finished")).to_be_visible()
    assert site.actions("p") == ["remove"] and len(changes(site)) == 3


def test_a_console_that_starts_carries_on_a_rescore_from_its_place(site, store_url, monkeypatch):
    monkeypatch.setattr(rescore, "AT_ONCE", 1)
    for id_ in "abc":
        site.post(id_, SCAM)
    site.apply_policy(POLICY)
    now = datetime.now(UTC)
    number = site.call(rescore.start_rescore, "admin", now - timedelta(1), now)
    for _ in range(2):
        site.call(rescore.rescore_page, site.rulebook, BUNDLE, site.call(rescores.find, number))
    assert site.actions(*"abc") == ["remove", "allow", "allow"]
    with closing(Team(site, store_url, None)):
        while not (job := site.call(rescores.find, number)).ended_at:
            time.sleep(0.05)
    assert (job.total, job.seen, job.changed, job.interruption) == (3, 3, 3, None)


@pytest.mark.parametrize(
    ("role", "width", "scheme"),
    [("viewer", 375, "light"), ("moderator", 1280, "dark"), ("admin", 375, "dark")],
)
def test_each_role_sees_accessible_pages_and_only_admins_change(team, site, role, width, scheme):
    site.call(users.add, "someone", role)
    site.apply_policy(POLICY.replace("No scams.", MARKUP.replace('"', "'")))
    site.call(add_to_list, "ann", "scams", [MARKUP])
    site.bank("partners", picture())
    size = {"width": width, "height": 800}
    page = team.open("someone", "/policy", viewport=size, color_scheme=scheme)
    page.clock.resume()  # axe needs timers
    [(bank, list_, policy)] = (
        row.values()
        for row in site.sql("SELECT b.id b, w.id w, p.id p FROM banks b, word_lists w, policies p")
    )
    pages = [
        "/policy",
        f"/policy/history/{policy}",
        "/banks",
        f"/banks/{bank}",
        "/lists",
        f"/lists/{list_}",
    ]
    for address in [*pages, *["/policy/history", "/rescore"] * (role == "admin")]:
        assert page.goto(address).ok
        assert page.evaluate("document.documentElement.scrollWidth") <= width, address
        assert page.locator("#bold").count() == 0
        posting = page.locator("main form[method=post] button").all_inner_texts()
        if role == "admin" or posting:
            found = Axe().run(page).response["violations"]
            assert [(address, each["id"], each["nodes"][0]) for each in found] == []
        if role != "admin":
            assert posting == ["Backtest"] * ((role, address) == ("moderator", "/policy"))
    if role != "admin":
        assert page.request.get("/rescore").status == 403
        routes = [
            "/policy/apply",
            "/policy/rollback",
            "/banks",
            "/lists",
            "/rescore",
            "/rescore/1/stop",
        ]
        routes += [f"/banks/{bank}/{each}" for each in ("settings", "add", "remove")]
        routes += [f"/lists/{list_}/{each}" for each in ("add", "remove", "delete")]
        assert {page.request.post(each).status for each in routes} == {403}
