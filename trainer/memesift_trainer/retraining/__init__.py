"""Learn from moderators' decisions. It works on stored vectors, and needs no PyTorch."""
