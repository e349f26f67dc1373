import shutil
from contextlib import closing, contextmanager

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from memesift_console import services
from memesift_workers.store import users
from memesift_workers.store.database import Database
from tests.console.team import Team, watch_for_faults
from tests.lanes import Light
from tests.site import Described

PASSWORD = "a long enough password"
QUIET = ("quic", "background-networking", "component-update", "sync", "gpu")

expect.set_options(timeout=30_000)


class Console:
    """The stack's console, with a user named after each role, and a second moderator."""

    def __init__(self, stack):
        self.url, self.tokens = stack.facts["console_url"], {}
        roles = {role: role for role in ("viewer", "moderator", "admin")} | {"other": "moderator"}
        with (
            closing(Database(stack.facts["database_url"])) as database,
            database.begin() as connection,
        ):
            for name, role in roles.items():
                users.add(connection, f"the-{name}", role)
                users.set_password(connection, f"the-{name}", PASSWORD)
                self.tokens[name] = users.issue(connection, f"the-{name}", "api")

    def client(self, name=None):
        headers = {"Authorization": f"Bearer {self.tokens[name]}"} if name else {}
        return httpx.Client(base_url=self.url, headers=headers, trust_env=False, timeout=300)

    def log_in(self, client, name, password=PASSWORD):
        return client.post("/login", data={"name": name, "password": password})


@pytest.fixture(scope="session")
def console(stack):
    return Console(stack)


@pytest.fixture(autouse=True)
def no_claims(request):
    if "stack" in request.fixturenames:
        stack = request.getfixturevalue("stack")
        stack.sql("UPDATE cards SET claimed_by = NULL, claimed_until = NULL")


@pytest.fixture(scope="module")
def browser():
    program = (
        shutil.which("chromium")
        or shutil.which("chromium-browser")
        or shutil.which("google-chrome")
    )
    assert program, "These tests need Chromium: apt-get install chromium"
    with sync_playwright() as playwright:
        flags = [f"--disable-{each}" for each in QUIET]
        yield playwright.chromium.launch(
            executable_path=program, args=flags, chromium_sandbox=False
        )


@pytest.fixture
def visit(browser, console):
    """Log in, and fail on a script error, a breach of the content policy or another host."""

    @contextmanager
    def visit(name, **options):
        with browser.new_context(base_url=console.url, **options) as context:
            watch_for_faults(context, console.url, faults := [])
            page = context.new_page()
            page.goto("/")
            page.get_by_label("Name").fill(f"the-{name}")
            page.get_by_label("Password").fill(PASSWORD)
            page.keyboard.press("Enter")
            expect(page.get_by_role("heading", name="Queue")).to_be_visible()
            yield page
            assert faults == []

    return visit


@pytest.fixture
def team(site, store_url, request):
    """A console on the `site`'s database. It starts Chromium only for a test that opens a page."""
    with closing(Team(site, store_url, lambda: request.getfixturevalue("browser"))) as running:
        yield running
    assert running.faults == []


@pytest.fixture
def stand_ins(monkeypatch):
    """Make a `team`'s console judge with the `site`'s stand-ins for OCR and the models."""
    monkeypatch.setattr(services, "Readers", lambda *_: Light())
    monkeypatch.setattr(services, "TorchServeAnalyzer", lambda _: Described())
