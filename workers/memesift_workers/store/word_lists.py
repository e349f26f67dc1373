"""Word lists: named sets of terms. A term is kept as it was written, under its folded form."""

from collections.abc import Collection, Mapping, Sequence

from pydantic_core import to_json
from sqlalchemy import Connection, Row

from memesift_core.errors import UserError
from memesift_workers.store.database import sql

_CREATE = "INSERT INTO word_lists (name) VALUES (:name) ON CONFLICT DO NOTHING"
_ADD_TERMS = """
    INSERT INTO list_terms SELECT :id, key, value FROM json_each_text(:terms)
    ON CONFLICT DO NOTHING"""
_DELETE_TERMS = "DELETE FROM list_terms WHERE list = :id AND folded = ANY(CAST(:folded AS text[]))"
_RESIZE = "UPDATE word_lists SET size = size + :by, changed_at = clock_timestamp() WHERE id = :id"


def listed(connection: Connection) -> Sequence[Row]:
    return sql(connection, "SELECT * FROM word_lists ORDER BY name").all()


def names(connection: Connection) -> list[str]:
    return [each.name for each in listed(connection)]


def create(connection: Connection, name: str) -> bool:
    """Make an empty list, unless there is one of this name. Tell whether it was made."""
    return sql(connection, _CREATE, name=name).rowcount > 0


def find(connection: Connection, name: str, to_change: bool = False) -> Row:
    """Return a list's row, locked if it is `to_change`. Raises `UserError` if there is none."""
    query = f"SELECT * FROM word_lists WHERE name = :name {'FOR UPDATE' * to_change}"
    if found := sql(connection, query, name=name).first():
        return found
    raise UserError(f"There is no word list {name}.")


def terms(connection: Connection, id_: int) -> Sequence[str]:
    """Return a list's terms as they were written."""
    query = "SELECT term FROM list_terms WHERE list = :id ORDER BY folded"
    return sql(connection, query, id=id_).scalars().all()


def page(connection: Connection, id_: int, start: str, limit: int) -> Sequence[Row]:
    """Return a list's terms in the order of their folded forms, from `start` on."""
    query = """SELECT term, folded FROM list_terms WHERE list = :id AND folded >= :start
        ORDER BY folded LIMIT :n"""
    return sql(connection, query, id=id_, start=start, n=limit).all()


def folded_terms(connection: Connection, id_: int) -> list[str]:
    """Return a list's folded terms. They travel as one value, which is far quicker than rows."""
    query = "SELECT string_agg(folded, chr(10)) FROM list_terms WHERE list = :id"
    packed = sql(connection, query, id=id_).scalar()
    return packed.split("\n") if packed else []


def change_terms(
    connection: Connection, id_: int, added: Mapping[str, str], removed: Collection[str]
) -> None:
    """Insert new terms, which are keyed by their folded forms, and delete stored ones."""
    by = sql(connection, _ADD_TERMS, id=id_, terms=to_json(added).decode()).rowcount
    by -= sql(connection, _DELETE_TERMS, id=id_, folded=list(removed)).rowcount
    sql(connection, _RESIZE, id=id_, by=by)


def delete(connection: Connection, id_: int) -> None:
    sql(connection, "DELETE FROM word_lists WHERE id = :id", id=id_)
