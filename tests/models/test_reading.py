"""Ordinary files, through the decoder and the real reader."""

import io
import struct
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont, ImageOps

from memesift_core.errors import Rejected
from memesift_models.media import decode, heic
from memesift_models.media.heif import Heif, Item
from memesift_models.ocr.networks import CpuNetworks
from memesift_models.ocr.order import reading_order
from memesift_models.ocr.preprocess import preprocess
from memesift_models.ocr.rapid import RapidReader
from tests.pictures import DATA, encode, needs_data, note

WORDS = "Nobody expects this"
# Notes that libheif encoded, so that the decoder is tested against another program's files.
HEICS = Path(__file__).with_name("files")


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


def clip(kind, codec, frames, pixel_format="yuv420p"):
    file = io.BytesIO()
    with av.open(file, "w", kind) as container:
        stream = container.add_stream(codec, 10)
        stream.cctx.width, stream.cctx.height = frames[0].size
        stream.cctx.pix_fmt = pixel_format
        for frame in frames:
            pixels = av.VideoFrame.from_ndarray(np.asarray(frame.convert("RGBA")), "rgba")
            container.mux(stream.encode(pixels))
        container.mux(stream.encode(None))
    return file.getvalue()


def jpeg_xl(image):
    return pytest.importorskip("pylibjxl").encode(np.array(image))


def turned_jpeg_xl():
    return pytest.importorskip("pylibjxl").jpeg_to_jxl(turned_by_exif())


LATE = [note("")] * 20 + [note(WORDS)] + [note("")] * 9
FILES = {
    "one frame of an MP4": lambda: clip("mp4", "h264", LATE),
    "one frame of a WebM": lambda: clip("webm", "libvpx-vp9", LATE),
    "one frame of an MKV": lambda: clip("matroska", "h264", LATE),
    "3GP": lambda: clip("3gp", "h263", [note(WORDS, (704, 576))]),
    "ProRes": lambda: clip("mov", "prores", LATE, "yuv422p10le"),
    "ProRes with alpha": lambda: clip(
        "mov", "prores_ks", [note(WORDS, ground=0, mode="RGBA")], "yuva444p10le"
    ),
    "Motion JPEG": lambda: clip("mov", "mjpeg", LATE, "yuvj420p"),
    "JPEG XL": lambda: jpeg_xl(note(WORDS)),
    "transparent JPEG XL": lambda: jpeg_xl(note(WORDS, ground=0, mode="RGBA")),
    "turned JPEG XL": turned_jpeg_xl,
    **{f"{file.stem} HEIC": file.read_bytes for file in sorted(HEICS.glob("*.heic"))},
    "mirrored": lambda: encode(ImageOps.mirror(note(WORDS))),
    "mirrored and upside down": lambda: encode(ImageOps.flip(note(WORDS))),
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


@pytest.mark.parametrize("name", ["tiled-turned", "cropped-mirrored"])
def test_a_heic_is_upright_and_in_its_colours(name):
    [frame] = decode.Picture((HEICS / f"{name}.heic").read_bytes())
    drawn = note(WORDS, (481, 201), ground=(250, 200, 40))
    assert frame.size == drawn.size
    assert np.abs(np.asarray(frame, int) - np.asarray(drawn, int)).mean() < 4


def test_a_heic_overlay_lays_its_pictures_on_its_ground(monkeypatch):
    file = Heif(data := (HEICS / "transparent.heic").read_bytes())
    black_ground, size, offset = (0, 0, 0, 0xFFFF), (500, 220), (20, -10)
    layout = memoryview(struct.pack(">2x4H2H2h", *black_ground, *size, *offset))
    file.primary = Item(b"iovl", extents=[layout], references={b"dimg": [file.primary]})
    file.items.append(file.primary)
    monkeypatch.setattr(heic, "Heif", lambda _: file)
    [frame] = decode.Picture(data)
    drawn = note(WORDS, size, "white", "black", at=(40, 60))
    assert np.abs(np.asarray(frame, int) - np.asarray(drawn, int)).mean() < 1


def test_a_damaged_heic_is_decoded_or_rejected():
    data, chance = (HEICS / "tiled-turned.heic").read_bytes(), np.random.default_rng(0)
    codes = set()
    for at in chance.integers(32, 1_200, 200):
        try:
            list(decode.Picture(data[:at] + chance.bytes(1) + data[at + 1 :]))
        except Rejected as rejection:
            codes.add(rejection.code)
    assert {"corrupt_picture"} <= codes <= {"corrupt_picture", "too_large"}


@pytest.mark.parametrize("name", ["cropped-mirrored HEIC", "JPEG XL"])
def test_every_decoder_keeps_to_the_limit_on_pixels(name, monkeypatch):
    monkeypatch.setattr(decode, "MAX_PIXELS", 90_000)
    with pytest.raises(Rejected) as caught:
        list(decode.Picture(FILES[name]()))
    assert caught.value.code == "too_large"


def test_a_folder_is_searched_for_every_format(tmp_path):
    names = ["a.mkv", "a.M4V", "a.3gp", "a.jxl", "a.heic", "a.txt"]
    for name in names:
        (tmp_path / name).write_bytes(b"damaged")
    (tmp_path / "nameless").write_bytes(FILES["transparent HEIC"]())
    found = {file.name for file in tmp_path.iterdir() if decode.looks_like_picture(file)}
    assert found == {*names, "nameless"} - {"a.txt"}


def test_a_mirrored_meme_is_read_in_order_with_its_watermark_and_places(read_file):
    image = note("First the left panel", (900, 240), at=(20, 40))
    ImageDraw.Draw(image).text((500, 40), "then the right one", "black", ImageFont.load_default(36))
    image = ImageOps.mirror(image)
    ImageDraw.Draw(image).text((20, 190), "added later", "black", ImageFont.load_default(24))
    reading = read_file(encode(image)).reading
    assert reading.lines == ("First the left panel", "then the right one", "added later")
    assert reading.places[0].left > 450 > reading.places[2].right


def test_an_ordinary_meme_is_not_tried_in_a_mirror():
    class Counting(CpuNetworks):
        lines = 0

        def recognise(self, lines):
            self.lines += len(lines)
            return super().recognise(lines)

    networks = Counting()
    assert RapidReader(networks).read(note(WORDS)).lines == (WORDS,) and networks.lines == 1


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
        (clip("matroska", "ffv1", LATE[:1]), "not_a_picture"),
        (FILES["tiled-turned HEIC"]()[:3_000], "corrupt_picture"),
        (b"\xff\x0a" + bytes(30), "corrupt_picture"),
        (encode(Image.new("1", (12_000, 12_000))), "too_large"),
        (encode(Image.new("1", (20_000, 20_000))), "too_large"),
    ],
    ids=[
        "empty",
        "postscript",
        "cut short",
        "a clip cut short",
        "another codec",
        "a HEIC cut short",
        "a damaged JPEG XL",
        "many pixels",
        "a bomb",
    ],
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
