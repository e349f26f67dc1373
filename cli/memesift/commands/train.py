"""List the recipes or train a bundle, for `memesift train`."""

from pathlib import Path

from memesift import display
from memesift_core.settings import load_settings
from memesift_models.runtimes.device import uses_cuda
from memesift_trainer.data.own_data import on_own_table, own_table
from memesift_trainer.recipes.recipe import load_recipe, shipped_recipes


def list_recipes() -> None:
    rows = [(name, load_recipe(name).about) for name in shipped_recipes()]
    display.show_table(("recipe", "about"), rows, longest=400)


def train_bundle(recipe_name: str, data: Path, out: Path | None, changes: list[str]) -> None:
    """Train a bundle from a recipe, which is adapted if `data` is a user's table of labels."""
    settings, recipe = load_settings(), load_recipe(recipe_name)
    table = own_table(data)
    recipe = load_recipe((table and recipe.for_own_data) or recipe_name, changes)
    if table:
        recipe, data = on_own_table(recipe, table), table.parent
    from memesift_trainer.training.train import (
        train,  # after the recipe's errors: torch is slow to import
    )

    out = out or settings.home / "bundles" / recipe.name
    device = "cuda" if uses_cuda(settings.device) else "cpu"
    trained = train(recipe, data, out, device, settings.precision)
    manifest = trained.bundle.manifest
    for name, value in manifest.scores.items():
        if name.split("/")[0] in trained.predictions:
            print(f"{value:.3f}  {name}")
    print(f"Wrote {manifest.version}, with its card. To serve it: memesift models use {out}")
