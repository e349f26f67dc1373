"""Change a bank, and list the stored posts that the change reaches for reevaluation."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from sqlalchemy import Connection

from memesift_core.errors import UserError
from memesift_models.media.hamming import HammingIndex
from memesift_workers.domain.posts import BankAction
from memesift_workers.store import analyses, banks, pending, seals
from memesift_workers.store.locks import Lock, lock

_NAME = re.compile(r"[\w][\w .-]{0,63}")
_AT_ONCE = 20_000


def add_to_bank(
    connection: Connection,
    name: str,
    notes: Mapping[bytes, str | None],
    action: BankAction | None = None,
    sealed: bool | None = None,
) -> int:
    """Add hashes to a bank, which is made or changed as asked. Return how many were new."""
    if not _NAME.fullmatch(name):
        raise UserError("A bank's name is up to 64 letters, digits, spaces, dots and dashes.")
    before, bank = banks.upsert(connection, name, action, sealed)
    changed = added = banks.add_hashes(connection, bank, notes)
    if before and (before.action, before.sealed) != (bank.action, bank.sealed):
        changed = [bits for bits, _ in banks.entries(connection, name)]
    matching = _matching_analyses(connection, changed)
    pending.add_posts_of(connection, matching)
    if bank.sealed:
        seals.add(connection, [(group, name) for group in analyses.groups_of(connection, matching)])
    elif before and before.sealed:
        lock(connection, Lock.DECIDING)
        seals.delete(connection, name)
    return len(added)


def remove_from_bank(
    connection: Connection, name: str, hashes: Sequence[bytes] | None = None
) -> int:
    """Take out these hashes, or with None delete the whole bank. Return how many were taken out."""
    deleted = banks.delete(connection, banks.id_of(connection, name), hashes)
    matching = _matching_analyses(connection, deleted)
    pending.add_posts_of(connection, matching)
    lock(connection, Lock.DECIDING)
    if hashes is None:
        seals.delete(connection, name)
    else:  # a group in which another of the bank's hashes matches is sealed again by its posts
        unsealed = seals.delete(connection, name, analyses.groups_of(connection, matching))
        pending.add_groups(connection, unsealed)
    return len(deleted)


def _matching_analyses(connection: Connection, hashes: Sequence[bytes]) -> list[int]:
    """Find the stored pictures that match these hashes, and leave `Lock.DECIDING` held.

    The long search leaves the stream running. Only what came meanwhile is searched under the lock.
    """
    if not hashes:
        return []
    index = HammingIndex(hashes)
    earlier, last = _search(connection, index, 0)
    lock(connection, Lock.DECIDING)
    return earlier + _search(connection, index, last)[0]


def _search(connection: Connection, index: HammingIndex, last: int) -> tuple[list[int], int]:
    """Return the analyses after `last` that match, and the last one that was searched."""
    matched: list[int] = []
    while (page := analyses.hashes_after(connection, last, _AT_ONCE)).last:
        if page.hashes:
            matched += np.frombuffer(page.ids, ">i8")[index.reached(bytes(page.hashes))].tolist()
        last = page.last
    return matched, last
