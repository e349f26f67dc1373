"""A worker on servers that it does not own: other names, refusals, small limits and outages."""

import json
from contextlib import closing

import pytest
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ConfigResource,
    ResourcePattern,
    ResourceType,
)
from kafka.errors import TopicAuthorizationFailedError

from memesift import Client
from memesift_core.errors import Outage
from memesift_local import probes
from memesift_workers.service import servers
from memesift_workers.store.locks import LOCK_SPACE, Lock
from memesift_workers.stream import brokers as brokers_module
from memesift_workers.stream.brokers import Brokers
from memesift_workers.stream.shorten import shorter_forms
from tests.conftest import administer
from tests.harness import Topic, eventually

NAMES = {"incoming_topic": "in", "verdicts_topic": "small", "dead_topic": "rejected"}
DENIED = TopicAuthorizationFailedError.errno
RELAYS_LOCK = f"SELECT pg_advisory_xact_lock({LOCK_SPACE}, {int(Lock.RELAYING)})"


def named(stream, **names):
    return stream.settings.model_copy(update=names)


@pytest.fixture(scope="module")
def admin(bare_stream):
    with closing(Brokers(bare_stream.settings).admin()) as client:
        yield client


@pytest.fixture(scope="module")
def running(bare_stream, admin):
    """A worker with names of its own, whose verdicts' topic was made for it, small."""
    options = {"num_partitions": 1, "configs": {"max.message.bytes": "3000"}}
    admin.create_topics({"small": options}, wait_for_metadata=True)
    bare_stream.start_worker(consumer_group="ours", **NAMES)
    return bare_stream


def test_the_topics_and_the_group_take_the_given_names(running, admin):
    with Client(named(running, **NAMES)) as client:
        client.send("no picture", text="hello", event="nonsense")
        assert next(client.verdicts(60)).status == "rejected"
    dead = Topic(running.facts["kafka"], "rejected")
    with closing(dead.consumer):
        assert dead.last("no picture")["topic"] == "in"
    assert eventually(lambda: admin.list_group_offsets("ours")["ours"])
    assert running.metric("memesift_published_total", topic="small") == 1


def test_a_verdict_that_is_too_large_is_shortened_and_holds_up_nothing(running):
    with Client(named(running, **NAMES)) as client:
        with running.holding(RELAYS_LOCK):  # so that all are in one batch
            for id_, size in (("before", 9), ("large", 9_000), ("x" * 4_000, 9), ("after", 9)):
                client.send(id_, event="nonsense", author="ann", meta="m" * size)
            eventually(lambda: running.sql("SELECT count(*) FROM outbox") == [{"count": 8}])
        small = Topic(running.facts["kafka"], "small")
        with closing(small.consumer):
            said = {id_: small.last(id_) for id_ in ("before", "large", "after")}
    assert [each.get("omitted") for each in said.values()] == [None, ["meta"], None]
    assert (said["large"]["action"], said["large"]["author"]) == ("review", "ann")
    eventually(lambda: not running.sql("SELECT 1 FROM outbox"))
    [whole] = running.sql("SELECT value FROM feed WHERE key = 'large'")
    assert len(json.loads(whole["value"])["meta"]) == 9_000
    for outcome in ("shortened", "dropped"):
        assert running.metric("memesift_oversized_total", outcome=outcome) == 1


def test_the_shortest_form_still_says_what_to_do():
    verdict = {"id": "a", "action": "remove", "meta": "m" * 900, "caption": "c" * 400, "risk": {}}
    forms = [json.loads(each) for each in shorter_forms(json.dumps(verdict))]
    assert [each.pop("omitted")[-1] for each in forms] == ["meta", "caption", "risk"]
    assert forms[-1] == {"id": "a", "action": "remove"}


def test_a_topic_is_made_smaller_if_the_cluster_refuses_its_size(bare_stream, admin, monkeypatch):
    monkeypatch.setattr(brokers_module, "MAX_MESSAGE_BYTES", 2**40)
    Brokers(named(bare_stream, incoming_topic="lesser")).create_topics()
    config = admin.describe_configs([ConfigResource("topic", "lesser")])["topic"]["lesser"]
    assert int(config["max.message.bytes"]["value"]) == 20 * 2**20 and "retention.ms" in config


def test_a_refusal_is_named(bare_stream, admin):
    cluster = ResourcePattern(ResourceType.CLUSTER, "kafka-cluster")
    topic = ResourcePattern(ResourceType.TOPIC, "forbidden")
    rules = [
        (ACLOperation.ALL, ACLPermissionType.ALLOW, cluster),
        (ACLOperation.CREATE, ACLPermissionType.DENY, cluster),
        (ACLOperation.ALL, ACLPermissionType.DENY, topic),
    ]
    admin.create_acls([ACL("User:*", "*", *rule) for rule in rules])
    eventually(lambda: admin.describe_topics(["forbidden"])[0]["error_code"] == DENIED)
    brokers = Brokers(named(bare_stream, incoming_topic="forbidden"))
    with pytest.raises(Outage, match=r"forbidden is missing.*refuses to create it: TopicAuthoriz"):
        brokers.create_topics()
    refused = pytest.raises(Outage, match=r"refuses us.*TopicAuthorizationFailed")
    with refused, brokers.as_outage(), closing(brokers.producer()) as producer:
        producer.send("forbidden", b"").get()


def servers_up(stream):
    return [stream.metric("memesift_server_up", server=each) for each in ("kafka", "postgres")]


def test_a_worker_is_not_ready_while_postgres_is_read_only(running, postgres):
    name = running.facts["database_url"].rpartition("/")[2]
    change = f"ALTER DATABASE {name} SET default_transaction_read_only ="
    restart = f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'"
    administer(postgres, f"{change} on", restart)
    try:
        eventually(lambda: servers_up(running) == [1, 0])
        assert not running.is_ready()
    finally:
        administer(postgres, f"{change} off")
    eventually(running.is_ready)


def test_a_worker_is_not_ready_while_kafka_is_down_but_is_left_running(running):
    running.kill_kafka()
    eventually(lambda: servers_up(running) == [0, 1])
    assert not probes.check("worker", running.settings)
    assert probes.is_alive("worker", running.settings)
    running.worker.kill()


def test_a_server_that_falls_silent_is_down(monkeypatch):
    watched = servers.Servers()
    with watched.asking("postgres"):
        pass
    assert watched.are_up()
    monkeypatch.setattr(servers, "_SILENT_SECONDS", 0)
    assert not watched.are_up()
