"""Kill the real servers and the worker under load."""

import signal
import subprocess

import httpx
import psutil

from tests.chaos import Chaos
from tests.harness import COMMAND, environment, eventually
from tests.pictures import meme


def part(stack, name):
    return psutil.Process(stack.status()["parts"][name]["pid"])


def send_some(stack, prefix, count=24):
    ids = [f"{prefix}-{number}" for number in range(count)]
    for each in ids:
        stack.send(each, meme(each.upper(), "MUST NOT BE LOST", kind="JPEG"))
    stack.producer.flush()
    return ids


def assert_each_judged_once(stack, ids):
    for verdicts in stack.verdicts.wait(ids).values():
        assert {(verdict["status"], verdict["revision"]) for verdict in verdicts} == {("ok", 1)}
    assert len(stack.sql("SELECT 1 FROM memes WHERE id = ANY(%s)", ids)) == len(ids)


def test_a_short_chaos_loses_nothing(stack):
    faults = [("kill", name) for name in ("torchserve", "postgres", "relay", "kafka")]
    Chaos(stack, seed=0).run(500, [*faults, ("freeze", "second worker")])
    eventually(lambda: stack.status()["ready"] and len(stack.group_members()) == 1)
    stack.wait_until_committed()


def test_a_worker_waits_out_an_outage_in_place(stack):
    worker, retries = part(stack, "worker"), stack.metric("memesift_outage_retries_total")
    ids = send_some(stack, "waited", 8)
    part(stack, "torchserve").kill()
    assert_each_judged_once(stack, ids + send_some(stack, "waited-more", 2))
    assert worker.is_running() and stack.metric("memesift_outage_retries_total") > retries


def test_a_stuck_worker_fails_its_health_check_and_leaves(stack, tmp_path):
    theirs = {name: stack.facts[name] for name in ("kafka", "database_url", "torchserve_url")}
    variables = environment(tmp_path, stuck_seconds=4, threads=1, **theirs)
    second = subprocess.Popen(
        [*COMMAND, "worker"], env=variables, stderr=subprocess.PIPE, text=True
    )
    try:
        health = second.stderr.readline().split("url=")[1].strip().replace("metrics", "health")
        eventually(lambda: len(stack.group_members()) == 2)
        assert httpx.get(health, trust_env=False).text == "ok"
        with stack.holding("LOCK analyses"):
            ids = send_some(stack, "stuck")
            eventually(lambda: httpx.get(health, trust_env=False).status_code == 503, pause=0.1)
            assert second.wait(30) == 1
    finally:
        second.kill()
    assert_each_judged_once(stack, ids)


def test_the_gauges_show_a_backlog_and_then_clear(stack):
    stack.wait_until_committed()
    server = part(stack, "torchserve")
    server.suspend()
    try:
        ids = send_some(stack, "backlog", 5)
        eventually(lambda: stack.metric("memesift_consumer_lag") == 5)
        eventually(lambda: stack.metric("memesift_oldest_unjudged_seconds") > 2)
    finally:
        server.resume()
    assert_each_judged_once(stack, ids)
    eventually(lambda: stack.metric("memesift_oldest_unjudged_seconds") == 0)


def test_the_outbox_keeps_a_record_while_kafka_is_away(stack):
    broker = part(stack, "kafka")
    broker.suspend()
    try:
        stack.sql("INSERT INTO outbox (topic, key, value) VALUES ('memes.dead', 'waiting', '{}')")
        eventually(lambda: stack.metric("memesift_outbox_age_seconds") > 2)
    finally:
        broker.resume()
    assert stack.dead.last("waiting") == {}
    eventually(lambda: stack.metric("memesift_outbox_age_seconds") == 0)


def test_a_second_worker_shares_the_work_and_makes_the_same_groups(stack):
    second = subprocess.Popen([*COMMAND, "worker"], env=environment(stack.home))
    try:
        eventually(lambda: len(stack.group_members()) == 2)
        own = stack.metric("memesift_messages_total")
        ids = [f"shared-{number}" for number in range(24)]
        picture = meme("SEEN BY TWO AT ONCE")
        for each in ids:
            stack.send(each, picture + each.encode())
        assert_each_judged_once(stack, ids)
        assert 0 < stack.metric("memesift_messages_total") - own < len(ids)
        assert len({stack.verdicts.last(each)["copy_group"] for each in ids}) == 1
        ids = send_some(stack, "leaving")
    finally:
        second.send_signal(signal.SIGTERM)
    assert second.wait(30) == 0
    assert_each_judged_once(stack, ids)
