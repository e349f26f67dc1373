"""After a restore, no revision and no position of the feed is used again."""

from contextlib import closing

import pytest

from memesift_core.settings import Settings
from memesift_local import backups
from memesift_local.home import Home
from memesift_workers.store import feed, restores
from memesift_workers.store.database import Database
from tests.site import Site


@pytest.fixture
def restored(create_database, migrated, tmp_path):
    """A site that has lost an edit and a post, with the position that a platform had reached."""
    urls = create_database(migrated), create_database()
    old, new = (Home(Settings(home=tmp_path, database_url=url)) for url in urls)
    with closing(Database(urls[0])) as first, closing(Database(urls[1])) as second:
        site = Site(first)
        site.post("kept")
        site.published()
        backups.back_up(old, tmp_path / "backup")
        site.post("kept", text="lost")
        site.post("lost")
        site.published()
        backups.restore(new, tmp_path / "backup")
        yield Site(second), site.call(feed.after, 0, 9)[-1][0]


def test_new_revisions_are_higher_than_the_lost_ones(restored):
    site, _ = restored
    assert site.verdict("kept")["revision"] == 1
    site.remove("kept")
    assert site.verdict("kept")["revision"] > 2 and site.post("lost")["revision"] > 1


def test_a_lost_position_is_told_where_to_resume_and_never_returns(restored):
    site, lost = restored
    assert site.call(restores.position_to_resume, lost) == 1
    site.post("new")
    site.published()
    [(position, _)] = site.call(feed.after, 1, 9)
    assert position > lost
    assert [site.call(restores.position_to_resume, each) for each in (0, 1, position)] == [None] * 3


def test_a_position_beyond_the_end_resumes_from_the_start(site):
    assert site.call(restores.position_to_resume, 5) == 0
