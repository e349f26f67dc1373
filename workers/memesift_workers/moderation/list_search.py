"""After a change to a word list, find the stored posts whose matches are out of date.

The search goes a page at a time and locks no post, so the stream keeps running. Its position is
stored, so any worker can carry it on.
"""

from sqlalchemy import Connection

from memesift_workers.moderation.reevaluate import drain_pending
from memesift_workers.moderation.rulebook import Rulebook
from memesift_workers.store import list_searches, pending, posts
from memesift_workers.store.database import Database

PAGE = 500


def search_page(connection: Connection, rulebook: Rulebook, size: int = PAGE) -> bool:
    """List the next page's outdated posts as pending. Return False if no search was under way."""
    if not (search := list_searches.take(connection)):
        return False
    lists = rulebook.lists.refresh(connection)
    rows = posts.readable_after(connection, bytes(search.after), size)
    outdated = [
        row.key
        for row in rows
        if any(lists.match(facts) != facts.context.lists for facts in posts.facts_of(row))
    ]
    pending.add_keys(connection, outdated)
    list_searches.advance(connection, search.id, rows[-1].key if len(rows) == size else None)
    return True


def finish_searches(database: Database, rulebook: Rulebook) -> None:
    """Search to the end, and reevaluate the posts that were found."""
    is_searching = True
    while is_searching:
        with database.begin() as connection:
            is_searching = search_page(connection, rulebook)
        drain_pending(database, rulebook)
