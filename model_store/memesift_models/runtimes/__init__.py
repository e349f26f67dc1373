"""What executes a network: an export of it on a CPU, or PyTorch itself on CUDA."""
