"""Declare the commands and their options. Each command's work is done in `commands`."""

import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperArgument, TyperOption

from memesift.options import Since, Sources, Until
from memesift_core.errors import Outage, UserError

app = typer.Typer(
    help="Self-hosted streaming moderation for memes. Settings are MEMESIFT_* variables.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

# Commands that have commands of their own.
_GROUPS = {
    "policy": "Check, try out, apply and roll back the rules.",
    "bank": "Keep lists of PDQ hashes, and say what a match gets.",
    "lists": "Keep the word lists that rules can ask about.",
    "models": "List bundles, read their cards and switch between them.",
    "dead": "List rejected messages by cause, and send them again.",
    "users": "Manage the console's users and their API tokens.",
    "webhooks": "Post signed verdicts to your site.",
}
BundleName = Annotated[
    str,
    typer.Option(
        help="A bundle's name, version or folder. Default: the live one.", show_default=False
    ),
]


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"memesift {version('memesift')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Take the options that come before any command."""


@app.command(epilog="Example: MEMESIFT_HOME=~/memes memesift up")
def up() -> None:
    """Start Kafka, Postgres, TorchServe, a worker, the console and the trainer, until Ctrl-C."""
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
    part: Annotated[str, typer.Option(help="Only this one, for a probe.", show_default=False)] = "",
) -> None:
    """Say whether the stack is ready, and where its parts are."""
    from memesift.commands.status import show_status

    show_status(as_json, part)


@app.command(epilog="Example: memesift send ~/Pictures/memes")
def send(sources: Sources) -> None:
    """Put pictures on the incoming topic, each with its absolute path or address as id."""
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


@app.command(epilog="Example: MEMESIFT_CONSOLE_PORT=8000 memesift console")
def console(
    link: Annotated[
        bool, typer.Option(help="Print admin's one-time link, until someone has a password.")
    ] = True,
) -> None:
    """Run the moderators' console and the HTTP API."""
    from memesift.commands.console import console

    console(link)


@app.command(epilog='Example: memesift search --describe "cat at a dinner table"')
def search(
    words: Annotated[
        list[str] | None, typer.Argument(help="Words of the caption.", show_default=False)
    ] = None,
    picture: Annotated[
        Path | None, typer.Option(help="Find its copies and its family.", show_default=False)
    ] = None,
    describe: Annotated[str, typer.Option(help="What the picture shows.", show_default=False)] = "",
    limit: Annotated[
        int, typer.Option(min=1, max=10_000, help="The most copy groups to list.")
    ] = 20,
    as_json: Annotated[bool, typer.Option("--json", help="Print one verdict a line.")] = False,
) -> None:
    """Find memes, from the stream and from scans, by words, picture or description."""
    from memesift.commands.search import search_memes

    search_memes(" ".join(words or ()), picture, describe, limit, as_json)


@app.command(epilog="Example: memesift report ~/Pictures/memes --out memes.html")
def report(
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PATH]...", help="Default: the stream's memes.", show_default=False
        ),
    ] = None,
    since: Since = "7d",
    until: Until = "",
    paper_grouping: Annotated[
        bool,
        typer.Option("--paper-grouping", help="Chain memes at a cosine of 0.8, as the paper does."),
    ] = False,
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path("report.html"),
) -> None:
    """Write one HTML file on a folder or a time range: groups, emotions and words."""
    from memesift.commands.report import write_report

    write_report(paths or [], since, until, paper_grouping, out)


@app.command(epilog="Example: memesift train alfred --data ~/labelled-memes")
def train(
    recipe: Annotated[str, typer.Argument(help="A shipped recipe, or a recipe file.")] = "default",
    data: Annotated[
        Path, typer.Option(help="A table of labels or its folder, or a folder of data sets.")
    ] = Path("../shared/data"),
    out: Annotated[
        Path | None, typer.Option(help="Default: bundles/RECIPE in the home.", show_default=False)
    ] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="TOML", help="Change the recipe: 'seed = 2'.", show_default=False
        ),
    ] = None,
    listing: Annotated[bool, typer.Option("--list", help="List the shipped recipes.")] = False,
) -> None:
    """Train a bundle. Run it again after a kill, and it goes on from where it was."""
    from memesift.commands.train import list_recipes, train_bundle

    if listing:
        list_recipes()
    else:
        train_bundle(recipe, data, out, changes or [])


@app.command(epilog="Example: memesift evaluate --data ~/labelled-memes --label harm=harmful")
def evaluate(
    data: Annotated[Path, typer.Option(help="A table of labels, or its folder.")],
    bundle: Annotated[
        str,
        typer.Argument(
            help="A bundle's name, version or folder. Default: the live one.", show_default=False
        ),
    ] = "",
    labels: Annotated[
        list[str] | None,
        typer.Option("--label", metavar="HEAD=COLUMN", help="Default: columns named after heads."),
    ] = None,
    held_out: Annotated[
        bool, typer.Option("--held-out", help="Only rows whose split is not train.")
    ] = False,
    out: Annotated[Path, typer.Option(help="The report, with plots.")] = Path("evaluation.html"),
) -> None:
    """Score a bundle: each class with intervals, a confusion matrix, and calibration."""
    from memesift.commands.evaluate import evaluate_bundle

    evaluate_bundle(bundle, data, labels or [], held_out, out)


@app.command(epilog="Example: memesift explain cat.jpg --label emotion=joy")
def explain(
    file: Annotated[Path, typer.Argument(help="A picture.")],
    label: Annotated[
        str,
        typer.Option(
            help="A risk, a label, or LABEL=CLASS. Default: the first, emotion.", show_default=False
        ),
    ] = "",
    bundle: BundleName = "",
    out: Annotated[
        Path | None, typer.Option(help="Default: FILE.LABEL.png, here.", show_default=False)
    ] = None,
) -> None:
    """Draw which regions and which words drove a label or a risk."""
    from memesift.commands.explain import explain_file

    explain_file(file, label, bundle, out)


@app.command(epilog="Example: memesift retrain --out report.html")
def retrain(
    out: Annotated[
        Path | None, typer.Option(help="The report. Default: in the home.", show_default=False)
    ] = None,
    schedule: Annotated[
        bool, typer.Option("--schedule", help="Keep running, and retrain when due.")
    ] = False,
    if_due: Annotated[
        bool, typer.Option("--if-due", help="Do nothing unless it is due or asked for.")
    ] = False,
) -> None:
    """Learn from moderators' decisions, and promote the result if it passes the gate."""
    from memesift.commands.retrain import retrain_on_schedule, retrain_once

    if schedule:
        retrain_on_schedule()
    retrain_once(out, if_due)


@app.command(epilog="Example: memesift rescore --since 24h")
def rescore(since: Since, until: Until = "") -> None:
    """Apply the live bundle and policy to stored memes, and publish what changes."""
    from memesift.commands.rescore import rescore_range

    rescore_range(since, until)


@app.command(epilog="Example: memesift erase --author user-42")
def erase(
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", show_default=False)] = None,
    posts: Annotated[
        list[str] | None, typer.Option("--post", help="Every picture with this post_id.")
    ] = None,
    authors: Annotated[
        list[str] | None, typer.Option("--author", help="All by this author.")
    ] = None,
) -> None:
    """Erase posts everywhere, for good. Only a marker stays, against a replay."""
    from memesift.commands.erase import erase_posts

    erase_posts(ids or [], posts or [], authors or [])


@app.command(epilog="Example: memesift backup memesift.dump")
def backup(file: Annotated[Path, typer.Argument(help="The file to write.")]) -> None:
    """Write all that Postgres holds to one file, while the stream goes on."""
    from memesift.commands.backup import back_up

    back_up(file)


@app.command(epilog="Example: MEMESIFT_HOME=~/new-home memesift restore memesift.dump")
def restore(file: Annotated[Path, typer.Argument(help="From `memesift backup`.")]) -> None:
    """Fill an empty database from a backup."""
    from memesift.commands.backup import restore

    restore(file)


@app.command(epilog="Example: memesift doctor")
def doctor() -> None:
    """Check servers, topics, migrations, models, disk and GPU, and say how to fix a fault."""
    from memesift.commands.doctor import doctor

    doctor()


@app.command(epilog="Example: memesift download")
def download(
    only_models: Annotated[
        bool, typer.Option("--only-models", help="And Java, but no Kafka or Postgres.")
    ] = False,
) -> None:
    """Download all that memesift needs, for a machine or an image with no network."""
    from memesift.commands.download import download

    download(["torchserve"] * only_models)


@app.command(epilog="Example: memesift schema verdict > verdict.schema.json")
def schema(name: Annotated[str, typer.Argument(help="message or verdict.")]) -> None:
    """Print the JSON Schema of a message or a verdict."""
    from memesift.commands.schema import print_schema

    print_schema(name)


def _add_groups() -> None:
    """Register the command groups, importing only the one being run to keep `--help` quick."""
    for name, summary in _GROUPS.items():
        wanted = sys.argv[1:2] == [name]
        group = import_module(f"memesift.commands.{name}").app if wanted else typer.Typer()
        app.add_typer(group, name=name, help=summary, epilog=f"Example: memesift {name} --help")


def _hide_types_in_help() -> None:
    """Keep `<bool>` and `<list[str]>` out of the help for flags and positional arguments.

    Typer has no setting for this. A version that lacks the method is left as it is.
    """
    if describe := getattr(TyperOption, "display_type_rich", None):

        def for_option(option: TyperOption, ctx: Any) -> str:
            return "" if option.is_flag else describe(option, ctx)

        def for_argument(argument: TyperArgument, ctx: Any) -> str:
            shown = argument.display_type(ctx)
            return shown if "|" in shown else ""  # a list of choices is worth showing

        TyperOption.display_type_rich = for_option  # type: ignore[assignment]
        TyperArgument.display_type_rich = for_argument  # type: ignore[assignment]


def run() -> None:
    """Run the command line, and report a `UserError` or an `Outage` without a traceback."""
    _add_groups()
    _hide_types_in_help()
    try:
        app(prog_name="memesift")
    except (UserError, Outage) as error:
        sys.exit(f"memesift: {error}")
