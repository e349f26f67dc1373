"""Webhooks get the feed in order and at least once, whatever the subscriber does."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import jsonschema
import pytest
from sqlalchemy.exc import ProgrammingError
from typer.testing import CliRunner

from memesift.commands.webhooks import app
from memesift_core.errors import UserError
from memesift_core.settings import Settings
from memesift_local import backups, doctor, status
from memesift_local.home import Home
from memesift_workers.retention.erase import erase
from memesift_workers.retention.prune import prune
from memesift_workers.store.database import Database
from memesift_workers.webhooks import manage, sender
from memesift_workers.webhooks.deliver import back_off_after, deliver, take_due
from memesift_workers.webhooks.payload import VerdictPayload
from tests.harness import eventually
from tests.site import FLAG, Site, picture
from tests.subscriber import Subscriber


@pytest.fixture
def subscribe():
    with ExitStack() as opened:

        def subscribe(site, *actions):
            subscriber = opened.enter_context(closing(Subscriber()))
            added = site.call(manage.add, "ann", subscriber.url, actions)
            subscriber.number, subscriber.secret = added
            return subscriber

        yield subscribe


def dispatch(site):
    """Publish, let every back-off and lease run out, and give each subscriber one turn."""
    site.published()
    site.sql("UPDATE webhooks SET due_at = now()")
    for lease in take_due(site.database):
        deliver(site.database, lease)


def post(site, *ids):
    for id_ in ids:
        site.post(id_)
    site.published()


def test_a_subscriber_gets_the_verdicts_from_its_start_signed_and_as_published(site, subscribe):
    post(site, "earlier")
    subscriber = subscribe(site)
    site.post("a", meta="private")
    verdicts = [site.post("b", meta={"emoji": "🐸"}), site.send("a", None)]
    dispatch(site)
    dispatch(site)
    assert subscriber.seen("id", "revision") == ["a 1", "b 1", "a 2"]
    assert subscriber.taken[1:] == verdicts
    assert subscriber.taken[0]["meta"] is None  # the delete has reached the undelivered verdict
    assert len({each["id"] for each in subscriber.attempts}) == 3
    schema = VerdictPayload.model_json_schema(mode="serialization")
    jsonschema.validate(subscriber.attempts[1]["payload"], schema)


def test_a_refused_verdict_holds_back_the_later_ones_and_keeps_its_id(site, subscribe):
    subscriber, other = subscribe(site), subscribe(site)
    subscriber.answer = lambda payload: 500 if payload["data"]["id"] == "b" else 204
    post(site, "a", "b", "c")
    dispatch(site)
    site.sql("UPDATE webhooks SET due_at = due_at + (due_at - now()) * 1000 WHERE failures > 0")
    assert take_due(site.database) == []
    dispatch(site)
    assert (subscriber.seen("id"), other.seen("id")) == (["a"], ["a", "b", "c"])
    failing, well = site.call(manage.listed)
    assert failing.failures == 2 and failing.age_seconds > 0
    assert "answered 500" in manage.fault_of(failing) and manage.fault_of(well) is None
    subscriber.answer = lambda payload: 204
    dispatch(site)
    assert subscriber.seen("id") == ["a", "b", "c"]
    assert len({each["id"] for each in subscriber.attempts[1:4]}) == 1
    assert manage.fault_of(site.call(manage.listed)[0]) is None


def test_the_wait_doubles_up_to_a_limit_and_heeds_retry_after(site, web):
    waits = [back_off_after(sender.Failure(""), n).total_seconds() for n in (0, 1, 2, 10**6)]
    assert all(0.8 * m <= w <= m for w, m in zip(waits, (0.5, 1, 2, 30), strict=True))
    web.pages["/"] = (429, {"Retry-After": "9" * 400}, b"")
    site.call(manage.add, "ann", f"{web.url}/")
    post(site, "a")
    dispatch(site)
    assert 200 < site.column("SELECT due_at - now() FROM webhooks")[0].total_seconds() <= 300


def test_a_filter_passes_what_follows_a_match_and_every_erasure(site, subscribe):
    subscriber = subscribe(site, "remove")
    post(site, "undone", "deleted", "erased", *(f"allowed {n}" for n in range(60)))
    site.post("flagged", picture(FLAG, 1))
    site.allow("flagged")
    site.send("allowed 0", None)
    site.undo(site.remove("undone"))
    site.remove("deleted")
    site.send("deleted", None)
    erase(site.database, ["erased"], [], [])
    dispatch(site)
    assert subscriber.seen("id", "status", "action") == [
        "undone ok remove",
        "undone ok allow",
        "deleted ok remove",
        "deleted deleted allow",
        "erased deleted allow",
    ]
    assert site.call(manage.listed)[0].age_seconds == 0


def test_only_the_worker_with_the_lease_delivers(site, subscribe):
    subscriber = subscribe(site)
    post(site, "a", "b")
    [stale] = take_due(site.database)
    assert take_due(site.database) == []
    site.sql("UPDATE webhooks SET due_at = now()")
    [current] = take_due(site.database)
    deliver(site.database, stale)
    assert subscriber.taken == []
    deliver(site.database, current)
    assert subscriber.seen("id") == ["a", "b"]


def test_racing_workers_deliver_each_verdict_once_and_in_order(site, subscribe):
    subscriber, ids = subscribe(site), [f"p{number}" for number in range(20)]

    def work(_):
        def finished():
            for lease in take_due(site.database):
                deliver(site.database, lease)
            return len(subscriber.taken) >= len(ids)

        eventually(finished, 60, pause=0.005)

    with ThreadPoolExecutor(3) as threads:
        working = threads.map(work, range(3))
        for id_ in ids:
            post(site, id_)
        list(working)
    assert subscriber.seen("id") == ids


def test_erasing_reaches_a_verdict_in_the_middle_of_a_turn(site, subscribe):
    subscriber = subscribe(site)
    post(site, "a", "secret", "c")
    subscriber.answer = lambda payload: (erase(site.database, ["secret"], [], []), 204)[1]
    dispatch(site)
    dispatch(site)
    assert subscriber.seen("id", "status") == ["a ok", "c ok", "secret deleted"]


def test_the_feed_is_kept_for_a_subscriber_that_is_down_for_weeks(site, subscribe):
    post(site, "earlier")
    subscriber = subscribe(site)
    post(site, "a", "b")
    site.sql("UPDATE feed SET created_at = now() - interval '30 days'")
    site.call(prune, Settings())
    assert site.column("SELECT key FROM feed ORDER BY id") == ["a", "b"]
    assert "behind" in manage.fault_of(site.call(manage.listed)[0])
    dispatch(site)
    site.call(prune, Settings())
    assert subscriber.seen("id") == ["a", "b"] and site.sql("SELECT id FROM feed") == []


def test_a_restore_goes_on_from_the_backups_cursor_and_reuses_no_id(
    store_url, database, subscribe, tmp_path
):
    old, new = (Home(Settings(home=tmp_path, database_url=url)) for url in (store_url, database))
    with closing(Database(store_url)) as first, closing(Database(database)) as second:
        subscriber = subscribe(site := Site(first))
        post(site, "waiting")
        backups.back_up(old, tmp_path / "backup")
        post(site, "lost")
        dispatch(site)
        backups.restore(new, tmp_path / "backup")
        post(restored := Site(second), "new")
        dispatch(restored)
    assert subscriber.seen("id") == ["waiting", "lost", "waiting", "new"]
    waiting, lost, repeated, fresh = (each["id"] for each in subscriber.attempts)
    assert repeated == waiting and fresh not in (waiting, lost)


def test_both_secrets_verify_for_a_day_after_a_rotation(site, subscribe):
    subscriber = subscribe(site)
    old, new = subscriber.secret, site.call(manage.rotate_secret, "ann", subscriber.number)
    for subscriber.secret in (old, new):
        manage.ping(site.database, subscriber.number)
    site.sql("UPDATE webhooks SET old_secret_until = old_secret_until - interval '24 hours'")
    manage.ping(site.database, subscriber.number)
    subscriber.secret = old
    with pytest.raises(UserError, match="answered 401"):
        manage.ping(site.database, subscriber.number)


def test_skipping_loses_one_verdict_and_moving_loses_none(site, subscribe, web):
    subscriber = subscribe(site, "review")
    with pytest.raises(UserError, match="not failing"):
        site.call(manage.skip, "ann", subscriber.number)
    site.call(manage.move, "ann", subscriber.number, f"{web.url}/gone")
    post(site, "allowed")
    for id_ in ("a", "b", "c"):
        site.post(id_, picture(FLAG))
    dispatch(site)
    site.call(manage.skip, "ann", subscriber.number)
    dispatch(site)
    site.call(manage.move, "ann", subscriber.number, subscriber.url)
    dispatch(site)
    assert subscriber.seen("id") == ["b", "c"]


def test_no_redirect_is_followed_and_no_proxy_is_used(site, web, subscribe, monkeypatch):
    subscriber = subscribe(site)
    for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
        monkeypatch.setenv(name, web.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    manage.ping(site.database, subscriber.number)
    assert web.requests == []
    web.pages["/moved"] = (307, {"Location": subscriber.url}, b"")
    site.call(manage.move, "ann", subscriber.number, f"{web.url}/moved")
    with pytest.raises(UserError, match="307, and redirects are not followed"):
        manage.ping(site.database, subscriber.number)
    assert len(subscriber.attempts) == 1


@pytest.mark.parametrize(
    ("start", "filler", "pause", "fault"),
    [
        (b"HTTP/1.1 200 OK\r\nX-Slow: ", b"x", 0.02, "did not answer within"),
        (b"HTTP/1.1 200 OK\r\nX-Long: ", b"x" * 65_536, 0, "RemoteProtocolError"),
        (b"HTTP/1.1 200 OK\r\n\r\n", b"x", 0.02, None),
        (b"HTTP/1.1 200 OK\r\n\r\n", b"x" * 65_536, 0, None),
    ],
    ids=["slow headers", "endless headers", "slow body", "endless body"],
)
def test_an_answer_that_never_ends_is_cut_off(site, monkeypatch, start, filler, pause, fault):
    def answer(listening):
        with suppress(OSError), listening.accept()[0] as connection:
            connection.sendall(start)
            while not threading.Event().wait(pause):
                connection.sendall(filler)

    if pause:
        monkeypatch.setattr(sender, "TIMEOUT_SECONDS", 0.5 if fault else 15)
    else:
        monkeypatch.setattr(sender, "_BODY_SECONDS", None)
    with socket.create_server(("127.0.0.1", 0)) as listening:
        threading.Thread(target=answer, args=[listening], daemon=True).start()
        site.call(manage.add, "ann", f"http://127.0.0.1:{listening.getsockname()[1]}/")
        post(site, "a")
        dispatch(site)
    [progress] = site.call(manage.listed)
    assert fault in progress.last_failure if fault else progress.age_seconds == 0


@pytest.mark.parametrize(
    "url", ["", "host/hook", "ftp://host/", "http://", "http://host:99999/", "http://a b/", "h\0"]
)
def test_a_faulty_address_is_refused(site, url):
    with pytest.raises(UserError, match="Write a webhook's address as"):
        site.call(manage.add, "ann", url)


def test_the_reading_roles_cannot_read_a_secret(site, subscribe):
    subscribe(site)
    for role in ("memesift_reader", "memesift_moderator"):
        assert site.sql(f"SET LOCAL ROLE {role}; SELECT id FROM memes") == []
        with pytest.raises(ProgrammingError, match="permission denied"):
            site.sql(f"SET LOCAL ROLE {role}; SELECT secret FROM webhooks")


def test_the_commands_the_status_and_the_doctor(site, store_url, tmp_path):
    def command(*arguments):
        variables = {"MEMESIFT_HOME": str(tmp_path), "MEMESIFT_DATABASE_URL": store_url}
        return CliRunner().invoke(app, arguments, env=variables, catch_exceptions=False).stdout

    with closing(Subscriber()) as subscriber:
        url = subscriber.url.replace("//", "//user:hunter2@") + "?key=hunter2"
        subscriber.secret = command("add", url, "--action", "allow").strip()
        assert "took the ping" in command("test", "1")
        subscriber.answer = lambda payload: 503
        post(site, "a")
        dispatch(site)
    listed = command("list")
    assert subscriber.url in listed and "answered 503" in listed
    assert "hunter2" not in listed and subscriber.secret not in listed
    home = Home(Settings(home=tmp_path, database_url=store_url))
    assert "answered 503" in status.status(home)["webhooks"][0]["fault"]
    with pytest.raises(UserError, match="answered 503"):
        doctor._webhooks(home)
    command("remove", "1")
    with pytest.raises(UserError, match="no webhook 1"):
        command("rotate", "1")
    with pytest.raises(UserError, match="no action 'ban'"):
        command("add", url, "--action", "ban")
