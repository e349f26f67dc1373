"""Banks: named lists of PDQ hashes, each with its action."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

import numpy as np
from sqlalchemy import Connection, Row

from memesift_core.errors import UserError
from memesift_models.media.hamming import HammingIndex
from memesift_workers.domain.posts import BankAction, BankMatch
from memesift_workers.store import previews
from memesift_workers.store.database import Lock, lock, sql

_NAME = re.compile(r"[\w][\w .-]{0,63}")
_AT_ONCE = 20_000
_STORED_HASHES = """
    SELECT max(id) AS last, string_agg(hash, '') AS hashes,
        string_agg(int8send(id), '') FILTER (WHERE hash IS NOT NULL) AS ids
    FROM (SELECT id, hashes FROM analyses WHERE id > :id ORDER BY id LIMIT :n) AS some_
    LEFT JOIN unnest(hashes) AS hash ON true"""


class BankMatcher:
    """Every bank's hashes, in memory. A bank is read again only when it has changed."""

    def __init__(self) -> None:
        self._banks: dict[Row, tuple[HammingIndex, list[datetime]]] = {}

    def refresh(self, connection: Connection) -> "BankMatcher":
        """Gives the banks as this transaction sees them, whatever other threads do next."""
        known, current = self._banks, BankMatcher()
        self._banks = current._banks = {
            bank: known.get(bank) or _load(connection, bank.id)
            for bank in sql(connection, "SELECT * FROM banks ORDER BY name").all()
        }
        return current

    def match(self, hashes: Sequence[bytes]) -> tuple[BankMatch, ...]:
        """`hashes` are one picture's frames'."""
        matches = []
        for bank, (index, times) in self._banks.items():
            if found := [times[at] for bits in hashes for at in index.within(bytes(bits))[0]]:
                about = {"bank": bank.name, "action": bank.action, "sealed": bank.sealed}
                matches.append(BankMatch(**about, added_at=max(found)))
        return tuple(matches)


def listed(connection: Connection) -> Sequence[Row]:
    return sql(
        connection, "SELECT name, action, sealed, size, changed_at FROM banks ORDER BY 1"
    ).all()


def entries(connection: Connection, name: str) -> Iterator[tuple[bytes, str | None]]:
    statement = "SELECT hash, note FROM bank_hashes WHERE bank = :id ORDER BY hash"
    return (
        (bytes(bits), note)
        for bits, note in sql(connection, statement, id=number_of(connection, name))
    )


def add(
    connection: Connection,
    name: str,
    notes: Mapping[bytes, str | None],
    action: BankAction | None = None,
    sealed: bool | None = None,
) -> int:
    """Make the bank if need be, and put what it now matches in doubt. Gives the count added."""
    if not _NAME.fullmatch(name):
        raise UserError("A bank's name is up to 64 letters, digits, spaces, dots and dashes.")
    before = sql(connection, "SELECT * FROM banks WHERE name = :name FOR UPDATE", name=name).first()
    bank = sql(
        connection,
        """INSERT INTO banks (name, action, sealed)
        VALUES (:name, coalesce(:action, 'review'), coalesce(:sealed, false))
        ON CONFLICT (name) DO UPDATE SET action = coalesce(:action, banks.action),
            sealed = coalesce(:sealed, banks.sealed), changed_at = clock_timestamp()
        RETURNING *""",
        name=name,
        action=action,
        sealed=sealed,
    ).one()
    added: list[bytes] = []
    ordered = sorted(notes)
    for start in range(0, len(ordered), _AT_ONCE):
        some = ordered[start : start + _AT_ONCE]
        added += sql(
            connection,
            """INSERT INTO bank_hashes
            SELECT :bank, substring(:packed FROM 32 * CAST(n AS int) - 31 FOR 32), :at, note
            FROM unnest(CAST(:notes AS text[])) WITH ORDINALITY AS given (note, n)
            ON CONFLICT DO NOTHING RETURNING hash""",
            bank=bank.id,
            at=bank.changed_at,
            packed=b"".join(some),
            notes=[notes[bits] for bits in some],
        ).scalars()
    sql(connection, "UPDATE banks SET size = size + :n WHERE id = :id", n=len(added), id=bank.id)
    if before and (before.action, before.sealed) != (bank.action, bank.sealed):
        _doubt_matches(connection, [bits for bits, _ in entries(connection, name)], bank.sealed)
    else:
        _doubt_matches(connection, added, bank.sealed)
    return len(added)


def remove(connection: Connection, name: str, hashes: Sequence[bytes] | None = None) -> int:
    """Those hashes, or the whole bank. What they matched is judged again. Gives their count."""
    bank, chosen = number_of(connection, name), None if hashes is None else list(hashes)
    statement = """DELETE FROM bank_hashes
        WHERE bank = :id AND (:all OR hash = ANY(CAST(:hashes AS bytea[]))) RETURNING hash"""
    gone = sql(connection, statement, id=bank, all=hashes is None, hashes=chosen).scalars().all()
    if hashes is None:
        sql(connection, "DELETE FROM banks WHERE id = :id", id=bank)
    else:
        change = "UPDATE banks SET size = size - :n, changed_at = clock_timestamp() WHERE id = :id"
        sql(connection, change, n=len(gone), id=bank)
    _doubt_matches(connection, gone, False)
    return len(gone)


def number_of(connection: Connection, name: str) -> int:
    if found := sql(connection, "SELECT id FROM banks WHERE name = :name", name=name).scalar():
        return found
    raise UserError(f"There is no bank {name}.")


def _load(connection: Connection, bank: int) -> tuple[HammingIndex, list[datetime]]:
    """Hashes that were added together come as one value, which is far quicker than a row each."""
    statement = "SELECT added_at, string_agg(hash, '') FROM bank_hashes WHERE bank = :id GROUP BY 1"
    lots = sql(connection, statement, id=bank).all()
    times = [time for time, packed in lots for _ in range(len(packed) // 32)]
    return HammingIndex([packed for _, packed in lots]), times


def _doubt_matches(connection: Connection, hashes: Sequence[bytes], sealed: bool) -> None:
    """The long search leaves the stream running.

    Only what came meanwhile is done under the lock.
    """
    if not hashes:
        return
    index = HammingIndex(hashes)
    earlier, last = _search(connection, index, 0)
    lock(connection, Lock.DECIDING)
    ids = earlier + _search(connection, index, last)[0]
    sql(
        connection,
        """INSERT INTO stale (item_key)
        SELECT key FROM items WHERE analysis_id = ANY(:ids) AND origin = 'stream'""",
        ids=ids,
    )
    if sealed:
        files = "SELECT image_sha256 FROM analyses WHERE id = ANY(:ids)"
        previews.drop(connection, sql(connection, files, ids=ids).scalars().all())


def _search(connection: Connection, index: HammingIndex, last: int) -> tuple[list[int], int]:
    """The analyses after `last` that match, and the last one looked at."""
    matched: list[int] = []
    while (lot := sql(connection, _STORED_HASHES, id=last, n=_AT_ONCE).one()).last:
        if lot.hashes:
            matched += np.frombuffer(lot.ids, ">i8")[index.reached(bytes(lot.hashes))].tolist()
        last = lot.last
    return matched, last
