"""Erase posts for good, by id, post id or author, for `memesift erase`."""

from memesift.connect import this_home
from memesift_core.errors import UserError
from memesift_local.store import opened
from memesift_workers.domain.messages import clean
from memesift_workers.retention.erase import erase


def erase_posts(ids: list[str], posts: list[str], authors: list[str]) -> None:
    if not (ids or posts or authors):
        raise UserError("Name what to erase: ids, --post or --author.")
    with opened(this_home()) as database:
        count = erase(database, *map(clean, (ids, posts, authors)))
    if not count:
        raise UserError("Nothing was stored under that name. Ids and authors are case-sensitive.")
    print(f"Erased {count:,}. Kafka keeps its copies until its retention ends.")
