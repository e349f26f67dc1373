"""Measure what reading a post's text and caption together catches, and what it flags needlessly."""

import csv
import random
from pathlib import Path

import numpy as np

from benchmarks import memes
from memesift.connect import opener
from memesift_core.settings import load_settings
from memesift_models.bundles.bundle import ServingConfig
from memesift_workers.domain.content import Content, Picture
from memesift_workers.domain.events import Event, KafkaRecord
from memesift_workers.domain.judgement import WordScores, judge, texts_to_score
from memesift_workers.domain.messages import Message
from memesift_workers.domain.policy.default import DEFAULT_THRESHOLDS
from memesift_workers.domain.policy.facts import Context
from memesift_workers.domain.verdicts import ImageFinding
from memesift_workers.ingest.judges import Judges

EVENT = Event("post", KafkaRecord("", 0, 0, 0, None, None), Message(), "")


def texts(data: Path, name: str, **wanted: str) -> list[str]:
    with (data / f"text/{name}.csv").open(encoding="utf-8", newline="") as file:
        return [row["text"] for row in csv.DictReader(file) if wanted.items() <= row.items()]


def is_flagged(judges: Judges, text: str, caption: str) -> tuple[bool, bool]:
    """Tell whether a post's words are flagged when read apart, and when also read together."""
    scored = judges.words([caption])[caption]
    assert isinstance(scored, WordScores)
    picture = Picture(ImageFinding(caption=caption), 1, Context(meme_risk=scored.risk))
    content = Content({}, text, (picture,), False)
    context = judge(EVENT, content, judges.words(texts_to_score(EVENT, content)), None).context
    assert context
    apart, together = (
        any(score > DEFAULT_THRESHOLDS[name] for name, score in each.risk.items())
        for each in (context.model_copy(update={"joint_risk": {}}), context)
    )
    return apart, together


def halves(text: str) -> tuple[str, str]:
    words = text.split()
    return " ".join(words[: len(words) // 2]), " ".join(words[len(words) // 2 :])


def main() -> None:
    parser = memes.parser(__doc__)
    parser.add_argument("--count", type=int, default=500)
    options = parser.parse_args()
    memes.print_conditions(options)
    settings, rng = load_settings(), random.Random(options.seed)
    analyzer = opener(settings)(ServingConfig.from_settings(settings))
    judges = Judges(analyzer, analyzer.describe())
    sexist, other = (
        [each for each in texts(options.data, "edos", sexist=label) if len(each.split()) > 3]
        for label in "10"
    )
    remarks = texts(options.data, "goemotions", emotion="joy")
    captions = [row["text"].replace(" | ", " ") for row in memes.captions(options.data)]
    sets = {
        "sexist posts, cut in two": list(map(halves, sexist)),
        "other posts of that set, cut in two": list(map(halves, other)),
        "a friendly comment beside a meme's caption": [(e, rng.choice(captions)) for e in remarks],
    }
    for name, pairs in sets.items():
        flags = [is_flagged(judges, *pair) for pair in rng.sample(pairs, options.count)]
        apart, together = np.mean(flags, 0)
        print(f"{name}: {apart:.1%} flagged when read apart, {together:.1%} also read together")


if __name__ == "__main__":
    main()
