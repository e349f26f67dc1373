"""Train, evaluate and retrain bundles."""
