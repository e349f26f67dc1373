"""The command line."""

import os
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from memesift_models.errors import Outage, UserError

app = typer.Typer(
    help="Self-hosted streaming moderation for memes. Settings are MEMESIFT_* variables.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Sources = Annotated[
    list[str], typer.Argument(metavar="PATH...", help="Files, folders or http(s) addresses.")
]


@app.command(epilog="Example: MEMESIFT_HOME=~/memes memesift up")
def up() -> None:
    """Start Kafka, Postgres, TorchServe and a worker on loopback, until Ctrl-C."""
    from memesift.commands.up import up

    up()


@app.command(epilog="Example: memesift demo --exit")
def demo(
    then_exit: Annotated[bool, typer.Option("--exit", help="Stop after the results.")] = False,
) -> None:
    """Start a stack of its own, send it sample memes and show the results."""
    from memesift.commands.demo import demo

    demo(then_exit)


@app.command(epilog="Example: memesift status --json")
def status(
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Say whether the stack is ready, and where its parts are."""
    from memesift.commands.status import show_status

    show_status(as_json)


@app.command(epilog="Example: memesift send ~/Pictures/memes")
def send(sources: Sources) -> None:
    """Put pictures on memes.incoming, each with its absolute path or address as id."""
    from memesift.commands.send import send_files

    send_files(sources)


@app.command(epilog="Example: memesift scan cat.jpg ~/Pictures/memes --json")
def scan(
    sources: Sources,
    as_json: Annotated[bool, typer.Option("--json", help="Print one verdict a line.")] = False,
) -> None:
    """Judge pictures now, without Kafka or Java."""
    from memesift.commands.scan import scan_files

    scan_files(sources, as_json)


@app.command(epilog="Example: MEMESIFT_METRICS_PORT=9102 memesift worker")
def worker() -> None:
    """Run one stream worker. Start more to scale out."""
    from memesift.commands.worker import work

    work()


@app.command(epilog="Example: MEMESIFT_SERVE_PORT=8080 memesift serve")
def serve() -> None:
    """Run TorchServe with the bundle."""
    from memesift.commands.serve import serve

    serve()


@app.command(epilog="Example: memesift train default --data ../shared/data --out my-bundle")
def train(
    recipe: Annotated[str, typer.Argument(help="A shipped recipe, or a recipe file.")] = "default",
    data: Annotated[Path, typer.Option(help="The folder of its tables.")] = Path("../shared/data"),
    out: Annotated[
        Path | None, typer.Option(help="Default: bundles/RECIPE in the home.", show_default=False)
    ] = None,
) -> None:
    """Train a bundle."""
    from memesift.commands.train import train_bundle

    train_bundle(recipe, data, out)


def main() -> None:
    # Each picture gets one thread. Pools in numerical libraries would only fight over the cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for number in (signal.SIGINT, signal.SIGTERM):  # a shell's `&` leaves SIGINT ignored
        signal.signal(number, signal.default_int_handler)
    try:
        app(prog_name="memesift")
    except (UserError, Outage) as error:
        sys.exit(f"memesift: {error}")
