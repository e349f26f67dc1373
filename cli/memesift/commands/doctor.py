"""`memesift doctor`: run the checks, and print each one's finding or its fault and cure."""

import typer

from memesift.connect import this_home
from memesift_local.doctor import run_checks


def doctor() -> None:
    faults = 0
    for name, is_well, finding in run_checks(this_home()):
        print(f"{'ok   ' if is_well else 'FAULT'} {name}: {finding}", flush=True)
        faults += not is_well
    raise typer.Exit(bool(faults))
