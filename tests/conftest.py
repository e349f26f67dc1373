import os
import threading
import uuid
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psycopg2
import pytest
from hypothesis import settings

from memesift_core.settings import Settings
from memesift_local.backups import restore
from memesift_local.home import Home
from memesift_local.postgres import borrowed
from memesift_workers.store.database import Database
from memesift_workers.store.schema import migrate
from tests.bare_stream import BareStream
from tests.harness import Replica, Stack
from tests.pooler import pgbouncer
from tests.site import Site

RELEASED = Path(__file__).with_name("released")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A developer's own settings would point the tests at real servers.
for name in [name for name in os.environ if name.upper().startswith("MEMESIFT_")]:
    del os.environ[name]


def pytest_collection_modifyitems(items):
    for item in items:
        needs_kafka = {"stack", "bare_stream"} & set(item.fixturenames)
        if needs_kafka or item.path.parent.name in ("models", "trainer", "local", "console"):
            item.add_marker("slow")


@pytest.fixture(scope="session")
def stack(tmp_path_factory):
    home = tmp_path_factory.mktemp("a home, 100% " + "long" * 4) / ("deep" * 25)
    with closing(Stack(home, image_url_hosts="127.0.0.1", audit_rate=0)) as running:
        yield running


@pytest.fixture(scope="module")
def bare_stream(tmp_path_factory, create_database):
    with closing(BareStream(tmp_path_factory.mktemp("bare"), create_database())) as running:
        yield running


@pytest.fixture(scope="module")
def replica(stack, tmp_path_factory):
    with closing(Replica(tmp_path_factory.mktemp("replica"), stack)) as serving:
        yield serving


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    """A home of which only Postgres runs."""
    home = Home(Settings(home=tmp_path_factory.mktemp("postgres")))
    with borrowed(home):
        administer(home, "ALTER SYSTEM SET fsync = off", "SELECT pg_reload_conf()")
        yield home


def administer(home, *statements):
    with closing(psycopg2.connect(home.settings.database_url)) as connection:
        connection.autocommit = True
        for statement in statements:
            connection.cursor().execute(statement)


@pytest.fixture(scope="session")
def create_database(postgres):
    """Returns the address of a new database, which is empty or a copy of the one at `like`."""

    def create(like="/template1"):
        name = f"test_{uuid.uuid4().hex}"
        administer(postgres, f"CREATE DATABASE {name} TEMPLATE {like.rpartition('/')[2]}")
        return f"{postgres.settings.database_url.rpartition('/')[0]}/{name}"

    return create


@pytest.fixture
def database(create_database):
    """The address of an empty database."""
    return create_database()


@pytest.fixture(scope="session")
def migrated(create_database):
    """The address of a database that has the schema and no rows. Copy it, and do not change it."""
    with closing(Database(url := create_database())) as empty:
        migrate(empty)
    return url


@pytest.fixture(scope="session")
def pooled(postgres):
    """Returns a database's address through PgBouncer's transaction pooling."""
    with pgbouncer(postgres) as address_of:
        yield address_of


@pytest.fixture
def store_url(create_database, migrated):
    return create_database(migrated)


@pytest.fixture
def store(store_url, pooled):
    with closing(Database(pooled(store_url))) as opened:
        yield opened


@pytest.fixture
def site(store):
    return Site(store)


@pytest.fixture
def released(database, tmp_path_factory):
    """The address of a database that was restored from the first release's backup."""
    home = Home(Settings(home=tmp_path_factory.mktemp("restored"), database_url=database))
    restore(home, RELEASED / "database.dump")
    return database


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
