"""A lead runs the team from the console, in real Chromium."""

import base64
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from threading import Event
from types import SimpleNamespace

import httpx
import jinja2
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

import memesift_trainer
from memesift_console.access import cookie_name
from memesift_console.pages import administration
from memesift_trainer.retraining.schedule import retrain_now
from memesift_workers.store import bundles, changes, retrainings, users
from tests.bundles import tiny_bundle
from tests.console.conftest import PASSWORD
from tests.console.steps import button, poll
from tests.harness import eventually
from tests.pictures import meme
from tests.site import MANIFEST
from tests.subscriber import Subscriber

MARKUP = '<b id="bold">x</b>'


def press(page, name, question=None):
    button(page, name).click()
    if question:
        expect(page.get_by_role("dialog")).to_contain_text(question)
        page.keyboard.press("Enter")


def expect_done(page, words):
    expect(page.locator("#done")).to_contain_text(words)
    page.wait_for_load_state()


def secret_of(page, heading):
    shown = page.get_by_label(heading).input_value()
    page.wait_for_load_state()
    return shown


def check_look(page, scheme="light"):
    """Hold the open page to axe and to a phone's width."""
    page.clock.resume()  # axe waits on timers
    page.emulate_media(color_scheme=scheme)
    assert [(v["id"], v["nodes"][0]) for v in Axe().run(page).response["violations"]] == []
    page.set_viewport_size({"width": 375, "height": 1600})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert page.locator("#bold").count() == 0


def session(team, name):
    cookies = {cookie_name(team.services.settings): team.site.call(users.issue, name, "session")}
    return httpx.Client(base_url=team.url, cookies=cookies, trust_env=False)


def stored_report():
    """Fill the trainer's own template, without the trainer's large imports."""
    folder = Path(memesift_trainer.__file__).parent / "evaluation/templates"
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(folder), autoescape=True)
    trial = {"head": {"name": "harm"}, "findings": [(True, "it is better"), (False, MARKUP)]}
    plot = f"data:image/png;base64,{base64.b64encode(meme('A', 'PLOT')).decode()}"
    values = {"summary": "It waits.", "live": "default", "count": 80, "trials": [(trial, plot)]}
    return templates.get_template("retraining.html").render(title="Retraining", **values)


def test_users_and_tokens(team):
    page = team.open("admin", "/users")
    expect(button(page, "Remove: admin")).to_have_count(0)
    page.get_by_label("Name", exact=True).fill("no spaces")
    press(page, "Add user")
    expect(page.get_by_role("alert")).to_contain_text("without spaces")
    page.get_by_label("Name", exact=True).fill("Cy")
    press(page, "Add user")
    first = secret_of(page, "The password link for cy")

    with httpx.Client(base_url=team.url, trust_env=False) as stranger:

        def log_in():
            return stranger.post("/login", data={"name": "cy", "password": PASSWORD}).status_code

        team.site.sql("INSERT INTO login_attempts VALUES (sha256('cy'), 5, now())")
        assert (log_in(), stranger.get(first).status_code) == (429, 200)
        page.reload()
        expect(page.get_by_role("row", name="cy")).to_contain_text("locked out")
        assert first not in page.content()
        press(page, "Password link: cy", "older links stop working")
        second = secret_of(page, "The password link for cy")
        assert (log_in(), stranger.get(first).status_code) == (401, 410)

    invited = team.open("bob", second)
    invited.get_by_label("Password").fill(PASSWORD)
    press(invited, "Save and log in")
    expect(invited.locator("body")).to_have_attribute("data-user", "cy")

    page.get_by_label("The role of cy").select_option("viewer")
    press(page, "Change role: cy")
    expect_done(page, "cy is now viewer")
    page.get_by_label("For the user").select_option("cy")
    page.get_by_label("Label").fill(MARKUP)
    button(page, "Create token").dblclick()
    bearer = {"Authorization": f"Bearer {secret_of(page, 'The new API token of cy')}"}
    assert page.evaluate("Object.keys(sessionStorage)") == []
    check_look(page)
    with httpx.Client(base_url=team.url, headers=bearer, trust_env=False) as program:
        assert program.get("/api/queue").status_code == 200
        press(page, "Revoke", "Revoke token")
        expect_done(page, "Revoked token")
        assert program.get("/api/queue").status_code == 401

    press(page, "Remove: cy")
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.press("Escape")
    assert team.site.call(users.exists, "cy")
    press(page, "Remove: cy", "Remove cy?")
    expect_done(page, "Removed cy.")
    page.reload()
    expect(page.locator("#done")).to_have_count(0)
    assert not team.site.call(users.exists, "cy")


def test_webhooks(team):
    page = team.open("admin", "/webhooks")
    with closing(Subscriber()) as subscriber:
        page.get_by_label("Address", exact=True).fill(f"{subscriber.url}?key=hidden")
        page.get_by_label("remove", exact=True).check()
        press(page, "Add webhook")
        old = secret_of(page, "The secret of webhook 1")
        expect(page.get_by_role("region", name="Webhook 1")).to_contain_text("the action remove")
        assert "key=hidden" not in page.content()
        subscriber.secret = old
        press(page, "Send a test")
        expect_done(page, "took the ping")
        subscriber.answer = lambda _: 500
        press(page, "Send a test")
        expect(page.get_by_role("alert")).to_contain_text("It answered 500.")
        team.site.sql("UPDATE webhooks SET failures = 3, last_failure = 'It answered 502.'")
        press(page, "Rotate secret", "24 hours")
        assert [secret_of(page, "The secret of webhook 1"), old] == [
            *team.site.sql("SELECT secret, old_secret FROM webhooks")[0].values()
        ]
    expect(page.get_by_role("region", name="Webhook 1")).to_contain_text("It answered 502.")
    check_look(page, "dark")
    press(page, "Skip one verdict", "never sent")
    expect_done(page, "goes on")
    page.get_by_text("Change the address").click()
    page.get_by_label("New address").fill(f"{subscriber.url}/moved")
    page.get_by_role("button", name="Move", exact=True).click()
    expect_done(page, "new address")
    expect(page.locator("dd code")).to_contain_text("/hook/moved")
    press(page, "Remove: webhook 1", "Remove webhook 1?")
    expect(page.get_by_text("There are no webhooks yet.")).to_be_visible()


def test_models_and_retrains(team, tmp_path, monkeypatch):
    waiting = tiny_bundle(tmp_path, "retrained")
    version, may_end = waiting.manifest.version, Event()

    def retrain(connection, configured, may_promote, announce):
        announce("Learning")
        assert may_end.wait(60)
        bundles.add(connection, waiting)
        retrainings.record(connection, "waiting", "Better at `harm`.", version, stored_report())

    def trainer():
        return retrain_now(team.site.database, team.services.settings, None)

    run = SimpleNamespace(retrain=lambda *_: 1 / 0)
    monkeypatch.setitem(sys.modules, "memesift_trainer.retraining.run", run)
    page = team.open("admin", "/models")
    live, progress = page.get_by_label("The live bundle"), page.locator("#progress")
    expect(live).to_contain_text(f"{MANIFEST.scores['harm/harm_c/auroc']:.3f}")

    trainer()
    press(page, "Retrain now")
    expect(progress).to_contain_text("Waiting for the trainer")
    with pytest.raises(ZeroDivisionError):
        trainer()
    trainer()  # The request that killed a trainer is not tried again.
    page.reload()
    expect(progress).to_contain_text("stopped before it finished")

    run.retrain = retrain
    press(page, "Retrain now")
    expect(progress).to_contain_text("Waiting for the trainer")
    page.wait_for_load_state()
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(trainer)
        try:
            eventually(
                lambda: team.site.column("SELECT step FROM retrain_progress") == ["Learning"],
                pause=0.01,
            )
            poll(page)
            expect(progress).to_contain_text("Learning")
        finally:
            may_end.set()
        running.result()
    poll(page)
    expect(button(page, "Promote")).to_be_visible()
    page.wait_for_load_state()
    press(page, "Promote", f"Make {version} live?")
    expect_done(page, f"{version} is live")
    expect(live).to_contain_text("Made live by admin")
    expect(button(page, "Promote")).to_have_count(0)
    check_look(page, "dark")
    press(page, "Roll back", f"Roll back {version}?")
    expect_done(page, "Rolled back")
    expect(live).to_contain_text(MANIFEST.version)
    press(page, f"Use: {version}", "live?")
    expect(live).to_contain_text(version)

    page.get_by_role("link", name="Report of retrain").click()
    expect(page.locator("main")).to_contain_text("Passed: it is better.")
    assert page.locator("main img").evaluate("i => i.decode().then(() => i.naturalWidth)") > 0
    check_look(page)


def test_the_log_of_changes_is_paged_and_filtered(team):
    with team.site.database.begin() as connection:
        for number in range(52):
            changes.record(connection, "Ann", "banks", f"Filled bank {number}.")
            changes.record(connection, "bob", "users", f"{MARKUP} 100%.")
    page = team.open("admin", "/changes?words=0%25")
    rows = page.locator("tbody tr")
    expect(rows.first).to_contain_text(MARKUP)
    page.get_by_label("Containing").fill("")
    page.get_by_label("Who").fill("ANN")
    press(page, "Filter")
    expect(rows.first).to_contain_text("bank 51.")
    page.get_by_role("link", name="Older").click()
    expect(rows).to_contain_text(["bank 1.", "bank 0."])
    expect(rows).to_have_count(2)
    check_look(page)
    page.get_by_label("Area").select_option("users")
    press(page, "Filter")
    expect(page.get_by_text("No change matches.")).to_be_visible()


def test_only_an_admin_gets_in_and_a_token_changes_nothing(team):
    team.site.call(users.add, "vic", "viewer")
    routes = [
        (*route.methods, route.path.format(number=1, run=1))
        for module in administration.MODULES
        for route in module.router.routes
    ]
    page = team.open("ann", "/log")
    for name in ("ann", "vic", "forum"):
        with session(team, name) as client:
            assert {client.request(*route).status_code for route in routes} == {403}
        team.log_in(page.context, name)
        page.goto("/users")
        expect(page.locator(".problem")).to_contain_text("This needs the admin role")
        expect(page.get_by_role("link", name="Admin", exact=True)).to_have_count(0)
    program = team.client("admin")
    assert {program.request(*r).status_code for r in routes if r[0] == "POST"} == {403}


def test_a_form_that_arrives_twice_takes_effect_once(team):
    with session(team, "admin") as client:
        for address, form in (
            ("/users/tokens", {"name": "ann"}),
            ("/users/reset", {"name": "ann"}),
            ("/webhooks", {"url": "https://a.example"}),
            ("/webhooks/1/rotate", {}),
        ):
            first, second = (client.post(address, data=form | {"key": address}) for _ in range(2))
            assert (first.status_code, second.status_code) == (200, 400)
            assert "sent already" in second.text
        for _ in range(2):
            assert client.post("/models/retrain").status_code == 303
        assert "only admin" in client.post("/users/remove", data={"name": "admin"}).text
    assert team.site.column("SELECT count(*) FROM changes") == [5]
