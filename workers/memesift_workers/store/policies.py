"""The versions of the policy that have been applied. The newest that stands is live."""

from collections.abc import Sequence

from sqlalchemy import Connection, Row

from memesift_core.errors import UserError
from memesift_workers.domain.policy.files import parse_policy
from memesift_workers.domain.policy.policy import Policy
from memesift_workers.store.database import sql

_LIVE = "SELECT max(id) FROM policies WHERE rolled_back_at IS NULL"


class LivePolicy:
    """`starting` holds until one is applied, and again once all are rolled back."""

    def __init__(self, starting: Policy) -> None:
        self._starting = starting
        self._held: tuple[int | None, Policy] = (None, starting)

    def refresh(self, connection: Connection) -> Policy:
        held, live = self._held, sql(connection, _LIVE).scalar()
        if live is None:
            return self._starting
        if live != held[0]:
            row = sql(connection, "SELECT source FROM policies WHERE id = :id", id=live).one()
            held = self._held = (live, parse_policy(row.source, "The applied policy"))
        return held[1]


def apply(connection: Connection, policy: Policy, who: str) -> None:
    sql(
        connection,
        f"""INSERT INTO policies (version, source, applied_by) SELECT :version, :source, :who
        WHERE :source IS DISTINCT FROM (SELECT source FROM policies WHERE id = ({_LIVE}))""",
        version=policy.version,
        source=policy.source,
        who=who,
    )


def roll_back(connection: Connection) -> None:
    statement = f"UPDATE policies SET rolled_back_at = clock_timestamp() WHERE id = ({_LIVE})"
    if not sql(connection, statement).rowcount:
        raise UserError("No applied policy is live, so there is nothing to roll back.")


def history(connection: Connection) -> Sequence[Row]:
    columns = "version, applied_by, applied_at, rolled_back_at"
    return sql(connection, f"SELECT {columns} FROM policies ORDER BY id DESC LIMIT 50").all()
