"""Replace this process with TorchServe, for `memesift serve`."""

from memesift_core.errors import UserError
from memesift_core.settings import load_settings
from memesift_local import torchserve
from memesift_local.home import PORTS, Home, is_free


def serve() -> None:
    home = Home(load_settings())
    for name in PORTS["torchserve"]:
        if not is_free(home.ports[name]):
            raise UserError(f"Port {home.ports[name]} is taken. Is {home.path} serving already?")
    command = torchserve.command(home)
    print(f"Serving on http://{home.settings.serve_host}:{home.ports['serve']}", flush=True)
    command.become()
