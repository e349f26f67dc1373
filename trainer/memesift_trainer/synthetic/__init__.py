"""Generate synthetic training data. All of it is model-labelled."""
