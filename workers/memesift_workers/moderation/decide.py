"""Record a moderator's decision.

The posts that it reaches are then pending: see `reevaluate.py`.
"""

from sqlalchemy import Connection

from memesift_core.errors import UserError
from memesift_workers.domain.decisions import Category, Scope
from memesift_workers.store import decisions, posts
from memesift_workers.store.locks import Lock, lock


def decide(
    connection: Connection,
    who: str,
    id_: str,
    action: str,
    scope: Scope = "post",
    category: Category | None = None,
    note: str | None = None,
    labels: dict[str, str] | None = None,
    edition: int | None = None,
) -> int:
    """Record a decision, and return its number. Raises `UserError`."""
    lock(connection, Lock.DECIDING)
    key = posts.key_of(id_)
    if post := posts.load(connection, [key]).get(key):
        if edition not in (None, post.edition):
            raise UserError("The post has been edited since you saw it. Look at it again.")
        for name, label in (labels or {}).items():
            if label not in (post.finding.labels or {}).get(name, {}).get("scores", ()):
                raise UserError(f"This post has no label `{name}` that can be {label!r}.")
    return decisions.add(connection, who, id_, action, scope, category, note, labels)
