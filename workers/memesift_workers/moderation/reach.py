"""Work out what a decision would change, before it is made."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime

from sqlalchemy import Connection

from memesift_core.errors import UserError
from memesift_workers.domain.decisions import Decision, Scope, overturned
from memesift_workers.domain.verdicts import Action
from memesift_workers.moderation.evaluator import BatchEvaluator
from memesift_workers.moderation.rulebook import Rulebook
from memesift_workers.store import decisions, posts
from memesift_workers.store.queries import alike_posts


@dataclass
class Reach:
    changes: Counter[str | None] = field(default_factory=Counter)
    """By channel, the posts whose action would change or which would leave the queue."""
    overturns: list[Decision] = field(default_factory=list)
    """The decisions in force that say the opposite."""
    holding_banks: list[str] = field(default_factory=list)
    """The banks that only an admin can override, if it is an allow."""


def reach_of(
    connection: Connection,
    rulebook: Rulebook,
    id_: str,
    action: Action,
    scope: Scope,
    image: int | None = None,
) -> Reach:
    """Try a decision on one post of each kind that it covers.

    It stores nothing and takes no lock.
    """
    key = posts.key_of(id_)
    if not (post := posts.load(connection, [key]).get(key)) or post.finding.status == "deleted":
        raise UserError("There is no such post, or it has been deleted.")
    about = decisions.subject(connection, key, scope, image)
    assert about
    group, channel = about.copy_group, about.channel
    counts = {key: 1}
    if scope != "post" and group:
        counts |= alike_posts.in_group(
            connection, group, channel if scope == "channel" else None, key
        )
    examples = posts.load(connection, counts)
    evaluator = BatchEvaluator(connection, rulebook, counts, list(examples.values()), live=False)
    holding = [match.bank for match in post.banks if match.holds and action == "allow"]
    decision = Decision(
        *(0, datetime.now(UTC), "", action, scope, channel if scope == "channel" else None, None),
        edition=post.edition,
        shown_rules=about.shown_rules,
        shown_banks=[match.bank for match in post.banks],
        overrides_banks=bool(holding) and scope == "post",
    )
    said = evaluator.said_about(key, post if about.image is None else post.parts()[about.image])
    governing = said.governing(post.edition, channel)[:1]
    opposed = overturned(said.on_group, decision) + [e for e in governing if e.action != action]
    reach = Reach(
        overturns=list({each.id: each for each in opposed}.values()), holding_banks=holding
    )
    before = {each: evaluator.with_action(each, example) for each, example in examples.items()}
    on_card = [
        each
        for each, example in examples.items()
        if each == key
        or (post.card and example.card == post.card and group == post.finding.copy_group)
    ]
    evaluator.suppose(decision, key, group, answering=on_card)
    for each, old in before.items():
        new = evaluator.with_action(each, old)
        if new.finding.action != old.finding.action or (old.card and not new.card):
            reach.changes[old.finding.channel] += counts[each]
    return reach
