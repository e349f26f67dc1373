"""Take a deleted or pruned post's content out of the tables around it. Its counts stay."""

from collections.abc import Collection

from sqlalchemy import Connection

from memesift_workers.store import dead_letters, history, reports


def clear_content(connection: Connection, keys: Collection[bytes]) -> None:
    if keys:
        reports.void(connection, keys)
        history.clear_words(connection, keys)
        dead_letters.delete_of(connection, keys)
