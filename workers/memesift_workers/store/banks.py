"""Banks: named lists of PDQ hashes, each with its action."""

from collections.abc import Iterator, Mapping, Sequence

from sqlalchemy import Connection, Row

from memesift_core.errors import UserError
from memesift_workers.domain.posts import BankSettings
from memesift_workers.store.database import sql

_AT_ONCE = 20_000
_UPSERT = """
    INSERT INTO banks (name, action, sealed, category) VALUES (:name, :action, :sealed, :category)
    ON CONFLICT (name) DO UPDATE SET action = :action, sealed = :sealed, category = :category,
        changed_at = clock_timestamp()
    RETURNING *"""
_PAGE = """
    SELECT hash, note, added_at FROM bank_hashes WHERE bank = :id AND hash >= :start
    ORDER BY hash LIMIT :n"""
_ADD_HASHES = """
    INSERT INTO bank_hashes
    SELECT :bank, substring(:packed FROM 32 * CAST(n AS int) - 31 FOR 32), :at, note
    FROM unnest(CAST(:notes AS text[])) WITH ORDINALITY AS given (note, n)
    ON CONFLICT DO NOTHING RETURNING hash"""
_DELETE_HASHES = """
    DELETE FROM bank_hashes WHERE bank = :id AND (:all OR hash = ANY(CAST(:hashes AS bytea[])))
    RETURNING hash"""


def listed(connection: Connection) -> Sequence[Row]:
    return sql(connection, "SELECT * FROM banks ORDER BY name").all()


def named(connection: Connection, name: str, to_change: bool = False) -> Row | None:
    """Return a bank's row, locked if it is `to_change`, or None."""
    query = f"SELECT * FROM banks WHERE name = :name {'FOR UPDATE' * to_change}"
    return sql(connection, query, name=name).first()


def id_of(connection: Connection, name: str) -> int:
    """Return a bank's id. Raises `UserError` if there is no such bank."""
    if found := named(connection, name):
        return found.id
    raise UserError(f"There is no bank {name}.")


def page(connection: Connection, bank: int, start: bytes, limit: int) -> Sequence[Row]:
    """Return a bank's hashes in order, from `start` on."""
    return sql(connection, _PAGE, id=bank, start=start, n=limit).all()


def held(connection: Connection, bank: int, hashes: Sequence[bytes]) -> list[bytes]:
    """Return those of these hashes that are in the bank."""
    query = "SELECT hash FROM bank_hashes WHERE bank = :id AND hash = ANY(CAST(:hashes AS bytea[]))"
    return list(map(bytes, sql(connection, query, id=bank, hashes=list(hashes)).scalars()))


def entries(connection: Connection, name: str) -> Iterator[tuple[bytes, str | None]]:
    """Return each of a bank's hashes with its note."""
    query = "SELECT hash, note FROM bank_hashes WHERE bank = :id ORDER BY hash"
    return (
        (bytes(bits), note) for bits, note in sql(connection, query, id=id_of(connection, name))
    )


def packed_hashes(connection: Connection, bank: int) -> Sequence[Row]:
    """Return each import's time and its hashes end to end, which is far quicker than a row each."""
    query = "SELECT added_at, string_agg(hash, '') FROM bank_hashes WHERE bank = :id GROUP BY 1"
    return sql(connection, query, id=bank).all()


def upsert(connection: Connection, name: str, settings: BankSettings) -> Row:
    return sql(connection, _UPSERT, name=name, **settings._asdict()).one()


def add_hashes(connection: Connection, bank: Row, notes: Mapping[bytes, str | None]) -> list[bytes]:
    """Insert hashes with their notes, and return those that were new to the bank."""
    added: list[bytes] = []
    ordered = sorted(notes)
    for start in range(0, len(ordered), _AT_ONCE):
        some = ordered[start : start + _AT_ONCE]
        values = {"packed": b"".join(some), "notes": [notes[bits] for bits in some]}
        added += sql(connection, _ADD_HASHES, bank=bank.id, at=bank.changed_at, **values).scalars()
    sql(connection, "UPDATE banks SET size = size + :n WHERE id = :id", n=len(added), id=bank.id)
    return added


def delete(connection: Connection, bank: int, hashes: Sequence[bytes] | None) -> Sequence[bytes]:
    """Delete these hashes, or with None the whole bank. Return the hashes that were deleted."""
    values = {"id": bank, "all": hashes is None, "hashes": list(hashes or ())}
    deleted = sql(connection, _DELETE_HASHES, **values).scalars().all()
    if hashes is None:
        sql(connection, "DELETE FROM banks WHERE id = :id", id=bank)
    else:
        change = "UPDATE banks SET size = size - :n, changed_at = clock_timestamp() WHERE id = :id"
        sql(connection, change, n=len(deleted), id=bank)
    return deleted
