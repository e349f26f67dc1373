"""A heavy picture is read in part when time runs out, and known to be heavy early."""

import pickle

import pytest
from PIL import Image

from memesift_models.media import budget
from memesift_models.media.budget import TooHeavy
from memesift_models.ocr.networks import CpuNetworks
from memesift_models.ocr.preprocess import preprocess
from memesift_models.ocr.rapid import RapidReader
from tests.pictures import counting_gif, encode, meme, note


class ClockedNetworks(CpuNetworks):
    """The real networks, with a clock on which each tile and each line takes a second."""

    tiles = lines = 0

    def now(self):
        return self.tiles + self.lines

    def detect(self, tiles):
        self.tiles += len(tiles)
        return super().detect(tiles)

    def recognise(self, lines):
        self.lines += len(lines)
        return super().recognise(lines)


@pytest.fixture
def networks(monkeypatch):
    clocked = ClockedNetworks()
    monkeypatch.setattr(budget, "monotonic", clocked.now)
    return clocked


def screenshot(height, spacing, width=300):
    image = Image.new("RGB", (width, height), "white")
    for number, top in enumerate(range(0, height - spacing + 1, spacing)):
        image.paste(note(f"comment {number}", (300, 50), at=(20, 8), points=30), (0, top))
    return encode(image)


def test_an_animation_gives_the_frames_that_there_was_time_for(networks):
    decoded = preprocess(counting_gif(200), RapidReader(networks), 8, seconds=5)
    assert decoded.partial
    assert decoded.reading.lines == tuple(f"frame number {number}" for number in range(3))


@pytest.mark.parametrize(
    ("height", "spacing", "seconds"), [(29_000, 500, 5), (4_000, 50, 20)], ids=["long", "dense"]
)
def test_a_screenshot_gives_the_top_that_there_was_time_for(networks, height, spacing, seconds):
    decoded = preprocess(screenshot(height, spacing), RapidReader(networks), 8, seconds=seconds)
    lines = decoded.reading.lines
    assert decoded.partial and 0 < len(lines) <= 32 and networks.tiles <= 3
    assert lines == tuple(f"comment {number}" for number in range(len(lines)))


def test_a_picture_that_ends_late_but_whole_is_not_partial(networks):
    decoded = preprocess(encode(note("All of it")), RapidReader(networks), 8, seconds=0)
    assert (decoded.caption, decoded.partial) == ("All of it", False)


@pytest.mark.parametrize(
    "build",
    [lambda: counting_gif(20), lambda: screenshot(29_000, 500, 1_080)],
    ids=["frames", "size"],
)
def test_a_heavy_picture_is_known_before_any_ocr(networks, build):
    with pytest.raises(TooHeavy) as caught:
        preprocess(build(), RapidReader(networks), 8, max_passes=4)
    assert networks.now() == 0
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), TooHeavy)


def test_dense_text_is_known_to_be_heavy_before_a_line_is_read(networks):
    with pytest.raises(TooHeavy):
        preprocess(screenshot(3_000, 50), RapidReader(networks), 8, max_passes=4)
    assert networks.lines == 0


def test_a_long_animation_of_like_frames_is_heavy_to_decode(networks):
    frames = [Image.new("L", (16, 16), number % 2) for number in range(600)]
    data = encode(frames[0], "GIF", save_all=True, append_images=frames[1:])
    with pytest.raises(TooHeavy):
        preprocess(data, RapidReader(networks), 8, max_passes=4)


def test_an_ordinary_meme_is_one_pass(networks):
    decoded = preprocess(meme("ONE", "PASS"), RapidReader(networks), 8, max_passes=1)
    assert (decoded.caption, decoded.partial) == ("ONE PASS", False)
