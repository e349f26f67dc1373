"""The keys of the forms that must not take effect twice, such as one that creates a token."""

from sqlalchemy import Connection

from memesift_core.errors import UserError
from memesift_workers.store.database import sql


def use_up(connection: Connection, key: str) -> None:
    """Note a form's key in the transaction of its change. Raises `UserError` if it is known."""
    statement = "INSERT INTO sent_forms VALUES (:key) ON CONFLICT DO NOTHING"
    if not sql(connection, statement, key=key).rowcount:
        raise UserError("This form has been sent already. Reload the page to see what it did.")


def expire(connection: Connection) -> None:
    sql(connection, "DELETE FROM sent_forms WHERE sent_at < now() - interval '1 day'")
