from datetime import UTC, datetime

import pytest

from memesift_workers.domain.action import Decision, DecisionsAndReports, decide_action
from memesift_workers.domain.policy.policy import Fired
from memesift_workers.domain.posts import BankMatch, Post
from memesift_workers.domain.verdicts import Finding

MEME, WORDS = (Fired(rule="r", code="r", message="", about_post=each) for each in (False, True))


def at(hour):
    return datetime(2027, 1, 1, hour, tzinfo=UTC)


def ruling(hour, action, scope="everywhere", channel=None, edition=1):
    return Decision(at(hour), action, scope, channel, "spam", edition)


def bank(hour, action="remove"):
    return (BankMatch(bank="b", action=action, sealed=False, added_at=at(hour)),)


ALLOWED, REMOVED = [ruling(5, "allow")], [ruling(5, "remove")]
KEPT = [ruling(3, "allow", "post")]


@pytest.mark.parametrize(
    ("item", "record", "expected"),
    [
        ({}, {}, ("allow", "policy", None)),
        ({"fired": (MEME,)}, {}, ("review", "policy", "group-7")),
        ({"fired": (MEME.model_copy(update={"shadow": True}),)}, {}, ("allow", "policy", None)),
        ({"fired": (MEME,)}, {"group": ALLOWED}, ("allow", "group", None)),
        ({"fired": (WORDS,)}, {"group": ALLOWED}, ("review", "policy", "own")),
        ({"fired": (WORDS,)}, {"group": ALLOWED, "own": ALLOWED}, ("allow", "moderator", None)),
        ({}, {"group": REMOVED}, ("remove", "group", None)),
        ({}, {"group": REMOVED, "own": KEPT}, ("allow", "moderator", None)),
        ({"edition": 2}, {"group": REMOVED, "own": KEPT}, ("remove", "group", None)),
        ({}, {"group": [ruling(5, "remove", "channel", "dogs")]}, ("allow", "policy", None)),
        (
            {},
            {"group": [*REMOVED, ruling(6, "allow", "channel", "cats")]},
            ("allow", "group", None),
        ),
        ({"banks": bank(1)}, {}, ("remove", "bank", None)),
        ({"banks": bank(1, "none")}, {}, ("allow", "policy", None)),
        ({"banks": bank(1)}, {"group": ALLOWED}, ("allow", "group", None)),
        ({"banks": bank(9)}, {"group": ALLOWED}, ("review", "bank", "group-7")),
        ({"banks": bank(9)}, {"own": KEPT}, ("review", "bank", "own")),
        ({}, {"originals": [REMOVED]}, ("review", "group", "group-7")),
        ({"fired": (MEME,)}, {"originals": [ALLOWED]}, ("review", "policy", "group-7")),
        ({}, {"group": ALLOWED, "reports": {"report": at(9)}}, ("review", "group", "group-7")),
        ({}, {"group": ALLOWED, "reports": {"report": at(1)}}, ("allow", "group", None)),
        (
            {"text": "x"},
            {"group": ALLOWED, "reports": {"report": at(1)}},
            ("review", "group", "own"),
        ),
        ({}, {"group": REMOVED, "reports": {"appeal": at(9)}}, ("remove", "group", "own")),
        ({"audit": True}, {}, ("allow", "policy", "own")),
        ({"audit": True}, {"own": KEPT}, ("allow", "moderator", None)),
    ],
)
def test_who_has_the_last_word(item, record, expected):
    finding = Finding(status="ok", action="review", copy_group=7, channel="cats", risk={"hate": 0})
    resolved = decide_action(
        Post("id", finding, 1, at(0), at(0), **{"edition": 1} | item), DecisionsAndReports(**record)
    )
    assert (resolved.finding.action, resolved.finding.source, resolved.card) == expected
    assert decide_action(resolved, DecisionsAndReports(**record)) == resolved
