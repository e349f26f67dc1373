"""A console in this process, on a `Site`'s database, with its users' browsers and API clients."""

import socket
import threading
from contextlib import ExitStack

import httpx
import uvicorn

from memesift_console.access import cookie_name
from memesift_console.server import build_app
from memesift_console.services import Services
from memesift_core.settings import Settings
from memesift_workers.store import users
from tests.site import FLAG, picture

ROLES = {"ann": "moderator", "bob": "moderator", "admin": "admin", "forum": "service"}


def watch_for_faults(context, url, faults):
    """Collect script errors, breaches of the content policy and requests to other hosts."""
    context.on("weberror", lambda raised: faults.append(raised.error))
    context.on("console", lambda said: "Content Security" in said.text and faults.append(said.text))
    context.on("request", lambda asked: asked.url.startswith(url) or faults.append(asked.url))


class Team:
    def __init__(self, site, database_url, get_browser):
        self.site, self.faults, self._get_browser = site, [], get_browser
        self.services = Services(Settings(database_url=database_url, audit_rate=0))
        for name, role in ROLES.items():
            site.call(users.add, name, role)
        listening = socket.create_server(("127.0.0.1", 0))
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://127.0.0.1:{listening.getsockname()[1]}"
        self._server = uvicorn.Server(uvicorn.Config(build_app(self.services), log_config=None))
        self._thread = threading.Thread(target=self._server.run, args=[[listening]], daemon=True)
        self._thread.start()
        self._opened = ExitStack()

    def client(self, name):
        headers = {"Authorization": f"Bearer {self.site.call(users.issue, name, 'api')}"}
        client = httpx.Client(base_url=self.url, headers=headers, trust_env=False, timeout=60)
        return self._opened.enter_context(client)

    def open(self, name, address="/", **options):
        """Open a page in a new browser, whose clock moves only by `page.clock.run_for`."""
        options = {"viewport": {"width": 1280, "height": 1600}} | options
        context = self._get_browser().new_context(base_url=self.url, **options)
        self._opened.enter_context(context)
        watch_for_faults(context, self.url, self.faults)
        context.clock.install(time=0)
        context.clock.pause_at(3600)
        self.log_in(context, name)
        page = context.new_page()
        page.goto(address)
        return page

    def log_in(self, context, name):
        cookie, token = (
            cookie_name(self.services.settings),
            self.site.call(users.issue, name, "session"),
        )
        context.add_cookies([{"name": cookie, "value": token, "url": self.url}])

    def lone_posts(self, count):
        """Queue the posts p0, p1 and so on, in that order and each on a card of its own."""
        for number in range(count):
            self.site.post(f"p{number}", picture(f"meme {number}", number), text="hate")
        order = "100 - CAST(substr(items.id, 2) AS int)"
        lone = "card = cards.id AND items.id LIKE 'p%'"
        self.site.sql(f"UPDATE cards SET urgency = {order} FROM items WHERE {lone}")

    def wave(self, count, channel, template=30):
        """Queue copies of one meme, which are named after their channel."""
        for number in range(count):
            self.site.post(f"{channel}{number}", picture(FLAG, template, number), channel=channel)

    def decisions(self):
        """List the decisions that stand, oldest first."""
        query = (
            "SELECT moderator, action, id FROM decisions WHERE undone_at IS NULL ORDER BY decision"
        )
        return [" ".join(row.values()) for row in self.site.sql(query)]

    def close(self):
        self._opened.close()
        self._server.should_exit = True
        self._thread.join()
        self.services.close()
        self.services.database.close()
