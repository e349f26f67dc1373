"""Ordinary files, through the decoder and the real reader."""

import io

import av
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from memesift_core.errors import Rejected
from memesift_models.media import decode
from memesift_models.ocr.order import reading_order
from memesift_models.ocr.preprocess import preprocess
from memesift_models.ocr.rapid import RapidReader
from tests.pictures import DATA, encode, needs_data, note

WORDS = "Nobody expects this"


@pytest.fixture(scope="module")
def read_file():
    reader = RapidReader()
    return lambda data: preprocess(data, reader, 64)


def sixteen_bit():
    return encode(Image.fromarray(np.asarray(note(WORDS, ink="grey").convert("L"), "u2") * 257))


def turned_by_exif():
    exif = Image.Exif()
    exif[0x0112] = 6
    return encode(note(WORDS).rotate(90, expand=True), "JPEG", exif=exif)


def hidden_under_alpha():
    image = note("Hidden from viewers", at=(20, 130)).convert("RGBA")
    image.putalpha(0)
    image.alpha_composite(note(WORDS, ground=(0, 0, 0, 0), mode="RGBA"))
    return encode(image)


def animation(kind):
    frames = [note(""), note(""), note(WORDS), note(WORDS)]
    return encode(frames[0], kind, save_all=True, append_images=frames[1:], duration=200)


def clip(kind, codec, frames):
    file = io.BytesIO()
    with av.open(file, "w", kind) as container:
        stream = container.add_stream(codec, 10)
        stream.width, stream.height = frames[0].size
        for frame in [*map(av.VideoFrame.from_image, frames), None]:
            container.mux(stream.encode(frame))
    return file.getvalue()


LATE = [note("")] * 20 + [note(WORDS)] + [note("")] * 9
FILES = {
    "one frame of an MP4": lambda: clip("mp4", "h264", LATE),
    "one frame of a WebM": lambda: clip("webm", "libvpx-vp9", LATE),
    **{kind: lambda k=kind: encode(note(WORDS), k) for kind in ("WEBP", "AVIF", "BMP", "TIFF")},
    **{mode: lambda m=mode: encode(note(WORDS).convert(m)) for mode in ("P", "LA", "1")},
    **{f"late in {kind}": lambda k=kind: animation(k) for kind in ("GIF", "WEBP", "PNG")},
    "CMYK": lambda: encode(note(WORDS).convert("CMYK"), "JPEG"),
    "16 bits": sixteen_bit,
    "white on nothing": lambda: encode(note(WORDS, ink="white", ground=0, mode="RGBA")),
    "black on nothing": lambda: encode(note(WORDS, ground=0, mode="RGBA")),
    "hidden under alpha": hidden_under_alpha,
    "EXIF rotation": turned_by_exif,
    "broken EXIF": lambda: encode(note(WORDS), "JPEG", exif=b"Exif\0\0II*\0\xff\xff\xff\xffjunk"),
    "last bytes missing": lambda: encode(note(WORDS), "JPEG")[:-20],
    "upside down": lambda: encode(note(WORDS).rotate(180)),
    "small print": lambda: encode(note(WORDS, (1400, 1400), at=(700, 900), points=13)),
    "faint print": lambda: encode(note(WORDS, (1400, 1400), at=(400, 1300), points=12)),
    "48 megapixels": lambda: encode(note(WORDS, (8000, 6000), at=(900, 900), points=400), "JPEG"),
}


@pytest.mark.parametrize("name", FILES)
def test_an_ordinary_file_reads_like_a_plain_one(read_file, name):
    decoded = read_file(FILES[name]())
    assert decoded.caption == WORDS
    assert not (decoded.reading.unread or decoded.partial or decoded.blank)


def test_black_and_white_words_on_nothing_are_both_read(read_file):
    image = note("Black words", ground=0, mode="RGBA", at=(20, 20))
    image.alpha_composite(note("White words", ink="white", ground=0, mode="RGBA", at=(20, 120)))
    assert read_file(encode(image)).caption == "Black words White words"


def test_a_long_screenshot_loses_and_repeats_no_line(read_file):
    image = Image.new("RGB", (600, 15_000), "white")
    lines = [f"this is comment number {number}" for number in range(100, 199)]
    for row, line in enumerate(lines):
        ImageDraw.Draw(image).text((20, 20 + row * 151), line, "black", ImageFont.load_default(22))
    assert read_file(encode(image)).caption == " ".join(lines)


@pytest.mark.parametrize("size", [(1, 1), (300, 300), (5000, 1)])
def test_a_flat_picture_is_blank(read_file, size):
    decoded = read_file(encode(Image.new("RGB", size, "teal")))
    assert (decoded.blank, decoded.caption, len(decoded.frames)) == (True, "", 1)


def test_a_jpeg_with_half_missing_is_partial(read_file):
    data = encode(note(f"{WORDS}\n" * 12, (480, 600), at=(20, 10)), "JPEG")
    decoded = read_file(data[: len(data) // 2])
    assert decoded.partial and WORDS in decoded.caption


def test_frames_past_the_limit_make_it_partial(read_file, monkeypatch):
    monkeypatch.setattr(decode, "MAX_DISTINCT_FRAMES", 1)
    assert read_file(animation("GIF")).partial


def test_words_too_blurred_to_read_are_reported(read_file):
    image = note("Nobody could read all of this\nwhen it has been scrambled", points=30)
    pixels = np.asarray(image)
    slivers = np.hsplit(pixels, 120)
    order = np.argsort(np.arange(120) + np.random.default_rng(0).uniform(0, 6, 120))
    decoded = read_file(encode(Image.fromarray(np.hstack([slivers[i] for i in order]))))
    assert decoded.reading.unread and decoded.reading.unread_lines > 0


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (b"", "not_a_picture"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not_a_picture"),
        (encode(note(WORDS))[:900], "corrupt_picture"),
        (clip("mp4", "h264", LATE)[:300], "corrupt_picture"),
        (encode(Image.new("1", (12_000, 12_000))), "too_large"),
        (encode(Image.new("1", (20_000, 20_000))), "too_large"),
    ],
    ids=["empty", "postscript", "cut short", "a clip cut short", "many pixels", "a bomb"],
)
def test_what_cannot_be_decoded_is_rejected_by_cause(read_file, data, code):
    with pytest.raises(Rejected) as caught:
        read_file(data)
    assert caught.value.code == code


@needs_data
def test_every_common_format_decodes():
    files = [file for file in (DATA / "formats").iterdir() if decode.looks_like_picture(file)]
    assert len(files) == len(list((DATA / "formats").iterdir())) - 2  # the licences
    for file in files:
        assert {frame.mode for frame in decode.Picture(file.read_bytes())} == {"RGB"}, file.name


def test_panels_side_by_side_are_read_one_after_the_other():
    def box(x, y):
        return [(x, y), (x + 200, y), (x + 200, y + 30), (x, y + 30)]

    in_order = [box(10, 12), box(10, 44), box(300, 10), box(300, 42), box(150, 400)]
    shuffled = [3, 0, 4, 2, 1]
    order = reading_order(np.array([in_order[i] for i in shuffled], float))
    assert [shuffled[i] for i in order] == [0, 1, 2, 3, 4]
