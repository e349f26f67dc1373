from contextlib import closing

import psutil
import pytest

from memesift_workers import readers
from memesift_workers.settings import Settings
from tests.pictures import encode, meme, note


@pytest.fixture
def pool():
    with closing(readers.Readers(Settings(threads=1))) as running:
        running.wait_until_loaded()
        yield running


def read(pool, **pictures):
    return {key: result for some in pool.look_at(pictures, 64) for key, result in some.items()}


SLOW = encode(note("many words on many lines\n" * 300, (600, 14_000)))


def test_a_reader_that_is_killed_costs_no_picture(pool):
    results = pool.look_at({"first": meme("ONE"), "second": SLOW}, 64)
    assert list(next(results)) == ["first"]
    [reader] = (p for p in psutil.Process().children() if "--multiprocessing-fork" in p.cmdline())
    reader.kill()
    [sight] = (sight for some in results for sight in some.values())
    assert sight.caption.startswith("many words")


def test_a_picture_that_takes_too_long_is_rejected_and_the_next_is_read(pool, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(readers, "SECONDS", 0.1)
        assert read(pool, slow=SLOW)["slow"].code == "timeout"
    assert read(pool, next=meme("ONE"))["next"].caption == "ONE"
