"""Change a bank, and list the stored posts that the change reaches for reevaluation."""

import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from sqlalchemy import Connection, Row

from memesift_core.errors import UserError
from memesift_core.plurals import counted
from memesift_models.media.hamming import HammingIndex
from memesift_workers.domain.posts import BankAction, BankSettings
from memesift_workers.store import analyses, banks, changes, pending, posts, seals
from memesift_workers.store.locks import Lock, lock

_NAME = re.compile(r"[\w][\w .-]{0,63}")
_AT_ONCE = 20_000


def settings_of(
    bank: Row | None,
    action: BankAction | None = None,
    sealed: bool | None = None,
    category: str | None = None,
) -> BankSettings:
    """Return a bank's settings, or a new one's, with those given. The category "" means none."""
    old = BankSettings(bank.action, bank.sealed, bank.category) if bank else BankSettings()
    return BankSettings(
        action or old.action,
        old.sealed if sealed is None else sealed,
        old.category if category is None else category or None,
    )


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise UserError("A bank's name is up to 64 letters, digits, spaces, dots and dashes.")


def add_to_bank(
    connection: Connection,
    who: str,
    name: str,
    notes: Mapping[bytes, str | None],
    action: BankAction | None = None,
    sealed: bool | None = None,
    category: str | None = None,
) -> int:
    """Add hashes to a bank, which is made or changed as asked. Return how many were new."""
    check_name(name)
    before = banks.named(connection, name, to_change=True)
    settings = settings_of(before, action, sealed, category)
    bank = banks.upsert(connection, name, settings)
    changed = added = banks.add_hashes(connection, bank, notes)
    if not before or settings != settings_of(before):
        summary = f"{'Set' if before else 'Made'} the bank {name}: {_in_words(settings)}."
        changes.record(connection, who, "banks", summary)
        changed = all_hashes(connection, name) if before else added
    if added:
        summary = f"Added {counted(len(added), 'hash')} to the bank {name}."
        changes.record(connection, who, "banks", summary)
    matching = _matching_analyses(connection, changed)
    pending.add_posts_of(connection, matching)
    if bank.sealed:
        seals.add(connection, [(group, name) for group in analyses.groups_of(connection, matching)])
    elif before and before.sealed:
        lock(connection, Lock.DECIDING)
        seals.delete(connection, name)
    return len(added)


def remove_from_bank(
    connection: Connection, who: str, name: str, hashes: Sequence[bytes] | None = None
) -> int:
    """Take out these hashes, or with None delete the whole bank. Return how many were taken out."""
    deleted = banks.delete(connection, banks.id_of(connection, name), hashes)
    count = counted(len(deleted), "hash")
    if hashes is None:
        changes.record(connection, who, "banks", f"Deleted the bank {name}, with {count}.")
    elif deleted:
        changes.record(connection, who, "banks", f"Took {count} out of the bank {name}.")
    matching = _matching_analyses(connection, deleted)
    pending.add_posts_of(connection, matching)
    lock(connection, Lock.DECIDING)
    if hashes is None:
        seals.delete(connection, name)
    else:  # a group in which another of the bank's hashes matches is sealed again by its posts
        unsealed = seals.delete(connection, name, analyses.groups_of(connection, matching))
        pending.add_groups(connection, unsealed)
    return len(deleted)


def all_hashes(connection: Connection, name: str) -> list[bytes]:
    return [bits for bits, _ in banks.entries(connection, name)]


def count_matches(connection: Connection, hashes: Collection[bytes]) -> int:
    """Count the stored posts that match these hashes. It reads every stored picture's hashes."""
    if not hashes:
        return 0
    return posts.count_showing(connection, _search(connection, HammingIndex(list(hashes)), 0)[0])


def _in_words(settings: BankSettings) -> str:
    category = f"category {settings.category}" if settings.category else "no category"
    return f"action {settings.action}, {'sealed' if settings.sealed else 'not sealed'}, {category}"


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
