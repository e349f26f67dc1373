"""Search the stream's posts by what someone has typed, for the page and the API."""

from typing import Annotated, Literal

from fastapi import Query

from memesift_console.services import Services
from memesift_workers.moderation.search_backlog import index_backlog
from memesift_workers.store.queries import word_search
from memesift_workers.store.queries.word_search import Page

Before = Annotated[int | None, Query(gt=-(2**63), lt=2**63, description="Where a page starts.")]

LONGEST_SEARCH = 500


def search_stream(
    services: Services,
    by: Literal["words", "author", "description"],
    typed: str,
    limit: int,
    before: int | None,
) -> Page:
    typed = typed[:LONGEST_SEARCH]
    if by == "description":
        return Page(services.search_by_description(typed, limit))
    # After an upgrade, this makes the newest posts searchable even before a worker has started.
    with services.database.begin() as connection:
        index_backlog(connection)
    with services.database.begin() as connection:
        if by == "author":
            return word_search.by_author(connection, typed, limit, before)
        return word_search.by_words(connection, typed, limit, scanned=False, before=before)
