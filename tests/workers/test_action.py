from datetime import UTC, datetime

import pytest

from memesift_workers.domain.action import decide_action
from memesift_workers.domain.decisions import Decision, DecisionsAndReports
from memesift_workers.domain.policy.policy import Fired
from memesift_workers.domain.posts import BankMatch, Post
from memesift_workers.domain.verdicts import Finding

MEME, WORDS = (Fired(rule="r", code="r", message="", about_post=each) for each in (False, True))


def at(hour):
    return datetime(2027, 1, 1, hour, tzinfo=UTC)


def decision(hour, action, scope="everywhere", channel=None, **shown):
    return Decision(hour, at(hour), "ann", action, scope, channel, "spam", 1, **shown)


def bank(hour, action="remove"):
    return (BankMatch(bank="b", action=action, sealed=False, added_at=at(hour)),)


ALLOWED, REMOVED = (
    [decision(5, "allow", shown_rules=["r"], shown_banks=["b"])],
    [decision(5, "remove")],
)
KEPT = [decision(3, "allow", "post")]


@pytest.mark.parametrize(
    ("post", "record", "expected"),
    [
        ({}, {}, ("allow", "policy", None)),
        ({"fired": (MEME,)}, {}, ("review", "policy", "group-7")),
        ({"fired": (MEME.model_copy(update={"shadow": True}),)}, {}, ("allow", "policy", None)),
        ({"fired": (MEME,)}, {"on_group": ALLOWED}, ("allow", "group", None)),
        ({"fired": (WORDS,)}, {"on_group": ALLOWED}, ("review", "policy", "own")),
        (
            {"fired": (WORDS,)},
            {"on_group": ALLOWED, "on_post": ALLOWED},
            ("allow", "moderator", None),
        ),
        ({}, {"on_group": REMOVED}, ("remove", "group", None)),
        ({}, {"on_group": REMOVED, "on_post": KEPT}, ("allow", "moderator", None)),
        ({"edition": 2}, {"on_group": REMOVED, "on_post": KEPT}, ("remove", "group", None)),
        ({}, {"on_group": [decision(5, "remove", "channel", "dogs")]}, ("allow", "policy", None)),
        (
            {},
            {"on_group": [*REMOVED, decision(6, "allow", "channel", "cats")]},
            ("allow", "group", None),
        ),
        ({"banks": bank(1)}, {}, ("remove", "bank", None)),
        ({"banks": bank(1, "none")}, {}, ("allow", "policy", None)),
        ({"banks": bank(1)}, {"on_group": ALLOWED}, ("remove", "bank", None)),
        ({"banks": bank(1, "review")}, {"on_group": ALLOWED}, ("allow", "group", None)),
        ({"banks": bank(9, "review")}, {"on_group": ALLOWED}, ("review", "bank", "group-7")),
        ({"banks": bank(9, "review")}, {"on_post": KEPT}, ("review", "bank", "own")),
        ({}, {"on_originals": [REMOVED]}, ("review", "group", "group-7")),
        ({"fired": (MEME,)}, {"on_originals": [ALLOWED]}, ("review", "policy", "group-7")),
        ({}, {"on_group": ALLOWED, "reports": {"report": at(9)}}, ("review", "group", "group-7")),
        ({}, {"on_group": REMOVED, "reports": {"report": at(1)}}, ("remove", "group", None)),
        (
            {"text": "x"},
            {"on_group": ALLOWED, "reports": {"report": at(1)}},
            ("review", "group", "own"),
        ),
        ({}, {"on_group": REMOVED, "reports": {"appeal": at(9)}}, ("remove", "group", "own")),
        ({"audit": True}, {}, ("allow", "policy", "own")),
        ({"audit": True}, {"on_post": KEPT}, ("allow", "moderator", None)),
    ],
)
def test_who_has_the_last_word(post, record, expected):
    finding = Finding(status="ok", action="review", copy_group=7, channel="cats", risk={"hate": 0})
    resolved, _ = decide_action(
        Post("id", finding, 1, at(0), at(0), **{"edition": 1} | post), DecisionsAndReports(**record)
    )
    assert (resolved.finding.action, resolved.finding.source, resolved.card) == expected
    assert decide_action(resolved, DecisionsAndReports(**record))[0] == resolved
