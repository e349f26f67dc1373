"""Whatever goes wrong, a browser gets words on a page, and a form keeps its draft."""

from contextlib import closing

import httpx
import pytest
from fastapi import Request
from playwright.sync_api import expect

from memesift_console.body_limit import MAX_REQUEST_BYTES
from memesift_console.pages import log
from memesift_console.rendering import TEMPLATES, page
from memesift_core.errors import UserError
from memesift_workers.store import users
from memesift_workers.store.database import Database
from tests.console.conftest import PASSWORD
from tests.console.steps import button

DRAFT = "\nfirst line\n<b>second</b> line"
FORM = """{% extends "base.html" %}{% block title %}A form{% endblock %}{% block content %}
<p id="got">{{ got }}</p>
<form method="post" action="/form" enctype="multipart/form-data">
<textarea name="draft"></textarea><input type="file" name="file">
<select name="action"><option>one</option><option>two</option></select>
<button name="do" value="answer">Answer</button><button name="do" value="refuse">Refuse</button>
<button name="do" value="raise">Raise</button><button name="do" value="crash">Crash</button>
</form>{% endblock %}"""


@pytest.fixture
def sent(monkeypatch):
    """Add a page whose form does nothing to keep its draft. Ask for this before `team`."""
    received, find = [], TEMPLATES.get_template

    async def route(request: Request):
        if request.method == "GET":
            return page(request, "form")
        async with request.form() as form:
            received.append(form["do"])
        if form["do"] in ("raise", "crash"):
            raise UserError("That is wrong.") if form["do"] == "raise" else KeyError("a secret")
        if form["do"] == "refuse":
            return page(request, "form", 400, problem="That is refused.")
        return page(request, "form", got=form["draft"])

    def template(name, *more):
        return TEMPLATES.from_string(FORM) if name == "form.html" else find(name, *more)

    monkeypatch.setattr(TEMPLATES, "get_template", template)
    monkeypatch.setattr(log.router, "routes", list(log.router.routes))
    log.router.add_api_route("/form", route, methods=["GET", "POST"])
    return received


@pytest.fixture
def no_postgres(tmp_path):
    with closing(Database(f"postgresql:///none?host={tmp_path}")) as database:
        yield database


def test_no_failure_loses_a_draft(sent, team, no_postgres, tmp_path):
    tab = team.open("ann", "/form")
    draft, file = tab.locator("textarea"), tab.locator("[type=file]")

    def fails(name, words):
        button(tab, name).click()
        expect(tab.get_by_role("alert")).to_contain_text(words)
        expect(draft).to_have_value(DRAFT)
        expect(tab.locator("main select")).to_have_value("two")

    draft.fill(DRAFT)
    tab.locator("main select").select_option("two")
    fails("Refuse", "That is refused.")
    tab.goto("/form")
    draft.fill(DRAFT)
    tab.locator("main select").select_option("two")
    (tmp_path / "large").write_bytes(bytes(MAX_REQUEST_BYTES + 1))
    file.set_input_files(tmp_path / "large")
    fails("Answer", "33,554,432 bytes")
    file.set_input_files({"name": "small", "mimeType": "text/plain", "buffer": b"x"})
    fails("Refuse", "That is refused.")
    fails("Raise", "That is wrong.")
    fails("Crash", "Something went wrong inside memesift")
    working, team.services.database = team.services.database, no_postgres
    fails("Answer", "Postgres is not answering")
    team.services.database = working
    tab.context.set_offline(True)
    fails("Answer", "No answer came")
    tab.context.set_offline(False)
    tab.context.clear_cookies()
    fails("Answer", "You are logged out")
    assert file.input_value().endswith("small")
    team.log_in(tab.context, "ann")
    button(tab, "Answer").click()
    expect(tab.locator("#got")).to_have_text(DRAFT)


def test_back_and_reload_show_an_answer_again_without_sending_its_form(sent, team):
    tab = team.open("ann", "/form")
    tab.locator("textarea").fill(DRAFT)
    button(tab, "Answer").evaluate("button => { button.click(); button.click(); }")
    expect(tab.locator("#got")).to_have_text(DRAFT)
    answer = tab.url
    tab.goto("/log")
    for again in (tab.go_back, tab.reload):
        again()
        expect(tab.locator("#got")).to_have_text(DRAFT)
    assert sent == ["answer"]
    team.log_in(tab.context, "bob")
    tab.goto(answer, wait_until="commit")
    expect(tab).to_have_url(f"{team.url}/form")
    expect(tab.locator("#got")).to_be_empty()


def test_a_browser_gets_a_page_for_every_failure(team, no_postgres, monkeypatch):
    tab = team.open("ann", "/log")

    def shows(address, status, words):
        assert tab.goto(address).status == status
        expect(tab.locator("main .problem")).to_contain_text(words)
        assert "a secret" not in tab.content()

    shows("/nowhere", 404, "There is no page at this address.")
    shows("/api/nowhere", 404, "There is no page at this address.")
    shows("/logout", 405, "cannot be opened that way")
    shows("/banks/export?name=x", 403, "needs the admin role")
    shows("/log?before=x", 422, "before")
    with monkeypatch.context() as patch:
        patch.setattr(users, "holder", lambda *_: {}["a secret"])
        shows("/log", 500, "Something went wrong inside memesift")
    working, team.services.database = team.services.database, no_postgres
    shows("/log?moderator=ann", 503, "Postgres is not answering")
    team.services.database = working
    tab.get_by_role("link", name="Try again").click()
    expect(tab.get_by_label("moderator")).to_have_value("ann")


@pytest.mark.parametrize(
    ("request_", "status", "words"),
    [
        ({"headers": {"Sec-Fetch-Site": "cross-site"}}, 403, "came from another site"),
        ({"data": {"csrftoken": "of the last release"}}, 422, "it is an old one"),
        ({"content": bytes(MAX_REQUEST_BYTES + 1)}, 413, "33,554,432 bytes"),
    ],
)
def test_a_form_that_is_sent_without_the_script_gets_a_page(team, request_, status, words):
    answer = httpx.post(f"{team.url}/login", trust_env=False, **request_)
    assert (answer.status_code, answer.headers["content-type"][:9]) == (status, "text/html")
    assert words in answer.text


def test_logging_in_returns_to_the_link_that_was_opened(team):
    team.site.call(users.set_password, "ann", PASSWORD)
    tab = team.open("ann", "/log")
    button(tab, "Log out").click()
    expect(tab).to_have_url(f"{team.url}/login")
    tab.goto(opened := "/search?q=a%26b+c")
    tab.get_by_label("Name").fill("ann")
    tab.get_by_label("Password").fill("a wrong one")
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("alert")).to_contain_text("password is wrong")
    tab.get_by_label("Password").fill(PASSWORD)
    tab.keyboard.press("Enter")
    expect(tab).to_have_url(team.url + opened)

    for elsewhere in ("//b.example", "/\\b.example", "/\t/b.example", "https://b.example"):
        form = {"name": "ann", "password": PASSWORD, "next": elsewhere}
        answer = httpx.post(f"{team.url}/login", data=form, trust_env=False)
        assert answer.headers["location"] == "/"
