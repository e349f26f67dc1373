"""Word F1 of the default reader: on real memes, and on drawn small print and long screenshots.

The real memes' reference captions were read by machine too, so 1.0 is out of reach.
"""

import io
import random
import re
import textwrap
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from threadpoolctl import threadpool_limits

from benchmarks import memes
from benchmarks.eager import Eager
from memesift_models.ocr.batched import BatchedNetworks
from memesift_models.ocr.preprocess import preprocess
from memesift_models.ocr.rapid import RapidReader
from memesift_models.ocr.served import ServedNetworks


def word_counts(read: str, reference: str) -> tuple[int, int]:
    """Count twice the words in common, and the words of both, ignoring case and punctuation."""
    ours, theirs = (
        Counter(re.findall(r"[a-z0-9]+", re.sub("['’]", "", text.lower())))
        for text in (read, reference)
    )
    return 2 * (ours & theirs).total(), ours.total() + theirs.total()


def drawn(data: Path, count: int, seed: int) -> Iterator[tuple[str, bytes, str]]:
    rng = random.Random(seed)
    templates = [row["image"] for row in memes.rows(data, "templates")]
    captions = [row["text"].replace("|", "") for row in memes.captions(data)]
    captions = [text for text in captions if text.isascii() and 30 < len(text) < 120]

    for _ in range(count):
        side, size = rng.choice([(600, 10), (800, 11), (1080, 12), (1080, 16), (1600, 16)])
        picture = Image.open(rng.choice(templates)).convert("RGB").resize((side, side))
        words = rng.choice(captions)
        style = {"font": ImageFont.load_default(size), "spacing": size // 3}
        place, lines = (side // 10, rng.randrange(side - 6 * size)), textwrap.fill(words, 50)
        draw = ImageDraw.Draw(picture)
        draw.rectangle(
            np.add(draw.textbbox(place, lines, **style), (-5, -5, 5, 5)).tolist(), "white"
        )
        draw.text(place, lines, "black", **style)
        yield "small print", _jpeg(picture), words

    for _ in range(count // 3):
        width, height = rng.choice([(600, 15_000), (1080, 6_000), (750, 4_000)])
        picture = Image.new("RGB", (width, height), "white")
        font = ImageFont.load_default(rng.randint(14, 28))
        tops = range(20, height - 200, 230)
        posts = rng.sample(captions, len(tops))
        for top, post in zip(tops, posts, strict=True):
            ImageDraw.Draw(picture).text((20, top), textwrap.fill(post, 30), "black", font)
        yield "long screenshots", _jpeg(picture), " ".join(posts)


def _jpeg(picture: Image.Image) -> bytes:
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=85)
    return file.getvalue()


def main() -> None:
    parser = memes.parser(__doc__)
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--batched", action="store_true", help="The GPU's code, on the CPU.")
    parser.add_argument("--served", metavar="URL", help="Time only a worker's share.")
    options = parser.parse_args()
    memes.print_conditions(options)
    threadpool_limits(1)  # as in a worker's readers
    networks = ServedNetworks.at(options.served) if options.served else None
    reader = RapidReader(BatchedNetworks(Eager) if options.batched else networks)
    real = memes.sample(options.data, memes.CAPTIONED, options.count, options.seed)
    cases = [(row["set"], row["image"].read_bytes(), row["text"]) for row in real]
    cases += drawn(options.data, options.count // 10, options.seed)

    results = defaultdict(list)
    for kind, data, reference in cases:
        start = time.process_time()
        decoded = preprocess(data, reader, 176)
        result = (
            *word_counts(decoded.caption, reference),
            decoded.reading.unread,
            time.process_time() - start,
        )
        for name in (kind, "all", *["real memes"] * (kind in memes.CAPTIONED)):
            results[name].append(result)
    print(f"{'':18}pictures  mean F1  pooled F1  unread    processor ms")
    for name, measured in sorted(results.items()):
        common, total, unread, seconds = np.array(measured).T
        mean = np.mean(np.where(total > 0, common / total.clip(min=1), 1))
        print(
            f"{name:18}{len(measured):8}{mean:9.3f}{common.sum() / total.sum():11.3f}"
            f"{unread.sum():8.0f}{1000 * seconds.mean():16.0f}"
        )


if __name__ == "__main__":
    main()
