"""The real console under load and bad uploads, with stand-ins for OCR and the models."""

import logging
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import httpx
import pytest
import uvicorn

from memesift_console import services
from memesift_console.server import build_app
from memesift_core.settings import Settings
from memesift_workers.ingest.readers import LIGHT
from memesift_workers.store import users
from tests.harness import eventually
from tests.lanes import Heavy, Light
from tests.site import Described, picture


@pytest.fixture
def console(create_database, migrated, monkeypatch):
    readers = SimpleNamespace(light=Light(), heavy=Heavy())
    monkeypatch.setattr(
        services, "Readers", lambda _, lane: readers.light if lane == LIGHT else readers.heavy
    )
    monkeypatch.setattr(services, "TorchServeAnalyzer", lambda _: Described())
    served = services.Services(Settings(database_url=create_database(migrated)))
    with served.database.begin() as connection:
        users.add(connection, "ann", "moderator")
        login = {"Authorization": f"Bearer {users.issue(connection, 'ann', 'api')}"}
    server = uvicorn.Server(uvicorn.Config(build_app(served), log_config=None, access_log=False))
    with socket.create_server(("127.0.0.1", 0)) as listening, closing(served.database):
        url = f"http://127.0.0.1:{listening.getsockname()[1]}"
        serving = threading.Thread(target=server.run, args=[[listening]], daemon=True)
        serving.start()
        with httpx.Client(base_url=url, headers=login, trust_env=False, timeout=30) as client:
            yield SimpleNamespace(client=client, readers=readers, state=server.server_state)
        server.should_exit = True
        serving.join()


def flood(console, pictures, admitted, meanwhile):
    """Judge the pictures at once, and call `meanwhile` while the admitted ones are held."""
    held = console.readers.heavy.may_finish
    held.clear()
    with ThreadPoolExecutor(len(pictures)) as threads:
        calls = [threads.submit(console.client.post, "/api/judge", content=p) for p in pictures]
        try:
            eventually(lambda: sum(not call.done() for call in calls) == admitted, 20, 0.02)
            for page in ("/health", "/", "/api/queue"):
                assert console.client.get(page).status_code == 200
            meanwhile()
        finally:
            held.set()
    answers = [call.result() for call in calls]
    assert sum(each.status_code == 200 for each in answers) == admitted
    refused = [each for each in answers if each.status_code != 200]
    assert all(each.status_code == 429 and int(each.headers["Retry-After"]) for each in refused)


def test_light_calls_and_pages_are_served_while_heavy_calls_fill_their_lane(console):
    def meanwhile():
        assert console.client.post("/api/judge", content=picture()).json()["status"] == "ok"
        assert console.client.post("/api/search", content=picture()).status_code == 200
        assert console.client.post("/api/search", content=picture("heavy")).status_code == 429
        page = console.client.post("/search", files={"picture": picture("heavy")})
        assert (page.status_code, page.headers["Retry-After"]) == (429, "30")

    flood(console, [picture("a heavy one")] * 6, 4, meanwhile)
    assert len(console.readers.heavy.begun) == 1
    posted = console.client.post("/api/judge?id=post", content=picture("heavy too")).json()
    assert (posted["id"], posted["caption"]) == ("post", "heavy too")


def test_calls_that_hang_take_no_thread_from_the_pages(console):
    def meanwhile():
        assert console.client.post("/api/search", content=picture()).status_code == 429

    console.readers.light = console.readers.heavy
    flood(console, [picture(file=number) for number in range(47)], 32, meanwhile)


@pytest.mark.parametrize(
    ("path", "kind"),
    [
        ("/api/judge", "image/png"),
        ("/api/judge", "multipart/form-data; boundary=x"),
        ("/search", "multipart/form-data; boundary=x"),
        ("/login", "application/x-www-form-urlencoded"),
    ],
)
def test_an_aborted_upload_logs_nothing(console, caplog, path, kind):
    client = console.client
    client.get("/login")
    cookies = "; ".join(f"{name}={value}" for name, value in client.cookies.items())
    head = f"POST {path} HTTP/1.1\r\nHost: x\r\nContent-Type: {kind}\r\nContent-Length: 9999\r\n"
    head += f"Authorization: {client.headers['Authorization']}\r\nCookie: {cookies}\r\n\r\n"
    eventually(lambda: not console.state.tasks, pause=0.01)
    with socket.create_connection((client.base_url.host, client.base_url.port)) as connection:
        connection.sendall(f"{head}--x\r\n".encode())
        eventually(lambda: console.state.tasks, 10, 0.01)
    eventually(lambda: not console.state.tasks, pause=0.01)
    assert [each for each in caplog.records if each.levelno >= logging.WARNING] == []
