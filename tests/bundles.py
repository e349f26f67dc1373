"""A bundle that can be stored and promoted quickly, and cannot be served."""

from memesift_models.bundles.bundle import WEIGHTS_FILE, write_bundle
from tests.site import MANIFEST


def tiny_bundle(parent, recipe, **fields):
    files = {WEIGHTS_FILE: recipe.encode()}
    return write_bundle(parent / recipe, files, dict(MANIFEST) | {"recipe": recipe} | fields)
