"""`memesift models`: list bundles and switch between them."""

from pathlib import Path
from typing import Annotated

import typer

from memesift import display
from memesift.connect import live_config, opener, this_home, who
from memesift_local.home import Home
from memesift_local.store import opened
from memesift_models.bundles.bundle import DEFAULT_BUNDLE, MANIFEST_FILE, Bundle, ServingConfig
from memesift_models.bundles.card import model_card
from memesift_models.bundles.manifest import Manifest
from memesift_models.serving.opener import try_out
from memesift_workers.service.live_bundle import fetch_bundle
from memesift_workers.service.promotions import make_live, roll_back
from memesift_workers.store import bundles
from memesift_workers.store.database import Database

app = typer.Typer(invoke_without_command=True)

_NAME = "A version, a name from `memesift models list`, or a bundle's folder."


@app.callback()
def _by_default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        list_bundles()


@app.command("list", epilog="Example: memesift models list")
def list_bundles() -> None:
    """List the shipped bundle, those trained in this home, and those in the store."""
    home = this_home()
    known = {name: Bundle.open(folder).manifest for name, folder in _folders(home).items()}
    with opened(home) as database:
        with database.begin() as connection:
            stored = [
                Manifest.model_validate_json(row.manifest) for row in bundles.versions(connection)
            ]
        live = {each.manifest.version for each in live_config(database, home.settings).bundles()}
    on_disk = {manifest.version for manifest in known.values()}
    named = [*known.items(), *(("", each) for each in stored if each.version not in on_disk)]
    rows = [
        ("live" * (m.version in live), name, m.version, ", ".join(head.name for head in m.heads))
        for name, m in named
    ]
    display.show_table(("", "name", "version", "heads"), rows)


@app.command(epilog="Example: memesift models show default")
def show(name: Annotated[str, typer.Argument(help=f"{_NAME} Default: the live one.")] = "") -> None:
    """Print a bundle's card: its data, terms, scores and known failures."""
    print(model_card(chosen(this_home(), name).bundle.manifest), end="")


@app.command(epilog="Example: memesift models use alfred")
def use(
    name: Annotated[str, typer.Argument(help=_NAME)],
    alone: Annotated[
        bool, typer.Option("--alone", help="Without the default beside it, even if it lacks risks.")
    ] = False,
) -> None:
    """Make a bundle live. Every `memesift serve` swaps to it within seconds."""
    home = this_home()
    with opened(home) as database:
        config = ServingConfig(_find(home, database, name), alone)
        analyzer = opener(home.settings)(config)
        try_out(analyzer)
        with database.begin() as connection:
            make_live(connection, config, ServingConfig.from_settings(home.settings), who())
    print(f"{analyzer.describe().version} is live.")


@app.command(epilog="Example: memesift models rollback")
def rollback() -> None:
    """Go back to the bundle that was live before this one."""
    home = this_home()
    with opened(home) as database:
        with database.begin() as connection:
            roll_back(connection, who())
        print(f"{live_config(database, home.settings).bundle.manifest.version} is live.")


def chosen(home: Home, name: str) -> ServingConfig:
    """Return the named bundle alone, or without a name, what is live."""
    if folder := _on_disk(home, name):
        return ServingConfig(Bundle.open(folder), alone=True)
    with opened(home) as database:
        return (
            ServingConfig(_find(home, database, name), True)
            if name
            else live_config(database, home.settings)
        )


def _folders(home: Home) -> dict[str, Path]:
    trained = sorted(home.path.glob(f"bundles/*/{MANIFEST_FILE}"))
    names = {"default": "default-trained"}
    return {"default": DEFAULT_BUNDLE} | {
        names.get(f.parent.name, f.parent.name): f.parent for f in trained
    }


def _on_disk(home: Home, name: str) -> Path | None:
    return _folders(home).get(name) or (
        Path(name).resolve() if name and Path(name).is_dir() else None
    )


def _find(home: Home, database: Database, name: str) -> Bundle:
    if folder := _on_disk(home, name):
        return Bundle.open(folder)
    for bundle in map(Bundle.open, _folders(home).values()):
        if bundle.manifest.version == name:
            return bundle
    with database.begin() as connection:
        return fetch_bundle(connection, name)
