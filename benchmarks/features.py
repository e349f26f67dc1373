"""What speed costs in accuracy: linear probes on the served picture vectors and on the original's.

The original is the picture encoder at 224 pixels in fp32. Its vectors take the longest, once.
"""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import memes
from memesift_models.bundles.manifest import Design
from memesift_models.network.network import Network
from memesift_trainer.data.examples import read_examples
from memesift_trainer.data.splits import copy_groups
from memesift_trainer.evaluation.scores import measure
from memesift_trainer.recipes.recipe import Source, load_recipe
from memesift_trainer.training.trainable_model import TrainableModel

TASKS = {"harm_c": {"harm": "harmful"}, "metmeme": {"emotion": "emotion"}}
REPEATS = 5


def main() -> None:
    parser = memes.parser(__doc__)
    parser.add_argument("--precisions", nargs="+", default=["bf16", "int8"])
    options = parser.parse_args()
    memes.print_conditions(options)
    recipe = load_recipe("default")
    heads = {head.name: head for head in recipe.heads}
    variants = [(recipe.encoders.model_copy(update={"picture_side": 224}), "fp32")]
    variants += [(recipe.encoders, precision) for precision in options.precisions]
    for name, columns in TASKS.items():
        [head] = map(heads.get, columns)
        source = Source(table=f"{name}/labels.csv", labels=columns)
        examples = read_examples([source], heads, options.data)
        rows, labels = [e.row for e in examples], np.array([e.labels[head.name] for e in examples])
        groups, weights = copy_groups(rows), None if head.is_risk else "balanced"
        probe = make_pipeline(StandardScaler(), LogisticRegression(C=0.001, class_weight=weights))
        for encoders, precision in variants:
            model = TrainableModel(Network(Design(encoders=encoders, heads=())), "cpu", precision)
            vectors = model.picture_rows(rows)[:, : model.network.picture.parts[0]].float().numpy()
            figures = []
            for seed in range(options.seed, options.seed + REPEATS):
                folds = StratifiedGroupKFold(5, shuffle=True, random_state=seed)
                scores = cross_val_predict(
                    probe, vectors, labels, groups=groups, cv=folds, method="predict_proba"
                )
                what, figure = next(iter(measure(head, scores, labels).items()))
                figures.append(figure)
            print(f"{name} {what}, {encoders.picture_side} px {precision}: {np.mean(figures):.3f}")


if __name__ == "__main__":
    main()
