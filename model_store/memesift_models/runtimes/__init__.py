"""Execute a network: an ONNX export of it on a CPU, or PyTorch itself on CUDA."""
