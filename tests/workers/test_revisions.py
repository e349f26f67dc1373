import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memesift_workers.domain.apply_event import apply_event
from memesift_workers.domain.events import KafkaRecord, parse
from memesift_workers.domain.judgement import Judgement
from memesift_workers.domain.ordering import CLOCK_SKEW_MS, EARLY_DELETE_MS
from memesift_workers.domain.verdicts import Finding


def message(what, time, version=None, offset=0):
    """`what` is a kind of event, or the caption of a post."""
    is_post = what not in ("delete", "report", "appeal")
    fields = {"image_url": what} if is_post else {"event": what}
    value = json.dumps(fields | {"version": version}).encode()
    judgement = Judgement(Finding(status="ok", action="allow", caption=what)) if is_post else None
    return parse(KafkaRecord("t", 0, offset, time, b"id", value)), judgement


def after(*messages, post=None):
    for each in messages:
        now = datetime.now(UTC)
        post = apply_event(post, *message(*each), now)[0].with_revision(post, now)
    return post


def state(*messages):
    post = after(*messages)
    return post.finding.caption or post.finding.status, post.revision


def test_an_edit_raises_the_revision_and_a_resend_does_not():
    assert state(("a", 1), ("a", 1), ("a", 2)) == ("a", 1)
    assert state(("a", 1), ("b", 2), ("a", 3)) == ("a", 3)


def test_versions_order_two_messages_that_both_have_one():
    assert state(("new", 1, 2), ("old", 2, 1)) == ("new", 1)
    assert state(("old", 2, 1), ("new", 1, 2)) == ("new", 2)
    assert state(("versioned", 1, 9), ("later", 2)) == ("later", 2)


def test_a_replay_within_the_same_millisecond_revives_nothing():
    assert state(("a", 5), ("delete", 5), ("a", 5)) == ("deleted", 2)
    assert state(("a", 1, 3), ("delete", 2, 3), ("a", 3, 3)) == ("deleted", 2)


def test_a_delete_holds_when_it_arrives_first():
    assert state(("delete", 2), ("a", 1)) == ("deleted", 1)
    assert state(("delete", 1), ("a", 2), ("a", 2)) == ("deleted", 1)
    assert state(("delete", 1, 2), ("a", 2, 1)) == ("deleted", 1)


def test_a_newer_post_after_a_delete_is_judged():
    assert state(("a", 1), ("delete", 2), ("b", 3)) == ("b", 3)
    assert state(("delete", 1, 1), ("a", 2, 2)) == ("a", 2)
    assert state(("delete", 1), ("a", 2 + EARLY_DELETE_MS)) == ("a", 2)


def test_a_report_changes_no_content():
    assert state(("a", 1), ("report", 2), ("b", 3)) == ("b", 2)
    assert state(("report", 2), ("b", 1)) == ("b", 2)
    assert state(("a", 1), ("delete", 2), ("report", 3)) == ("deleted", 2)


@pytest.mark.parametrize("what", ["b", "delete"])
def test_a_later_message_from_a_slow_clock_applies_and_a_replay_changes_nothing(what):
    sent = [("a", 9_000, None, 0), (what, 8_500, None, 1)]
    replayed = [(what, time, None, offset + 2) for what, time, _, offset in sent]
    expected = ("deleted" if what == "delete" else what, 2)
    assert state(*sent) == state(*sent, *sent) == state(*sent, *replayed) == expected


def test_a_message_that_is_older_than_any_clock_explains_is_ignored():
    assert state(("a", 99_000, None, 0), ("b", 99_000 - CLOCK_SKEW_MS, None, 1)) == ("a", 1)


def test_a_parked_edit_does_not_undo_a_delete_from_a_slow_clock():
    deleted = after(("a", 1_000, None, 0), ("delete", 8_500, None, 2))
    event, judgement = message("parked", 9_000, None, 1)
    post, _ = apply_event(deleted, replace(event, late=True), judgement, datetime.now(UTC))
    assert post.finding.status == "deleted"


WHAT = st.sampled_from(["a", "b", "c", "delete"])


@given(st.lists(st.tuples(WHAT, st.integers(0, 3)), min_size=1), st.data())
def test_a_replay_changes_nothing(messages, data):
    post = after(*((*each, None, offset) for offset, each in enumerate(messages)))
    again = enumerate(data.draw(st.lists(st.sampled_from(messages))), len(messages))
    replayed = after(*((*each, None, offset) for offset, each in again), post=post)
    assert (replayed.finding, replayed.revision) == (post.finding, post.revision)


@given(
    st.lists(
        st.tuples(WHAT, st.integers(0, 9), st.integers(-99, 99)),
        min_size=1,
        unique_by=lambda m: m[2],
    )
)
def test_the_highest_version_wins_in_any_order(messages):
    what = max(messages, key=lambda each: each[2])[0]
    assert state(*messages)[0] == ("deleted" if what == "delete" else what)
