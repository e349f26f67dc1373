"""Train a recipe into a bundle, stage by stage."""
