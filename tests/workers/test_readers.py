from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest
import stamina

from memesift_core.errors import Outage
from memesift_core.settings import Settings
from memesift_workers.ingest import readers
from tests.harness import eventually
from tests.pictures import encode, meme, note

pytestmark = pytest.mark.slow


@pytest.fixture
def pool():
    with closing(readers.Readers(Settings(threads=1))) as running:
        running.wait_until_loaded()
        yield running


def read(pool, **pictures):
    return {key: result for some in pool.preprocess(pictures, 64) for key, result in some.items()}


SLOW = encode(note("many words on many lines\n" * 300, (600, 14_000)))


def reader_process():
    [reader] = (p for p in psutil.Process().children() if "--multiprocessing-fork" in p.cmdline())
    return reader


def test_a_reader_that_is_killed_at_work_costs_no_picture(pool):
    reader = reader_process()
    idle = reader.cpu_times().user
    with ThreadPoolExecutor() as background:
        reading = background.submit(read, pool, slow=SLOW)
        eventually(lambda: reader.cpu_times().user > idle + 0.4, pause=0.01)
        reader.kill()
    assert reading.result()["slow"].caption.startswith("many words")


def test_a_reader_that_is_killed_while_idle_is_an_outage_that_passes(pool):
    reader_process().kill()
    for attempt in stamina.retry_context(Outage, attempts=2):
        with attempt:
            assert read(pool, next=meme("ONE"))["next"].caption == "ONE"


def test_a_picture_that_takes_too_long_is_rejected_and_the_next_is_read(pool, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(readers, "SECONDS", 0.1)
        assert read(pool, slow=SLOW)["slow"].code == "timeout"
    assert read(pool, next=meme("ONE"))["next"].caption == "ONE"
