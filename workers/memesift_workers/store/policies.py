"""The policies that have been applied. The newest that is not rolled back is live."""

from collections.abc import Sequence

from sqlalchemy import Connection, Row

from memesift_core.errors import UserError
from memesift_workers.domain.policy.policy import Policy
from memesift_workers.store.database import sql

_LIVE = "SELECT max(id) FROM policies WHERE rolled_back_at IS NULL"
_APPLY = f"""
    INSERT INTO policies (version, source, applied_by) SELECT :version, :source, :who
    WHERE :source IS DISTINCT FROM (SELECT source FROM policies WHERE id = ({_LIVE}))"""


def live_id(connection: Connection) -> int | None:
    return sql(connection, _LIVE).scalar()


def source(connection: Connection, id_: int) -> str:
    return sql(connection, "SELECT source FROM policies WHERE id = :id", id=id_).scalar_one()


def source_of_version(connection: Connection, version: str) -> str | None:
    query = "SELECT source FROM policies WHERE version = :version LIMIT 1"
    return sql(connection, query, version=version).scalar()


def apply(connection: Connection, policy: Policy, who: str) -> None:
    sql(connection, _APPLY, version=policy.version, source=policy.source, who=who)


def roll_back(connection: Connection) -> None:
    statement = f"UPDATE policies SET rolled_back_at = clock_timestamp() WHERE id = ({_LIVE})"
    if not sql(connection, statement).rowcount:
        raise UserError("No applied policy is live, so there is nothing to roll back.")


def history(connection: Connection) -> Sequence[Row]:
    columns = "version, applied_by, applied_at, rolled_back_at"
    return sql(connection, f"SELECT {columns} FROM policies ORDER BY id DESC LIMIT 50").all()
