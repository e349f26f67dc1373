"""Time and memory through the topic at ten times the usual picture and caption, and past limits."""

import io
import random
import resource
import tempfile
import textwrap
import time
from contextlib import closing

import psutil
from PIL import Image, ImageDraw, ImageFont

from benchmarks import memes
from benchmarks.memory import megabytes
from tests.harness import Stack
from tests.pictures import b64, encode

COUNT = 20
WORDS = 15
# Of address space, for the worker and each reader, above what it holds when idle.
SPARE_BYTES = 2**30


def page(words: list[str]) -> bytes:
    picture = Image.new("RGB", (700, 700), "white")
    lines = textwrap.fill(" ".join(words), 55)
    ImageDraw.Draw(picture).text((20, 20), lines, "black", ImageFont.load_default(22))
    return encode(picture, "JPEG")


def larger(picture: bytes) -> bytes:
    opened = Image.open(io.BytesIO(picture)).convert("RGB")
    return encode(opened.resize([round(side * 10**0.5) for side in opened.size]), "JPEG")


def main() -> None:
    options = memes.parser(__doc__).parse_args()
    memes.print_conditions(options)
    chance, rows = random.Random(options.seed), memes.sample(options.data, ("metmeme",), COUNT, 1)
    usual = [row["image"].read_bytes() for row in rows]
    words = [word for row in rows for word in row["text"].split()]
    batches = {
        "warming up": [page(["hello", str(n)]) for n in range(COUNT)],
        "usual pictures": usual,
        "ten times the pixels": list(map(larger, usual)),
        **{
            f"{n} words": [page(chance.choices(words, k=n)) for _ in range(COUNT)]
            for n in (WORDS, 10 * WORDS)
        },
    }
    past_limits = {
        "bytes": usual[0] + bytes(20_100_000),
        "pixels": encode(Image.new("1", (30_000, 30_000))),
        "text": {"image_base64": b64(usual[0]), "text": "a " * 2_000_000},
        "nesting": b'{"meta": ' + b"[" * 200_000 + b"]" * 200_000 + b"}",
    }
    with tempfile.TemporaryDirectory() as home, closing(Stack(home)) as stack:
        parts = {name: part["pid"] for name, part in stack.facts["parts"].items()}
        for name, pictures in batches.items():
            start, ids = time.perf_counter(), [f"{name} {n}" for n in range(COUNT)]
            for id_, picture in zip(ids, pictures, strict=True):
                stack.send(id_, picture)
            stack.verdicts.wait(ids)
            each = (time.perf_counter() - start) / COUNT
            print(f"{name}: {1000 * each:.0f} ms a meme, then {megabytes(stack, parts).total()} MB")
        worker = psutil.Process(parts["worker"])
        for process in (worker, *worker.children(recursive=True)):
            process.rlimit(resource.RLIMIT_AS, (process.memory_info().vms + SPARE_BYTES,) * 2)
        for name, value in past_limits.items():
            start = time.perf_counter()
            stack.send(name, value)
            error = stack.verdicts.last(name)["error"]
            print(f"past the limit of {name}: {time.perf_counter() - start:.2f} s, {error}")


if __name__ == "__main__":
    main()
