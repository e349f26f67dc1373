"""The walkthrough for a site without Kafka works, on the whole stack."""

import os
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from memesift_workers.store import users
from memesift_workers.store.database import Database
from tests.harness import eventually, succeed
from tests.pictures import meme

FORUM = Path(__file__).parents[2] / "examples/forum.py"


@pytest.fixture
def forum(stack, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    assert succeed(stack.home, "users", "add", "forum", "--role", "service") == ""
    with (database := Database(stack.facts["database_url"])).begin() as connection:
        token = users.issue(connection, "forum", "api")
    database.close()
    variables = {
        "FORUM_MEMESIFT_URL": stack.facts["console_url"],
        "FORUM_TOKEN": token,
        "FORUM_WEBHOOK_SECRET": succeed(stack.home, "webhooks", "add", f"{url}/hooks/memesift"),
        "FORUM_PORT": str(port),
    }
    variables = os.environ | {name: value.strip() for name, value in variables.items()}
    process = subprocess.Popen([sys.executable, FORUM], cwd=tmp_path, env=variables)
    try:
        with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:

            def is_up():
                assert process.poll() is None
                with suppress(httpx.TransportError):
                    return client.get("/posts").is_success

            eventually(is_up)
            yield client
    finally:
        stack.sql("DELETE FROM webhooks")
        process.terminate()
        process.wait()


def test_the_forum_shows_what_memesift_and_its_moderators_allow(stack, forum):
    def write(text, *pictures):
        files = [("pictures", ("meme.png", each)) for each in pictures]
        return forum.post("/posts", data={"author": "kim", "text": text}, files=files).json()["id"]

    def until_shown(*ids):
        eventually(lambda: {post["id"] for post in forum.get("/posts").json()} == set(ids))

    flagged = write("Look at these", meme("A FORUM MEME"), meme("MEMESIFT TEST FLAG", "IN A FORUM"))
    plain = write("Does anyone have a good recipe for lentil soup?")
    until_shown(plain)
    stack.decide(flagged, "allow")
    until_shown(plain, flagged)

    forum.post(f"/posts/{plain}/reports", data={"reporter": "lee", "reason": "An advert."})
    eventually(lambda: stack.sql("SELECT * FROM reports WHERE id = %s", plain))
    stack.decide(plain, "remove", "post", "spam")
    until_shown(flagged)
    stack.decide(plain, "allow")
    until_shown(plain, flagged)

    forged = {"type": "verdict", "data": {"id": plain, "action": "remove", "revision": 99}}
    assert forum.post("/hooks/memesift", json=forged).status_code == 401
    forum.delete(f"/posts/{plain}")
    eventually(lambda: stack.sql("SELECT 1 FROM memes WHERE id = %s AND status = 'deleted'", plain))
    assert stack.metric("memesift_webhook_attempts_total", outcome="ok") >= 5
