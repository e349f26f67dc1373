"""The `list_searches` table: passes over the stored posts, after changes to word lists."""

from sqlalchemy import Connection, Row

from memesift_workers.store.database import sql


def add(connection: Connection) -> None:
    sql(connection, "INSERT INTO list_searches DEFAULT VALUES")


def is_running(connection: Connection) -> bool:
    return sql(connection, "SELECT EXISTS (SELECT FROM list_searches)").scalar_one()


def take(connection: Connection) -> Row | None:
    """Lock the oldest search. One that is just starting stands for all that have yet to start."""
    query = "SELECT id, after FROM list_searches ORDER BY id LIMIT 1 FOR UPDATE"
    search = sql(connection, query).first()
    if search and not search.after:
        sql(connection, "DELETE FROM list_searches WHERE id > :id AND after = ''", id=search.id)
    return search


def advance(connection: Connection, id_: int, after: bytes | None) -> None:
    """Record the key of the last post that was searched, or with None end the search."""
    if after is None:
        sql(connection, "DELETE FROM list_searches WHERE id = :id", id=id_)
    else:
        sql(connection, "UPDATE list_searches SET after = :key WHERE id = :id", id=id_, key=after)
