"""Train each paper's headline recipe, and ALFRED's ablations, over several seeds."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks import memes
from memesift_core.settings import load_settings
from memesift_models.runtimes.device import uses_cuda
from memesift_trainer.recipes.recipe import load_recipe
from memesift_trainer.training.train import train

ALFRED = ("", "-no-emotion", "-concatenation", "-co-attention", "-early-fusion")
RECIPES = (
    *(f"alfred{each}" for each in ALFRED),
    "dsc",
    "medeep",
    "browallia",
    "distilbert-emotions",
)
TASKS = {
    "emotion": ["emotion"],
    "text_emotion": ["text_emotion"],
    "A": ["sentiment"],
    "B": ["is_humorous", "is_sarcastic", "is_offensive", "motivational"],
    "C": ["humour", "sarcasm", "offensive", "motivational"],
}


def by_task(scores: dict[str, float]) -> dict[str, float]:
    """Average the heads' scores into a score for each of the papers' tasks."""
    by_head = {(name.split("/")[0], name.split("/")[2]): value for name, value in scores.items()}
    return {
        f"{task} {measure}": float(np.mean([by_head[head, measure] for head in heads]))
        for task, heads in TASKS.items()
        for measure in ("macro_f1", "weighted_f1", "accuracy")
        if all((head, measure) in by_head for head in heads)
    }


def main() -> None:
    parser = memes.parser(__doc__)
    parser.add_argument("--recipes", nargs="+", default=RECIPES)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    memes.print_conditions(options)
    settings = load_settings()
    device = "cuda" if uses_cuda(settings.device) else "cpu"
    for name in options.recipes:
        runs = []
        for seed in range(options.seed, options.seed + options.seeds):
            recipe = load_recipe(name, [f"seed = {seed}"])
            with tempfile.TemporaryDirectory() as out:
                trained = train(recipe, options.data, Path(out), device, settings.precision)
            runs.append(by_task(trained.bundle.manifest.scores))
        for measure in runs[0]:
            values = [run[measure] for run in runs]
            print(f"{name}: {measure} {np.mean(values):.3f} ± {np.std(values):.3f}", flush=True)


if __name__ == "__main__":
    main()
