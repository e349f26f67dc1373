"""What QR codes, links, phone numbers, the language and a long word list add to a picture's time.

Also how many pasted QR codes are read, and how often the language is right. Times are of the
processor, so they leave out Postgres, and a busy machine changes them little.
"""

import csv
import io
import random
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image, ImageOps
from threadpoolctl import threadpool_limits

from benchmarks import memes
from memesift_core.settings import load_settings
from memesift_models.bundles.bundle import ServingConfig
from memesift_models.media.decode import Picture
from memesift_models.media.qr import qr_codes
from memesift_models.ocr.preprocess import preprocess
from memesift_models.ocr.rapid import RapidReader
from memesift_models.serving.analysis import Subject
from memesift_models.serving.opener import Opener
from memesift_models.text.contacts import emails, links, phones
from memesift_models.text.language_code import language_of
from memesift_models.text.spelling import english
from memesift_models.text.terms import TermMatcher, spaced
from tests.pictures import qr_code

_LINK = "https://example.com/win?ref=12345"


@contextmanager
def _counted(spent: Counter, name: str) -> Iterator[None]:
    start = time.process_time()
    yield
    spent[name] += time.process_time() - start


def rare_terms(count: int, seed: int) -> list[str]:
    """Draw distinct terms, which are rare English words and pairs of them."""
    rng = random.Random(seed)
    rare = [word for word in list(english())[20_000:] if word.isascii() and word.isalpha()]
    words = rng.sample(rare, count)
    return [word if n % 3 else f"{word} {rng.choice(rare)}" for n, word in enumerate(words)]


def long_list(count: int, seed: int) -> TermMatcher:
    """Make a list's matcher, and print what loading it costs."""
    terms, spent = rare_terms(count, seed), Counter()
    with _counted(spent, "folding"):
        folded = list(map(spaced, terms))
    with _counted(spent, "building the automaton"):
        matcher = TermMatcher(folded)
    print(f"{count:,} terms, ms:", {name: round(1000 * each) for name, each in spent.items()})
    return matcher


def time_pictures(files: list[Path], matcher: TermMatcher) -> None:
    settings = load_settings()
    analyzer = Opener("cpu", settings.precision, 1)(ServingConfig.from_settings(settings))
    reader, side, spent, found = RapidReader(None), analyzer.describe().side, Counter(), Counter()
    finders = (links, emails, phones, language_of)
    for find in finders:  # each loads its tables when it is first used
        find("call 415 555 2671, or see example.com")
    analyzer.analyze([Subject(preprocess(files[0].read_bytes(), reader, side).frames, "warm up")])
    for file in files:
        data = file.read_bytes()
        with _counted(spent, "whole"):
            decoded = preprocess(data, reader, side)
            analyzer.analyze([Subject(decoded.frames, decoded.caption)])
        frames = list(Picture(data))
        with _counted(spent, "qr_codes"):
            found["qr_codes"] += any(list(map(qr_codes, frames)))
        for find in finders:
            with _counted(spent, find.__name__):
                found[find.__name__] += bool(find(decoded.caption))
        with _counted(spent, "lists"):
            found["lists"] += matcher.matches(spaced(decoded.caption))
    without = spent.pop("whole") - spent["qr_codes"]
    print(f"decoding, OCR and the models: {1000 * without / len(files):.1f} ms a meme")
    for name, seconds in spent.items():
        print(f"  {name}: {1000 * seconds / len(files):.3f} ms, found in {found[name]} memes")
    print(f"the facts add {spent.total() / without:.1%}")


def qr_recall(files: list[Path], seed: int) -> None:
    """Paste a code of 29 modules, with its quiet zone, onto each meme and save it as a JPEG."""
    rng, code = random.Random(seed), qr_code(_LINK)
    for pixels, form in [
        *((pixels, "upright") for pixels in (55, 75, 110, 180)),
        *((110, form) for form in ("turned", "inverted")),
    ]:
        read = 0
        for file in files:
            meme = Image.open(file).convert("RGB")
            patch = code.resize((pixels, pixels), Image.Resampling.LANCZOS)
            if form == "turned":
                patch = patch.rotate(
                    rng.uniform(0, 360), Image.Resampling.BICUBIC, True, fillcolor=255
                )
            place = [rng.randint(0, max(0, room - patch.width)) for room in meme.size]
            meme.paste(ImageOps.invert(patch) if form == "inverted" else patch, place)
            meme.save(saved := io.BytesIO(), "JPEG", quality=75)
            read += any(_LINK in qr_codes(frame) for frame in Picture(saved.getvalue()))
        print(f"QR codes of {pixels} px, {form}: {read} of {len(files)} read")


def language_accuracy(data: Path, seed: int) -> None:
    texts = defaultdict(list)
    for name in ("goemotions", "hate_languages", "offensive_languages"):
        with (data / f"text/{name}.csv").open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file):
                texts[row.get("language", "en")].append(row["text"])
    for language, each in texts.items():
        named = Counter(map(language_of, random.Random(seed).sample(each, 1_000)))
        right, unknown = named[language] / 1_000, named[None] / 1_000
        print(f"{language}: {right:.1%} right, {unknown:.1%} null, {1 - right - unknown:.1%} wrong")


def main() -> None:
    parser = memes.parser(__doc__)
    parser.add_argument("--count", type=int, default=150)
    parser.add_argument("--terms", type=int, default=50_000)
    options = parser.parse_args()
    memes.print_conditions(options)
    threadpool_limits(1)  # as in a worker's readers
    rows = memes.sample(
        options.data, ("metmeme", "multioff", "everyday"), options.count, options.seed
    )
    files = [row["image"] for row in rows]
    time_pictures(files, long_list(options.terms, options.seed))
    qr_recall(files, options.seed)
    language_accuracy(options.data, options.seed)


if __name__ == "__main__":
    main()
