"""Pictures drawn for the tests."""

import base64
import io
from pathlib import Path

import pytest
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
