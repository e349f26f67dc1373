"""Change a word list. `list_search` then finds the stored posts that the change reaches."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from memesift_core.errors import UserError
from memesift_core.plurals import counted
from memesift_models.text.terms import spaced
from memesift_workers.domain.messages import clean
from memesift_workers.store import changes, list_searches, word_lists
from memesift_workers.store.locks import Lock, lock

MAX_LISTS = 100
MAX_TERMS = 200_000
MAX_TERM_LENGTH = 200

_NAME = re.compile(r"\w[\w .-]{0,63}")
# Folding can lengthen a term, and an entry of a Postgres index holds about 2,700 bytes.
_MAX_FOLDED_BYTES = 2_000


class ListChange(NamedTuple):
    """How many terms a change added and removed, and how many the list has now."""

    added: int
    removed: int
    size: int


def add_to_list(
    connection: Connection, who: str, name: str, terms: Collection[str], replace: bool = False
) -> ListChange:
    """Add terms to a list, which is made if need be. With `replace`, its other terms go."""
    if not _NAME.fullmatch(name):
        raise UserError("A list's name is up to 64 letters, digits, spaces, dots and dashes.")
    given = _by_folded_form(terms)
    if word_lists.create(connection, name):
        changes.record(connection, who, "lists", f"Made the word list {name}.")
    if len(word_lists.listed(connection)) > MAX_LISTS:
        raise UserError(f"There can be at most {MAX_LISTS} word lists. Delete one first.")
    id_, stored = _open(connection, name)
    added = {folded: term for folded, term in given.items() if folded not in stored}
    removed = stored - given.keys() if replace else set()
    return _recorded(connection, who, name, _change(connection, id_, stored, added, removed))


def remove_from_list(
    connection: Connection, who: str, name: str, terms: Sequence[str]
) -> ListChange:
    """Take terms out of a list, in whichever spelling they were added."""
    id_, stored = _open(connection, name)
    removed = stored & _by_folded_form(terms).keys()
    return _recorded(connection, who, name, _change(connection, id_, stored, {}, removed))


def delete_list(connection: Connection, who: str, name: str) -> ListChange:
    found = word_lists.find(connection, name, to_change=True)
    word_lists.delete(connection, found.id)
    summary = f"Deleted the word list {name}, with {counted(found.size, 'term')}."
    changes.record(connection, who, "lists", summary)
    _start_search(connection)
    return ListChange(0, found.size, 0)


def check_size(count: int) -> None:
    """Raise `UserError` if so many terms are more than a list may hold."""
    if count > MAX_TERMS:
        raise UserError(f"A word list holds at most {MAX_TERMS:,} terms. Split it into several.")


def _by_folded_form(terms: Collection[str]) -> dict[str, str]:
    check_size(len(terms))
    found: dict[str, str] = {}
    for given in terms:
        term = " ".join(clean(given).split())
        if (
            len(term) > MAX_TERM_LENGTH
            or len((folded := spaced(term)).encode()) > _MAX_FOLDED_BYTES
        ):
            raise UserError(f"A term has at most {MAX_TERM_LENGTH} characters: {term[:40]!r}...")
        if not folded:
            raise UserError(f"The term {given!r} has nothing visible to match.")
        found.setdefault(folded, term)
    return found


def _open(connection: Connection, name: str) -> tuple[int, set[str]]:
    id_ = word_lists.find(connection, name, to_change=True).id
    return id_, set(word_lists.folded_terms(connection, id_))


def _change(
    connection: Connection, id_: int, stored: set[str], added: dict[str, str], removed: set[str]
) -> ListChange:
    check_size(size := len(stored) + len(added) - len(removed))
    if added or removed:
        word_lists.change_terms(connection, id_, added, removed)
        _start_search(connection)
    return ListChange(len(added), len(removed), size)


def _recorded(connection: Connection, who: str, name: str, change: ListChange) -> ListChange:
    if change.added or change.removed:
        counts = f"added {counted(change.added, 'term')} and took out {change.removed:,}"
        changes.record(connection, who, "lists", f"Changed the word list {name}: {counts}.")
    return change


def _start_search(connection: Connection) -> None:
    """Wait for the batches that saw the old lists, so that the search finds their posts too."""
    list_searches.add(connection)
    lock(connection, Lock.DECIDING)
