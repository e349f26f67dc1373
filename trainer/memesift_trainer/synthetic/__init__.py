"""Training data that the trainer makes itself. All of it is model-labelled."""
