import json

import typer

from memesift import display
from memesift_local import status
from memesift_workers.settings import load_settings


def show_status(as_json: bool) -> None:
    """With `--json`, `ready` is the answer. Without it, so is the exit status."""
    facts = status.status(status.joined(load_settings()))
    if as_json:
        print(json.dumps(facts))
        return
    waiting = ", ".join(name for name, part in facts["parts"].items() if not part["working"])
    print(f"Not ready: no answer from {waiting}." if waiting else "Ready.")
    print(display.addresses(facts))
    raise typer.Exit(not facts["ready"])
