"""Edit a meme in the ways that reposting does."""

import io
import random
from collections.abc import Callable, Sequence

from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from memesift_trainer.synthetic.draw import font

Edit = Callable[[Image.Image, random.Random], Image.Image]

_NAMES = ("dank_panda", "memelord42", "jokesdaily", "the.funny.page", "catlady_88", "lolzfactory")
_MARKS = ("@{}", "{}.com", "ig: @{}", "imgflip.com", "made with mematic", "9GAG", "via r/{}")
_HEADERS = ("@{} · 3h", "Posted by u/{} 5 hours ago", "{}   Follow", "9:41   {}   87%")
_FOOTERS = ("Like   Comment   Share", "1,204 likes   88 comments", "Reply   Retweet   2.3K", "")


def recompress(picture: Image.Image, rng: random.Random) -> Image.Image:
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=rng.randint(20, 60))
    return Image.open(file).convert("RGB")


def scale(picture: Image.Image, rng: random.Random) -> Image.Image:
    return ImageOps.scale(picture, rng.choice([0.5, 0.6, 0.75, 1.3, 1.8]))


def crop(picture: Image.Image, rng: random.Random, most: float = 0.06) -> Image.Image:
    left, top, right, bottom = (round(side * rng.uniform(0, most)) for side in picture.size * 2)
    return picture.crop((left, top, picture.width - right, picture.height - bottom))


def border(picture: Image.Image, rng: random.Random) -> Image.Image:
    across, down = (round(side * rng.uniform(0.02, 0.15)) for side in picture.size)
    return ImageOps.expand(picture, (across, down), _colour(rng))


def grey(picture: Image.Image, _: random.Random) -> Image.Image:
    return picture.convert("L").convert("RGB")


def brighten(picture: Image.Image, rng: random.Random) -> Image.Image:
    return ImageEnhance.Brightness(picture).enhance(rng.uniform(0.7, 1.3))


def tilt(picture: Image.Image, rng: random.Random) -> Image.Image:
    angle, whole = rng.uniform(-5, 5), rng.random() < 0.5
    return picture.rotate(angle, Image.Resampling.BICUBIC, whole, fillcolor=_colour(rng))


def watermark(picture: Image.Image, rng: random.Random) -> Image.Image:
    picture = picture.copy()
    width, height = picture.size
    x, y, anchor = rng.choice(
        [(4, height - 2, "ld"), (width - 4, height - 2, "rd"), (width - 6, height / 2, "rm")]
    )
    text = rng.choice(_MARKS).format(rng.choice(_NAMES))
    face = font(width * rng.uniform(0.025, 0.045))
    ImageDraw.Draw(picture).text(
        (x, y), text, "white", face, anchor, stroke_width=rng.randint(0, 1), stroke_fill="grey"
    )
    return picture


def frame(picture: Image.Image, rng: random.Random) -> Image.Image:
    """Surround the picture with a header and a footer, as in a screenshot of an app."""
    background, ink = rng.choice([("white", "#222"), ("#15202b", "#ddd"), ("black", "white")])
    side, bar = (round(picture.width * rng.uniform(*r)) for r in ((0, 0.08), (0.1, 0.25)))
    shot = ImageOps.expand(picture, (side, bar), background)
    draw, face = ImageDraw.Draw(shot), font(picture.width * rng.uniform(0.03, 0.045))
    left, radius = side + 0.06 * picture.width, 0.03 * picture.width
    draw.circle((left, bar / 2), radius, _colour(rng))
    header = rng.choice(_HEADERS).format(rng.choice(_NAMES))
    draw.text((left + 2 * radius, bar / 2), header, ink, face, "lm")
    draw.text((left, shot.height - bar / 2), rng.choice(_FOOTERS), ink, face, "lm")
    return shot


def _colour(rng: random.Random) -> str:
    return rng.choice(["white", "black", "white", "black", f"#{rng.getrandbits(24):06x}"])


EDITS: tuple[Edit, ...] = (crop, watermark, tilt, border, frame, grey, brighten, scale, recompress)


def repost(
    picture: Image.Image, rng: random.Random, count: int, edits: Sequence[Edit] = EDITS
) -> Image.Image:
    """Apply `count` edits, chosen at random, in the order in which `edits` lists them."""
    for edit in sorted(rng.sample(edits, count), key=edits.index):
        picture = edit(picture, rng)
    return picture
