"""A site without Kafka: the role `service`, `/api/messages` and the client over HTTP."""

import pkgutil
import re
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import pytest

from memesift import Client, Outage, UserError
from memesift_console import pages
from memesift_console.access import OPEN
from memesift_console.api import turns
from memesift_workers.ingest import submit
from memesift_workers.retention.erase import erase
from memesift_workers.store import inbox, restores, users
from tests.conftest import administer
from tests.harness import eventually
from tests.pictures import b64
from tests.site import FLAG, picture

pytestmark = pytest.mark.usefixtures("stand_ins")


@pytest.fixture
def service(team):
    return team.client("forum")


def send(client, *messages):
    answer = client.post("/api/messages", json=list(messages))
    assert answer.status_code == 202, answer.text
    return answer.json()["messages"]


def published(site, *names):
    site.judge_inbox()
    verdicts = [value for topic, value in site.published() if "revision" in value]
    return [" ".join(str(each[name]) for name in names) for each in verdicts]


def test_a_service_may_only_submit_and_read_verdicts(service):
    document = service.get("/openapi.json").json()
    routes = [(method, path) for path, methods in document["paths"].items() for method in methods]
    for page in pkgutil.walk_packages(pages.__path__, f"{pages.__name__}."):
        if router := getattr(import_module(page.name), "router", None):
            routes += [(method, each.path) for each in router.routes for method in each.methods]
    assert len(routes) > 30
    reached = {
        path
        for method, path in routes
        if not path.startswith((*OPEN, "/v1/"))
        if service.request(method, re.sub(r"\{.*?\}", "0" * 64, path)).status_code != 403
    }
    verdicts = {"/api/verdict", "/api/verdicts", "/api/verdicts/end"}
    assert reached == {"/api/judge", "/api/messages", *verdicts, "/logout"}


def test_a_faulty_message_is_rejected_by_itself(site, service):
    batch = [
        {"id": "a", "image_base64": b64(picture(FLAG))},
        {"id": "b", "image_base64": "!"},
        7,
        {"id": 4, "text": "a number for an id \0"},
        {"text": "no id"},
    ]
    receipts = service.post("/api/messages", json={"messages": batch}).json()["messages"]
    *ids, given = (each["id"] for each in receipts)
    assert ids == ["a", "b", None, "4"]
    codes = [each["error"] and each["error"]["code"] for each in receipts]
    assert codes == [None, "invalid_base64", "invalid_message", None, None]
    assert published(site, "id", "status") == ["a ok", "b rejected", "4 ok", f"{given} ok"]
    assert site.column("SELECT item_id FROM dead_letters") == ["b"]
    assert send(service) == [] and site.call(inbox.backlog).messages == 0


def test_the_order_holds_within_a_batch_and_between_calls(site, service):
    first, second = ({"id": "a", "text": text} for text in ("plain words", "words of hate"))
    delete = {"id": "a", "event": "delete"}
    send(service, first, second, first, delete, *[second, first] * 50)
    send(service, delete)
    send(service, second)
    assert published(site, "status", "action") == [
        *("ok allow", "ok review", "ok allow", "deleted allow"),
        *["ok review", "ok allow"] * 50,
        *("deleted allow", "ok review"),
    ]


def test_an_event_can_name_a_post_id(site, service):
    posts = [{"id": id_, "post_id": "thread", "text": f"the words of {id_}"} for id_ in "ab"]
    assert send(service, *posts, {"event": "delete", "post_id": "thread"})[2]["id"] == "thread"
    site.judge_inbox()
    assert [site.verdict(id_)["status"] for id_ in "ab"] == ["deleted"] * 2


def test_judging_waits_for_the_posts_earlier_messages(site, service, monkeypatch):
    send(service, {"id": "a", "image_base64": b64(picture(FLAG))})
    edit = {"id": "a", "text": "an edit that keeps the picture"}
    with monkeypatch.context() as patched:
        patched.setattr(turns, "WAIT_SECONDS", 0.2)
        refused = service.post("/api/judge", json=edit)
    assert refused.status_code == 429 and refused.headers["Retry-After"]
    assert service.post("/api/judge", json=edit | {"id": "unrelated"}).is_success
    with ThreadPoolExecutor(1) as threads:
        judging = threads.submit(service.post, "/api/judge", json=edit)
        site.judge_inbox()
        verdict = judging.result().json()
    assert verdict["caption"] == FLAG and site.verdict("a")["text"] == edit["text"]
    send(service, {"id": "a", "text": "the last word"})
    site.judge_inbox()
    assert site.verdict("a")["text"] == "the last word"


def test_workers_share_the_inbox_but_never_a_post(site, service):
    def take(most):
        return [each.message.text for each in site.call(inbox.take, most).values()]

    site.post("c", post_id="thread")
    send(
        service,
        {"id": "a", "text": "1"},
        {"id": "a", "post_id": "thread", "text": "2"},
        {"id": "b", "text": "3"},
        {"id": "c", "text": "4"},
    )
    assert (take(1), take(9), take(9)) == (["1"], ["3"], [])
    site.sql("UPDATE inbox SET taken_until = now()")
    assert take(9) == ["1", "2", "3", "4"]


def test_erasing_reaches_the_inbox(site, service):
    owners = [{"id": "a"}, {"id": "b", "post_id": "p"}, {"id": "c", "author": "kim"}, {"id": "d"}]
    send(service, *(each | {"text": "private"} for each in owners))
    assert erase(site.database, ["a"], ["p"], ["kim"]) == 3
    assert list(map(bytes, site.column("SELECT key FROM inbox"))) == [b"d"]


def test_a_refusal_names_its_limit_or_its_cause_and_stores_nothing(site, service, monkeypatch):
    too_large = b" " * (32 * 2**20 + 1)
    for options, status, cause in [
        ({"json": [{"text": "a"}] * 1_001}, 413, "1,000 messages"),
        ({"content": too_large}, 413, "33,554,432 bytes"),
        ({"content": iter([too_large])}, 413, "33,554,432 bytes"),
        ({"content": b"[{"}, 400, "not valid JSON"),
        ({"content": b"[" * 100_000}, 400, "not valid JSON"),
        ({"json": {"id": "a", "text": "a"}}, 400, "a JSON list"),
    ]:
        answer = service.post("/api/messages", **options)
        assert answer.status_code == status and cause in answer.json()["detail"]
    send(service, *[{"text": "a"}] * 1_000)
    monkeypatch.setattr(submit, "MAX_WAITING_MESSAGES", 1_000)
    answer = service.post("/api/messages", json=[{"text": "a"}])
    assert answer.status_code == 429 and "1,000 messages" in answer.json()["detail"]
    assert site.call(inbox.backlog).messages == 1_000


def test_a_batch_that_postgres_cannot_commit_gets_503(site, team, service, postgres, store_url):
    with Client(url=team.url, token=site.call(users.issue, "forum", "api")) as client:
        name = store_url.rpartition("/")[2]
        administer(postgres, f"ALTER DATABASE {name} SET default_transaction_read_only = on")
        team.services.database.close()
        assert service.post("/api/messages", json=[{"text": "a"}]).status_code == 503
        with pytest.raises(Outage, match="read-only"):
            client.send("a", text="a")
    assert site.call(inbox.backlog).messages == 0


def test_the_client_sends_and_reads_over_http(site, team):
    site.post("earlier")
    site.published()
    with Client(url=f"{team.url}/", token=site.call(users.issue, "forum", "api")) as client:
        client.send("one", picture(), author="kim")
        client.send("listed", [picture(), picture(FLAG, 1)], post_id="p")
        client.send("named", images=[{"base64": b64(picture())}, picture("another", 2)])
        site.judge_inbox()
        site.published()
        verdicts = client.verdicts()
        one, listed, named = (next(verdicts) for _ in range(3))
        assert (one.id, one.author, listed.action, len(named.images)) == ("one", "kim", "review", 2)

        # A restore to before the last of those verdicts.
        site.sql("DELETE FROM feed WHERE key = 'named'")
        site.call(restores.record)
        client.send(event="delete", post_id="p")
        assert eventually(lambda: published(site, "id")) == ["listed"]
        assert (next(verdicts).id, list(client.verdicts(0.1))) == ("listed", [])


def test_the_client_names_what_is_wrong(site, team, web):
    token = site.call(users.issue, "forum", "api")
    for options, cause in [
        ({"url": team.url, "token": "wrong"}, "401"),
        ({"url": team.url}, "both `url` and `token`"),
        ({"url": "127.0.0.1", "token": token}, "http://host:port"),
        ({"url": web.url, "token": token}, "Check the address"),
    ]:
        with pytest.raises(UserError, match=cause):
            Client(**options)
    with Client(url=team.url, token=token) as client, pytest.raises(UserError, match="its bytes"):
        client.send("a", "cat.png")
