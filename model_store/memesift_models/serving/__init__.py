"""Run a bundle for callers: in this process, or behind TorchServe with its client and handler."""
