"""The network, written once in PyTorch: a picture tower, a text tower, and heads on both."""
