"""`memesift search`: find posts by words, author, picture or description."""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from sqlalchemy import Row

from memesift import display
from memesift.commands.sources import picture_bytes
from memesift.connect import live_config, local_pipeline, this_home
from memesift_core.errors import UserError
from memesift_local.store import opened
from memesift_workers.ingest.search_by_picture import search_by_picture
from memesift_workers.moderation.search_backlog import index_backlog
from memesift_workers.store import search_index
from memesift_workers.store.database import Database
from memesift_workers.store.posts import as_post
from memesift_workers.store.queries import search, word_search


def search_memes(
    words: str, author: str, picture: Path | None, description: str, limit: int, as_json: bool
) -> None:
    if words and not picture and os.path.isfile(words):
        words, picture = "", Path(words)
    if sum(map(bool, (words, author, picture, description))) != 1:
        raise UserError("Give one of: words, --author NAME, --picture FILE, --describe TEXT.")
    if words or author:
        hits, following = _by_words(display.plain(words), display.plain(author), limit)
    else:
        hits, following = _by_likeness(picture, display.plain(description), limit), None
    if as_json:
        for hit in hits:
            about = {"match": hit.kind, "score": hit.score, "copies": hit.size}
            print(json.dumps(as_post(hit).verdict().model_dump(mode="json") | about))
    elif hits:
        rows = [(h.kind, h.id, _state(h), h.found_group or "", h.size or "", h.words) for h in hits]
        display.show_table(("match", "id", "action", "group", "posts", "words"), rows)
    else:
        print("Nothing was found.")
    if following is not None:
        print("There are more. Raise --limit to see them.", file=sys.stderr)


def _state(hit: Row) -> str:
    """Give one post's action. A hit that stands for several posts has no one action."""
    if hit.size <= 1:
        return hit.action
    return "" if hit.flagged is None else f"{hit.flagged:,} flagged"


def _by_words(words: str, author: str, limit: int) -> word_search.Page:
    with opened(this_home()) as database:
        _finish_indexing(database)
        with database.begin() as connection:
            if author:
                return word_search.by_author(connection, author, limit)
            return word_search.by_words(connection, words, limit, scanned=True)


def _finish_indexing(database: Database) -> None:
    """Index what an upgrade has left, because a home that only scans has no worker to do it."""
    with database.begin() as connection:
        if waiting := search_index.backlog(connection):
            print(f"Indexing about {waiting:,} posts from before the upgrade.", file=sys.stderr)
    while waiting:
        with database.begin() as connection:
            waiting = index_backlog(connection)


def _by_likeness(picture: Path | None, description: str, limit: int) -> Sequence[Row]:
    home = this_home()
    if picture:
        data = picture_bytes(str(picture))
        with local_pipeline(home, 1) as pipeline:
            return search_by_picture(pipeline, data, limit, scanned=True)
    from memesift_models.serving.describe import description_vector

    with opened(home) as database:
        manifest = live_config(database, home.settings).bundles()[0].manifest
        encoders = manifest.encoders
        vector = description_vector(encoders.picture, description, encoders.picture_pin)
        with database.begin() as connection:
            return search.by_description(connection, vector, manifest, limit, scanned=True)
