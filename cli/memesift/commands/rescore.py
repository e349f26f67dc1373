"""Apply the live bundle and policy to stored memes, for `memesift rescore`."""

from memesift.connect import live_config, this_home
from memesift.options import time_range
from memesift_local.store import opened
from memesift_workers.moderation.rescore import rescore
from memesift_workers.moderation.rulebook import Rulebook


def rescore_range(since: str, until: str) -> None:
    home, times = this_home(), time_range(since, until)
    seen = changed = kept = 0
    with opened(home) as database:
        bundle = live_config(database, home.settings).bundle
        for step in rescore(database, Rulebook.open(home.settings), bundle, *times):
            seen, changed, kept = seen + step.seen, changed + step.changed, kept + step.kept_scores
    print(f"Judged {seen:,} memes again. {changed:,} changed, and have a new revision.")
    if kept:
        print(
            f"{kept:,} kept their scores, as another network made their vectors. Send them again."
        )
