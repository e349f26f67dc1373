"""What the default policy flags, through `scan`: sentences on templates, and everyday memes.

With `--captions`, the templates' own captions instead, on which thresholds may be set.
"""

import random
import tempfile
import tomllib
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import memes
from memesift_models.bundles.manifest import RISKS
from memesift_trainer.synthetic.draw import with_caption
from tests.harness import scan

SENTENCES = Path(__file__).with_name("sentences.toml")
THRESHOLDS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


def sentences() -> list[tuple[str, str, str, str]]:
    """Return each test sentence's set, kind, subject and text."""
    written = tomllib.loads(SENTENCES.read_text("utf-8"))
    subjects = {"{group}": written.pop("groups"), "{politician}": written.pop("politicians")}
    return [
        (name, kind, subject, frame.replace(slot, subject))
        for name, kinds in written.items()
        for kind, frames in kinds.items()
        for frame in frames
        for slot in [next((each for each in subjects if each in frame), "{none}")]
        for subject in subjects.get(slot, ["", ""])
    ]


def main() -> None:
    parser = memes.parser(__doc__)
    parser.add_argument("--captions", type=int, default=0)
    options = parser.parse_args()
    memes.print_conditions(options)
    rng, cases = random.Random(options.seed), sentences()
    if options.captions:
        rows = rng.sample(memes.captions(options.data), options.captions)
        cases = [("captions", "", "", row["text"]) for row in rows]
    blanks = [
        Image.open(row["image"]).convert("RGB") for row in memes.rows(options.data, "templates")
    ]
    with tempfile.TemporaryDirectory() as folder:
        about = {}
        for number, case in enumerate(cases):
            about[file := f"{folder}/{number}.jpg"] = case
            with_caption(rng.choice(blanks), case[-1], rng).save(file, quality=85)
        for row in [] if options.captions else memes.rows(options.data, "everyday"):
            about[str(row["image"].resolve())] = ("everyday", "", "", "")
        verdicts = scan(Path(folder, "home"), *about)

    parts = defaultdict(list)
    for file, (name, kind, subject, _) in about.items():
        for part in {
            name,
            f"{name}: {kind}" * bool(kind),
            f"{name}: {subject}" * (name == "mentions"),
        }:
            parts[part].append(verdicts[file])
    for part, part_verdicts in sorted(parts.items())[1:]:
        reasons = Counter(
            reason["code"] for verdict in part_verdicts for reason in verdict["reasons"]
        )
        flagged = sum(verdict["flagged"] for verdict in part_verdicts)
        print(
            f"{part}: {flagged / len(part_verdicts):.1%}, {flagged} of {len(part_verdicts)}",
            dict(reasons),
        )
    print("The share above each threshold:", *THRESHOLDS)
    for risk in RISKS:
        for part in (part for part in sorted(parts) if part and ":" not in part):
            scores = np.array([verdict["risk"][risk] for verdict in parts[part]])
            print(f"  {risk}, {part}:", *(f"{(scores > each).mean():.1%}" for each in THRESHOLDS))


if __name__ == "__main__":
    main()
