import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psutil
import pytest
import stamina

from memesift_core.errors import Outage
from memesift_core.settings import Settings
from memesift_models.media.budget import TooHeavy
from memesift_workers.ingest import readers
from memesift_workers.ingest.reader_process import Limits
from tests.harness import eventually
from tests.lanes import spin
from tests.pictures import counting_gif, encode, meme, note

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
        patch.setattr(pool, "_lane", readers.Lane(timeout=0.1))
        assert read(pool, slow=SLOW)["slow"].code == "timeout"
    assert read(pool, next=meme("ONE"))["next"].caption == "ONE"


def test_a_picture_that_runs_out_of_time_is_partly_read(pool, monkeypatch):
    monkeypatch.setattr(pool, "_lane", readers.Lane(seconds=0.3))
    result = read(pool, slow=SLOW)["slow"]
    assert result.partial and result.caption.startswith("many words")


def test_a_patient_lane_does_not_count_the_wait_for_a_core(pool, monkeypatch):
    monkeypatch.setattr(pool, "_lane", readers.Lane(seconds=5, patience=1_000))
    process = reader_process()
    idle = process.cpu_times().user
    with ThreadPoolExecutor() as background:
        reading = background.submit(read, pool, long=counting_gif(12))
        eventually(lambda: process.cpu_times().user > idle + 0.05, pause=0.01)
        process.suspend()
        time.sleep(5)
        process.resume()
    assert not reading.result()["long"].partial


def test_the_light_lane_gives_up_on_long_tall_and_slow_pictures(pool, monkeypatch):
    monkeypatch.setattr(pool, "_lane", readers.LIGHT)
    page = encode(note("many words on many lines\n" * 80, (500, 1_200), points=11))
    results = read(pool, tall=SLOW, long=counting_gif(20), page=page, plain=meme("ONE"))
    assert results.pop("plain").caption == "ONE"
    assert [type(each) for each in results.values()] == [TooHeavy] * 3

    process = reader_process()
    monkeypatch.setattr(pool, "_lane", readers.Lane(Limits(passes=1_000, cpu_seconds=0.05)))
    assert isinstance(read(pool, page=page)["page"], TooHeavy)
    monkeypatch.undo()
    assert read(pool, next=meme("ONE"))["next"].caption == "ONE" and reader_process() == process


def test_a_decoder_that_cannot_be_interrupted_is_ended_and_its_picture_is_heavy(pool, monkeypatch):
    monkeypatch.setattr(pool, "_lane", readers.LIGHT)
    monkeypatch.setattr(readers.reader_process, "read_picture", spin)
    assert isinstance(read(pool, stuck=b"")["stuck"], TooHeavy)


@pytest.mark.parametrize("engine", ["rapidocr", "google"])
def test_a_reader_gets_no_secret(engine, monkeypatch, web):
    for name in ("MEMESIFT_KAFKA_PASSWORD", "PGPASSWORD", "SOME_OTHER_TOKEN"):
        monkeypatch.setenv(name, "hunter2")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", "/keys/vision.json")
    url = "postgresql://user:hunter2@db/memesift"
    settings = Settings(threads=2, reader=engine, google_endpoint=web.url, database_url=url)
    with closing(readers.Readers(settings, readers.HEAVY)) as heavy:
        assert read(heavy, junk=b"junk")["junk"].code == "not_a_picture"
        process = reader_process()
        seen = b"".join(
            Path(f"/proc/{process.pid}/{file}").read_bytes() for file in ("environ", "cmdline")
        )
        assert process.nice() > psutil.Process().nice()
    assert b"PATH=" in seen and b"hunter2" not in seen
    assert (b"vision.json" in seen) == (engine == "google")
