"""Paint a meme's caption out, and draw another in the usual styles."""

import random
import textwrap
from functools import cache
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from memesift_models.ocr.detect import Detector
from memesift_models.ocr.networks import CpuNetworks

WIDTH = 500

_FONTS = Path(matplotlib.get_data_path()) / "fonts/ttf"
_BOLD = ("DejaVuSans-Bold.ttf", "DejaVuSans-Bold.ttf", "DejaVuSerif-Bold.ttf")
_PAINT_SIDE = 96


@cache
def _detector() -> Detector:
    return Detector(CpuNetworks())


def font(points: float, name: str = "DejaVuSans.ttf") -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(_FONTS / name, max(8, round(points)))


def without_caption(picture: Image.Image) -> Image.Image:
    """Paint out every line of text that the detector finds."""
    picture = ImageOps.contain(picture, (WIDTH, 2 * WIDTH))
    pixels = np.asarray(picture)
    mask = np.zeros(pixels.shape[:2], np.uint8)
    for box in _detector()(pixels, 0.7).boxes:
        cv2.fillConvexPoly(mask, box.round().astype(np.int32), 255)
    small = (_PAINT_SIDE, _PAINT_SIDE)
    holes = cv2.resize(mask, small, interpolation=cv2.INTER_AREA)
    paint = cv2.inpaint(cv2.resize(pixels, small), holes, 2, cv2.INPAINT_TELEA)
    filling = Image.fromarray(paint).resize(picture.size)
    return Image.composite(filling, picture, Image.fromarray(mask))


def with_caption(picture: Image.Image, caption: str, rng: random.Random) -> Image.Image:
    """Draw a caption on a picture, in a style that `rng` chooses.

    Most are outlined capitals at the top and bottom, parted at ` | ` or midway. The rest are plain
    text in a band above the picture.
    """
    picture = picture.resize((WIDTH, max(1, round(WIDTH * picture.height / picture.width))))
    top, parted, bottom = caption.partition(" | ")
    bottom = bottom.replace(" | ", " ")
    if not parted and len(words := caption.split()) > 4:
        top, bottom = " ".join(words[: len(words) // 2]), " ".join(words[len(words) // 2 :])
    if rng.random() < 0.15:
        band = _block(f"{top} {bottom}", font(rng.uniform(22, 30)), 1, "black", 0)
        picture = ImageOps.expand(picture, (0, band.height + 16, 0, 0), "white")
        picture.paste(band, (0, 8), band)
        return picture
    points = rng.uniform(30, 46) * min(1, (45 / max(len(top), len(bottom), 1)) ** 0.5)
    face, narrowness = font(points, rng.choice(_BOLD)), rng.choice([0.6, 0.75, 1])
    upper, lower = (_block(each.upper(), face, narrowness, "white", 2) for each in (top, bottom))
    margin = rng.randint(8, 22)
    picture.paste(upper, (0, margin), upper)
    picture.paste(lower, (0, picture.height - lower.height - margin), lower)
    return picture


def _block(
    text: str, face: ImageFont.FreeTypeFont, narrowness: float, ink: str, outline: int
) -> Image.Image:
    width = round(WIDTH / narrowness)
    lines: list[str] = []
    for columns in range(70, 4, -1):
        lines = textwrap.wrap(text, columns)
        if all(face.getlength(line) < 0.9 * width for line in lines):
            break
    block = Image.new("RGBA", (width, 4 + round(1.15 * face.size * len(lines))))
    for row, line in enumerate(lines):
        at = (width / 2, 1.15 * face.size * row)
        ImageDraw.Draw(block).text(
            at, line, ink, face, "ma", stroke_width=outline, stroke_fill="black"
        )
    return block.resize((WIDTH, block.height))
