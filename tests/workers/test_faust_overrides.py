"""Each test fails without one of the overrides in `stream/faust_overrides.py`."""

import json
from contextlib import closing

import pytest
from kafka import KafkaProducer

from tests.harness import Stack

REPORT = json.dumps({"event": "report"}).encode()


@pytest.fixture(scope="module")
def fresh(stack, tmp_path_factory, create_database):
    """A Kafka of its own, whose partitions are empty."""
    shared = {"database_url": create_database(), "torchserve_url": stack.facts["torchserve_url"]}
    with closing(Stack(tmp_path_factory.mktemp("fresh"), **shared)) as running:
        yield running


def transact(stack, partition, *messages):
    """Send each id and value in a transaction of its own, which is kept or aborted."""
    options = {"bootstrap_servers": stack.facts["kafka"], "transactional_id": f"tests {partition}"}
    with closing(KafkaProducer(**options, retry_backoff_ms=5)) as producer:
        producer.init_transactions()
        for id_, value, keep in messages:
            producer.begin_transaction()
            producer.send("memes.incoming", value, id_.encode(), partition=partition).get()
            producer.commit_transaction() if keep else producer.abort_transaction()
    stack.send(f"after {partition}", None, partition=partition)
    stack.verdicts.last(f"after {partition}")


def test_an_aborted_transaction_is_not_acted_on(fresh):
    fresh.send("before", None, partition=0).get()
    transact(fresh, 0, ("kept", REPORT, True), ("aborted", REPORT, False))
    assert fresh.sql("SELECT id FROM memes WHERE id IN ('kept', 'aborted')") == [{"id": "kept"}]


def test_offsets_move_past_a_marker_that_follows_offset_zero(fresh):
    transact(fresh, 1, ("at zero", REPORT, True))
    fresh.wait_until_committed()


def test_offsets_move_past_many_markers_at_once(fresh):
    transact(fresh, 2, *[("many", REPORT, True)] * 200)
    fresh.wait_until_committed()
