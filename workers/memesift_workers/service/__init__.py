"""Long-running processes: the stream worker with its upkeep, and TorchServe's bundle swapping."""
