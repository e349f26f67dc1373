"""The TorchServe half of `benchmarks.gpu`."""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from memesift_core.settings import Settings
from memesift_local import downloads, probes, torchserve
from memesift_local.home import Home
from memesift_models.serving.client import Endpoint
from tests.harness import eventually

_CLIENTS = 64


def has_java() -> bool:
    return bool(shutil.which("java"))


@contextmanager
def serving(
    folder: Path, bundle: Path, device: str
) -> Iterator[Callable[[list[tuple[str, bytes]]], object]]:
    """Run TorchServe on the system's Java.

    Yields a function that sends (model name, body) pairs.
    """
    home = Home(Settings(home=folder, bundle=bundle, device=device, reader="served"))
    with patch.object(downloads, "java", lambda: Path(shutil.which("java"))):
        command = torchserve.command(home)
    before = Path.cwd()
    os.chdir(command.folder)  # its sockets are found through this process's working directory
    server = command.start(subprocess.DEVNULL, subprocess.DEVNULL)
    try:
        eventually(lambda: probes.check("torchserve", home.settings), 300)
        url = home.settings.torchserve_url
        models = {
            name: Endpoint(url, name, 120) for name in torchserve.served_models(home.settings)
        }
        with ThreadPoolExecutor(_CLIENTS) as clients:
            yield lambda requests: list(clients.map(lambda r: models[r[0]].post(r[1]), requests))
    finally:
        server.terminate()
        server.wait()
        os.chdir(before)
