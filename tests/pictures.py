"""Pictures drawn for the tests."""

import base64
import io
import random
from pathlib import Path

import numpy as np
import pytest
import zxingcpp
from PIL import Image, ImageDraw, ImageFont

from memesift import samples

DATA = Path(__file__).parents[2] / "shared/data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="needs ../shared/data")


def encode(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def meme(top, bottom="", scene=samples.cat, kind="PNG"):
    return encode(samples.meme(scene, top, bottom), kind)


def b64(data):
    return base64.b64encode(data).decode()


def note(words, size=(480, 200), ink="black", ground="white", mode="RGB", at=(20, 70), points=36):
    image = Image.new(mode, size, ground)
    ImageDraw.Draw(image).text(at, words, ink, ImageFont.load_default(points))
    return image


def counting_gif(count):
    """An animation whose every frame differs."""
    first, *rest = (note(f"frame number {number}") for number in range(count))
    return encode(first, "GIF", save_all=True, append_images=rest)


def scenery(seed, top="", bottom=""):
    """A template of its own for each seed."""
    chance = random.Random(seed)

    def scene(draw):
        for _ in range(25):
            corners = [(chance.randrange(-99, 660), chance.randrange(-99, 660)) for _ in range(3)]
            draw.polygon(corners, tuple(chance.randrange(200) for _ in range(3)))

    return samples.meme(scene, top, bottom)


def with_small_print(picture, words):
    picture = picture.copy()
    face = ImageFont.load_default(20)
    ImageDraw.Draw(picture).text(
        (555, 330), words, "white", face, "rm", stroke_width=2, stroke_fill="black"
    )
    return picture


def qr_code(content, scale=4):
    symbol = zxingcpp.create_barcode(content, zxingcpp.BarcodeFormat.QRCode)
    return Image.fromarray(np.array(symbol.to_image(scale=scale)))
