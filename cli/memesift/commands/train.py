from pathlib import Path

from memesift_models.runtimes.device import uses_cuda
from memesift_trainer.recipe import load_recipe
from memesift_workers.settings import load_settings


def train_bundle(recipe_name: str, data: Path, out: Path | None) -> None:
    settings, recipe = load_settings(), load_recipe(recipe_name)
    from memesift_trainer.train import train  # after the recipe's errors: torch is slow to import

    out = out or settings.home / "bundles" / recipe.name
    device = "cuda" if uses_cuda(settings.device) else "cpu"
    manifest = train(recipe, data, out, device, settings.precision).manifest
    for name, value in manifest.scores.items():
        print(f"{value:.3f}  {name}")
    print(f"Wrote {manifest.version}. To serve it, set MEMESIFT_BUNDLE={out.resolve()}")
