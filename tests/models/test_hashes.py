"""A partner's PDQ hash matches the same file, and its turned and mirrored copies."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw

from memesift_models.media.hamming import HammingIndex
from memesift_models.media.hashes import bank_hashes
from memesift_models.media.pdq import pdq
from memesift_models.ocr.preprocess import preprocess
from memesift_models.ocr.reader import NoReader
from tests.pictures import encode, scenery

MEME = scenery(3, "THE SAME", "FILE")


def partners_hash(data):
    """Hash the array that Pillow gives, as python-threatexchange's `pdq_from_bytes` does."""
    pixels = np.asarray(Image.open(io.BytesIO(data)))
    return pdq(Image.fromarray(pixels if pixels.ndim == 2 else pixels[..., :3])).bits


def hashes(data):
    return preprocess(data, NoReader(), 8).hashes


def matches(bits, candidates):
    return len(HammingIndex(candidates).within(bits)[0]) > 0


def turned_by_exif():
    exif = Image.Exif()
    exif[0x0112] = 6
    return encode(MEME, "JPEG", exif=exif)


def cut_out():
    image, mask = MEME.copy(), Image.new("L", MEME.size)
    ImageDraw.Draw(mask).ellipse((100, 100, 460, 460), 255)
    image.putalpha(mask)
    return encode(image)


FILES = {
    "EXIF rotation": turned_by_exif,
    "GIF": lambda: encode(MEME, "GIF"),
    "animated GIF": lambda: encode(MEME, "GIF", save_all=True, append_images=[scenery(4)]),
    "palette": lambda: encode(MEME.convert("P", dither=Image.Dither.NONE)),
    "transparent": cut_out,
    "CMYK": lambda: encode(MEME.convert("CMYK"), "JPEG"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_partners_hash_matches_the_same_file_and_ours_matches_theirs(name):
    data = FILES[name]()
    assert matches(partners_hash(data), hashes(data))
    assert matches(partners_hash(data), bank_hashes(data))


@pytest.mark.parametrize("how", Image.Transpose)
def test_a_turned_or_mirrored_copy_matches(how):
    [banked] = bank_hashes(encode(MEME))
    assert matches(banked, hashes(encode(MEME.transpose(how), "JPEG")))
    assert not matches(banked, hashes(encode(scenery(4, "THE SAME", "FILE").transpose(how))))


def test_only_a_few_frames_of_an_animation_are_turned():
    first, *rest = map(scenery, range(12))
    data = encode(first, "WEBP", save_all=True, append_images=rest, method=0)
    assert len(bank_hashes(data)) == 12 and len(hashes(data)) == 12 + 4 * 7


def test_a_picture_that_shows_nothing_has_no_hash():
    hidden = MEME.copy()
    hidden.putalpha(0)
    assert hashes(encode(hidden)) == []
