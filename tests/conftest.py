import os
import threading
import uuid
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from hypothesis import settings

from tests.harness import Replica, Stack

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A developer's own settings would point the tests at real servers.
for name in [name for name in os.environ if name.upper().startswith("MEMESIFT_")]:
    del os.environ[name]


@pytest.fixture(scope="session")
def stack(tmp_path_factory):
    home = tmp_path_factory.mktemp("a home, 100% " + "long" * 4) / ("deep" * 25)
    with closing(Stack(home, image_url_hosts="127.0.0.1", audit_rate=0)) as running:
        yield running


@pytest.fixture(scope="module")
def replica(stack, tmp_path_factory):
    with closing(Replica(tmp_path_factory.mktemp("replica"), stack)) as serving:
        yield serving


@pytest.fixture
def database(stack):
    """The address of an empty database on the stack's Postgres."""
    name = f"test_{uuid.uuid4().hex}"
    stack.sql(f"CREATE DATABASE {name}")
    yield f"{stack.facts['database_url'].rpartition('/')[0]}/{name}"
    stack.sql(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def web():
    """A loopback server. Put `path: (status, headers, body)`, or a function, in its `pages`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append((self.path, dict(self.headers)))
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            page = server.pages.get(self.path.partition("?")[0], (404, {}, b""))
            status, headers, body = page(self) if callable(page) else page
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.pages, server.requests = {}, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()
