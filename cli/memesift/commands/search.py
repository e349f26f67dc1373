"""`memesift search`: find memes by words, picture or description."""

import json
from collections.abc import Sequence
from pathlib import Path

from sqlalchemy import Row

from memesift import display
from memesift.commands.sources import picture_bytes
from memesift.connect import live_config, local_pipeline, this_home
from memesift_core.errors import UserError
from memesift_local.store import opened
from memesift_workers.ingest.search_by_picture import search_by_picture
from memesift_workers.store.posts import as_post
from memesift_workers.store.queries import search


def search_memes(
    words: str, picture: Path | None, description: str, limit: int, as_json: bool
) -> None:
    if words and not picture and Path(words[:255]).is_file():
        words, picture = "", Path(words)
    if sum(map(bool, (words, picture, description))) != 1:
        raise UserError("Give one of: words, --picture FILE, --describe TEXT.")
    hits = _find(display.plain(words), picture, display.plain(description), limit)
    if as_json:
        for hit in hits:
            about = {"match": hit.kind, "score": hit.score, "copies": hit.size}
            print(json.dumps(as_post(hit).verdict().model_dump(mode="json") | about))
    elif hits:
        rows = [(h.kind, h.id, h.action, h.found_group, h.size or "", h.words) for h in hits]
        display.show_table(("match", "id", "action", "group", "posts", "caption"), rows)
    else:
        print("Nothing was found.")


def _find(words: str, picture: Path | None, description: str, limit: int) -> Sequence[Row]:
    home = this_home()
    if picture:
        data = picture_bytes(str(picture))
        with local_pipeline(home, 1) as pipeline:
            return search_by_picture(pipeline, data, limit, scanned=True)
    with opened(home) as database:
        if description:
            from memesift_models.serving.describe import description_vector

            manifest = live_config(database, home.settings).bundles()[0].manifest
            encoders = manifest.encoders
            vector = description_vector(encoders.picture, description, encoders.picture_pin)
        with database.begin() as connection:
            if description:
                return search.by_description(connection, vector, manifest, limit, scanned=True)
            return search.by_words(connection, words, limit, scanned=True)
