"""Choose the runtime for this machine."""

from pathlib import Path

from memesift_core.errors import UserError
from memesift_core.hardware import Device, Precision
from memesift_models.bundles.bundle import Bundle
from memesift_models.runtimes.runtime import Runtime


def has_gpu_driver() -> bool:
    return any(Path(file).exists() for file in ("/dev/nvidiactl", "/dev/dxg"))


def uses_cuda(device: Device) -> bool:
    """Tell whether this device setting means a GPU here. Raises `UserError` if "cuda" finds none.

    Importing torch takes seconds, so "auto" asks it only where NVIDIA's driver is present.
    """
    if device == "cpu" or (device == "auto" and not has_gpu_driver()):
        return False
    import torch

    if device == "cuda" and not torch.cuda.is_available():
        raise UserError("The device is set to cuda, but PyTorch finds no GPU.")
    return torch.cuda.is_available()


def open_runtime(
    bundle: Bundle, device: Device, precision: Precision, threads: int, gpu: int = 0
) -> Runtime:
    """Open a bundle's runtime. The first time, this blocks to download and export the encoders."""
    if uses_cuda(device):
        from memesift_models.network.network import Network
        from memesift_models.runtimes.cuda import CudaRuntime

        return CudaRuntime(Network.trained(bundle), gpu)
    from memesift_models.runtimes.cpu import CpuRuntime

    return CpuRuntime(bundle, precision, threads)
