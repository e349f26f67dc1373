"""Draw the demo's memes, so that the project ships nobody else's pictures."""

import textwrap
from collections.abc import Callable
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from memesift_workers.domain.policy.facts import TEST_FLAG

Scene = Callable[[ImageDraw.ImageDraw], None]
SIDE = 560


def cat(draw: ImageDraw.ImageDraw) -> None:
    draw.rectangle((0, 0, SIDE, SIDE), "#4f86b5")
    draw.polygon([(165, 240), (180, 125), (260, 185)], "#e39a45")
    draw.polygon([(395, 240), (380, 125), (300, 185)], "#e39a45")
    draw.ellipse((150, 170, 410, 410), "#eeab57")
    for x in (225, 335):
        draw.ellipse((x - 24, 245, x + 24, 290), "#d9f0a3")
        draw.ellipse((x - 7, 247, x + 7, 288), "#222222")
    draw.polygon([(265, 310), (295, 310), (280, 330)], "#c4566b")
    for side in (-1, 1):
        for tilt in (-20, 5, 30):
            draw.line((280 + side * 45, 330, 280 + side * 165, 325 + tilt), "#5b3b1a", 3)


def mountains(draw: ImageDraw.ImageDraw) -> None:
    draw.rectangle((0, 0, SIDE, SIDE), "#f2a477")
    draw.ellipse((340, 150, 450, 260), "#ffe9a8")
    draw.polygon([(-40, 430), (170, 170), (380, 430)], "#6a5a8c")
    draw.polygon([(170, 170), (128, 222), (165, 210), (212, 222)], "#f7f3ff")
    draw.polygon([(200, 430), (420, 240), (640, 430)], "#4d4470")
    draw.rectangle((0, 420, SIDE, SIDE), "#2f5d50")


def robot(draw: ImageDraw.ImageDraw) -> None:
    draw.rectangle((0, 0, SIDE, SIDE), "#3b2f4a")
    draw.line((280, 150, 280, 200), "#aab4bd", 8)
    draw.ellipse((265, 128, 295, 158), "#e2574c")
    draw.rectangle((140, 260, 420, 330), "#7d8891")
    draw.rounded_rectangle((165, 195, 395, 405), 28, "#b9c3cc")
    for x in (230, 330):
        draw.rounded_rectangle((x - 28, 245, x + 28, 285), 8, "#35d0ba")
    draw.arc((220, 335, 340, 405), 205, 335, "#39424a", 9)


def meme(scene: Scene, top: str, bottom: str = "") -> Image.Image:
    """Draw a scene with outlined captions at its top and bottom."""
    picture = Image.new("RGB", (SIDE, SIDE))
    draw = ImageDraw.Draw(picture)
    scene(draw)
    font = ImageFont.load_default(40)
    for words, y, anchor in ((top, 12, "ma"), (bottom, SIDE - 16, "md")):
        lines = textwrap.fill(words, 21)
        for colour, stroke, outline in (("black", 4, "black"), ("white", 1, "white")):
            draw.multiline_text(
                (SIDE / 2, y), lines, colour, font, anchor, 12 - 2 * stroke, "center",
                stroke_width=stroke, stroke_fill=outline,
            )  # fmt: skip
    return picture


def draw_samples(folder: Path) -> list[Path]:
    """Write the demo's files to `folder`, and return their paths.

    They are a meme with its reposts, another joke on the same template, harmless memes, memes to
    flag, and a file that is not a picture.
    """
    original = meme(cat, "WHEN THE BUILD IS GREEN", "ON THE FIRST TRY")
    pictures = {
        "cat.png": original,
        "cat-repost.jpg": original,
        "cat-small.webp": original.resize((400, 400)),
        "cat-other-joke.png": meme(cat, "I KNOCKED IT OVER", "AND I WOULD DO IT AGAIN"),
        "weekend.png": meme(mountains, "BEST WEEKEND EVER", "I LOVE THIS PLACE"),
        "sad-robot.png": meme(robot, "NOBODY CAME TO MY PARTY", "I FEEL SO LONELY"),
        "insult.png": meme(robot, "SHUT UP YOU STUPID IDIOT", "YOU ARE A WORTHLESS MORON"),
        "test-flag.png": meme(mountains, TEST_FLAG),
    }
    for name, picture in pictures.items():
        picture.save(folder / name)
    (folder / "broken.png").write_text("404: this is an error page, saved as a picture")
    return [folder / name for name in (*pictures, "broken.png")]
