"""Index the posts that were stored before there was a search index, newest first."""

from sqlalchemy import Connection

from memesift_workers.store import posts, search_index
from memesift_workers.store.search_index import Listed

AT_ONCE = 200


def index_backlog(connection: Connection) -> int:
    """Index one page of posts. Return their count, which is 0 once none is left to take."""
    if not search_index.backlog(connection):
        return 0
    taken = search_index.take_backlog(connection, AT_ONCE)
    stored = posts.lock_and_load(connection, [key for key, _, _ in taken])
    listed = {key: Listed(stored.get(key), scanned, place) for key, place, scanned in taken}
    search_index.replace(connection, listed)
    return len(taken)
