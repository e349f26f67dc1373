"""Copy groups and families through `scan`, over pairs, on repost waves drawn on the templates."""

import tempfile
from collections.abc import Hashable, Sequence
from pathlib import Path

from sklearn.metrics.cluster import pair_confusion_matrix

from benchmarks import memes, waves
from memesift_models.text.captions import letters
from tests.harness import scan


def over_pairs(truth: Sequence[Hashable], given: Sequence[Hashable]) -> str:
    (_, wrong), (missed, right) = pair_confusion_matrix(
        *(list(map(str, each)) for each in (truth, given))
    )
    return f"precision {right / (right + wrong):.4f}, recall {right / (right + missed):.4f}"


def main() -> None:
    parser = memes.parser(__doc__)
    parser.add_argument("--half", type=int, default=1, help="0: the templates that were tuned on")
    parser.add_argument("--captions", type=int, default=7)
    parser.add_argument("--crop", type=float, default=0.03, help="the most taken from each side")
    options = parser.parse_args()
    memes.print_conditions(options)
    with tempfile.TemporaryDirectory() as folder:
        drawn = waves.make(
            options.data, options.half, options.captions, options.seed, options.crop, Path(folder)
        )
        verdicts = list(scan(Path(folder, "home"), *(meme.file for meme in drawn)).values())
    groups = [verdict["copy_group"] for verdict in verdicts]
    print(f"{len(drawn):,} memes on {len({meme.template for meme in drawn})} templates")
    print("copies:", over_pairs([meme.wave for meme in drawn], groups))
    print("families:", over_pairs([m.template for m in drawn], [v["family"] for v in verdicts]))
    held = {(meme.wave, group) for meme, group in zip(drawn, groups, strict=True)}
    merged = [
        ((meme.template, letters(meme.changed_from)), group) in held
        for meme, group in zip(drawn, groups, strict=True)
        if meme.changed_from
    ]
    print(f"one-word changes merged: {sum(merged)} of {len(merged)}")


if __name__ == "__main__":
    main()
