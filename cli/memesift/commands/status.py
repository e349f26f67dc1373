"""Say whether the stack is ready and where its parts are, for `memesift status`."""

import json

import typer

from memesift import display
from memesift_core.errors import UserError
from memesift_core.settings import load_settings
from memesift_local import probes, status
from memesift_local.home import PORTS


def show_status(as_json: bool, only: str) -> None:
    """Print the stack's status, or silently probe the one part that `only` names.

    With `--json`, the `ready` field gives the answer. Without it, the exit status does too.
    """
    home = status.joined(load_settings())
    if only:
        if only not in PORTS:
            raise UserError(f"The parts are {', '.join(PORTS)}.")
        raise typer.Exit(not probes.check(only, home.settings))
    facts = status.status(home)
    if as_json:
        print(json.dumps(facts))
        return
    waiting = ", ".join(name for name, part in facts["parts"].items() if not part["working"])
    if failing := facts["keeps_exiting"]:
        print(f"Not ready: {failing[0]} keeps exiting. See {home.path}/logs/{failing[0]}.log.")
    else:
        print(f"Not ready: no answer from {waiting}." if waiting else "Ready.")
    for fault in filter(None, (each["fault"] for each in facts["webhooks"])):
        print(fault)
    print(display.addresses(facts))
    raise typer.Exit(not facts["ready"])
