"""The policies that have been applied. The newest that is not rolled back is live."""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection, Row

from memesift_core.errors import UserError
from memesift_workers.domain.decisions import CATEGORIES
from memesift_workers.domain.policy.policy import Policy
from memesift_workers.store.database import sql

_LIVE = "SELECT max(id) FROM policies WHERE rolled_back_at IS NULL"
_ADD = """
    INSERT INTO policies (version, source, applied_by, categories)
    VALUES (:version, :source, :who, :categories)"""
# A policy replaced the newest earlier one that had not been rolled back by then.
_FIND = """
    SELECT *, (
        SELECT max(id) FROM policies AS earlier WHERE earlier.id < policies.id
            AND coalesce(earlier.rolled_back_at > policies.applied_at, true)
    ) AS replaced FROM policies WHERE id = :id"""
_HISTORY = """
    SELECT id, version, applied_by, applied_at, rolled_back_at FROM policies
    WHERE id < coalesce(:before, id + 1) ORDER BY id DESC LIMIT :n"""
_SET_STARTING = """
    DELETE FROM starting_categories WHERE name <> ALL(CAST(:names AS text[]));
    INSERT INTO starting_categories SELECT unnest(CAST(:names AS text[])) ON CONFLICT DO NOTHING"""


def live_id(connection: Connection) -> int | None:
    return sql(connection, _LIVE).scalar()


def source(connection: Connection, id_: int) -> str:
    return sql(connection, "SELECT source FROM policies WHERE id = :id", id=id_).scalar_one()


def source_of_version(connection: Connection, version: str) -> str | None:
    query = "SELECT source FROM policies WHERE version = :version LIMIT 1"
    return sql(connection, query, version=version).scalar()


def find(connection: Connection, id_: int) -> Row:
    """Return a policy, with the id of the one that it `replaced`. Raises `UserError`."""
    if found := sql(connection, _FIND, id=id_).first():
        return found
    raise UserError(f"No policy has the number {id_}.")


def lock_live(connection: Connection) -> Row | None:
    """Return the live policy, which no other transaction can change until this one ends."""
    sql(connection, "LOCK TABLE policies IN EXCLUSIVE MODE")
    return sql(connection, f"SELECT * FROM policies WHERE id = ({_LIVE})").first()


def add(connection: Connection, policy: Policy, who: str) -> None:
    own = _own(policy.wording.categories)
    sql(connection, _ADD, version=policy.version, source=policy.source, who=who, categories=own)


def set_starting_categories(connection: Connection, policy: Policy) -> None:
    sql(connection, _SET_STARTING, names=_own(policy.wording.categories))


def mark_rolled_back(connection: Connection, id_: int) -> None:
    sql(connection, "UPDATE policies SET rolled_back_at = clock_timestamp() WHERE id = :id", id=id_)


def history(connection: Connection, before: int | None = None, limit: int = 50) -> Sequence[Row]:
    return sql(connection, _HISTORY, before=before, n=limit).all()


def _own(categories: Collection[str]) -> list[str]:
    return [name for name in categories if name not in CATEGORIES]
