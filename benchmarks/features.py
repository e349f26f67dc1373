"""What speed costs in accuracy: linear probes on the served picture vectors and on the original's.

The original is the picture encoder at 224 pixels in fp32. Its vectors take the longest, once.
"""

import numpy as np

from benchmarks import memes
from memesift_trainer import probe
from memesift_trainer.examples import read_examples
from memesift_trainer.picture_features import picture_vectors
from memesift_trainer.recipe import load_recipe

TASKS = {"harm_c": "harm", "metmeme": "emotion"}
REPEATS = 5


def main() -> None:
    parser = memes.parser(__doc__)
    parser.add_argument("--precisions", nargs="+", default=["bf16", "int8"])
    options = parser.parse_args()
    memes.print_conditions(options)
    recipe = load_recipe("default")
    variants = [(recipe.encoders.model_copy(update={"picture_side": 224}), "fp32")]
    variants += [(recipe.encoders, precision) for precision in options.precisions]
    for source, head_name in TASKS.items():
        [head] = (head for head in recipe.heads if head.name == head_name)
        examples = [each for each in read_examples(head, options.data) if each.source == source]
        files, labels = [each.image for each in examples], np.array([e.label for e in examples])
        groups = None
        for encoders, precision in variants:
            by_file = picture_vectors(files, encoders, "cpu", precision)
            vectors = np.stack([by_file[file] for file in files])
            if groups is None:
                groups = probe.copy_groups(vectors, [each.text for each in examples])
            scores = [
                probe.score(head, probe.out_of_fold(head, vectors, labels, groups, seed), labels)
                for seed in range(options.seed, options.seed + REPEATS)
            ]
            mean = np.mean([value for _, value in scores])
            print(f"{source} {scores[0][0]}, {encoders.picture_side} px {precision}: {mean:.3f}")


if __name__ == "__main__":
    main()
