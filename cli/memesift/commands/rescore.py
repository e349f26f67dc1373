"""Apply the live bundle and policy to stored memes, for `memesift rescore`."""

from memesift.connect import live_config, this_home, who
from memesift.options import time_range
from memesift_core.errors import UserError
from memesift_local.store import opened
from memesift_workers.moderation.rescore import rescore
from memesift_workers.moderation.rulebook import Rulebook


def rescore_range(since: str, until: str) -> None:
    home, times = this_home(), time_range(since, until)
    with opened(home) as database:
        bundle = live_config(database, home.settings).bundle
        job = rescore(database, Rulebook.open(home.settings), bundle, who(), *times)
    print(f"Judged {job.seen:,} memes again. {job.changed:,} changed, and have a new revision.")
    if job.interruption:
        raise UserError(f"The rescore ended early. {job.interruption}.")
    if kept := job.kept_scores:
        print(
            f"{kept:,} kept their scores, as another network made their vectors. Send them again."
        )
