"""Check, apply and roll back the policy, without losing what another admin has done meanwhile."""

from collections.abc import Sequence

from sqlalchemy import Connection

from memesift_core.errors import UserError
from memesift_models.bundles.manifest import Head
from memesift_workers.domain.policy.checks import check
from memesift_workers.domain.policy.files import parse_policy
from memesift_workers.domain.policy.mistakes import Vocabulary
from memesift_workers.domain.policy.policy import Policy
from memesift_workers.store import banks, changes, policies, word_lists


class Outdated(UserError):
    """Another policy has gone live since the one that a change was meant for."""


def vocabulary(connection: Connection, heads: Sequence[Head]) -> Vocabulary:
    categories = {bank.name: bank.category for bank in banks.listed(connection)}
    return Vocabulary(heads, categories, word_lists.names(connection))


def read_draft(source: str, name: str, known: Vocabulary) -> Policy:
    """Parse and check a draft. Raises `UserError`, whose message calls the file `name`."""
    draft = parse_policy(source, name)
    check(draft, name, known)
    return draft


def apply_policy(connection: Connection, who: str, draft: Policy, base: int | None = None) -> bool:
    """Make a draft live, and return False if it was live already.

    `base` is the number of the policy that the draft was made from, or 0 for the starting one.
    Raises `Outdated` if that is no longer live.
    """
    live = policies.lock_live(connection)
    if live and live.source == draft.source:
        return False
    if base not in (None, live.id if live else 0):
        raise Outdated("The live policy has changed since you opened this draft.")
    policies.add(connection, draft, who)
    changes.record(connection, who, "policy", f"Applied the policy {draft.version}.")
    return True


def roll_back(connection: Connection, who: str, number: int | None = None) -> bool:
    """Roll back the live policy, and return False if `number` has been rolled back already.

    Raises `Outdated` if `number` is given, and a later policy is live.
    """
    live = policies.lock_live(connection)
    if number is not None and policies.find(connection, number).rolled_back_at:
        return False
    if not live:
        raise UserError("No applied policy is live, so there is nothing to roll back.")
    if number not in (None, live.id):
        raise Outdated(f"{live.applied_by} has applied a later policy, so nothing was rolled back.")
    policies.mark_rolled_back(connection, live.id)
    changes.record(connection, who, "policy", f"Rolled back the policy {live.version}.")
    return True
