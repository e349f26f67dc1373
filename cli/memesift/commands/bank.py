"""`memesift bank`: keep lists of PDQ hashes."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from memesift import display
from memesift.commands.sources import picture_bytes, pictures_in
from memesift.connect import this_home
from memesift.options import write
from memesift_core.errors import Rejected, UserError
from memesift_core.toml_file import read_text
from memesift_local.store import opened
from memesift_models.media.hashes import bank_hashes
from memesift_workers.moderation.bank_files import HashList, write_list
from memesift_workers.moderation.banks import add_to_bank, remove_from_bank
from memesift_workers.moderation.reevaluate import drain_pending
from memesift_workers.moderation.rulebook import Rulebook
from memesift_workers.store import banks

app = typer.Typer(no_args_is_help=True)

Actions = StrEnum("Actions", ["review", "remove", "none"])
Forms = StrEnum("Forms", ["text", "csv", "json"])
Name = Annotated[str, typer.Argument(help="The bank's name.")]
Action = Annotated[
    Actions | None,
    typer.Option(help="What a match gets. For a new bank, review.", show_default=False),
]
Sealed = Annotated[
    bool | None,
    typer.Option("--sealed/--unsealed", help="Never preview a match.", show_default=False),
]


@app.command("list", epilog="Example: memesift bank list")
def list_banks() -> None:
    """List the banks."""
    with opened(this_home()) as database, database.begin() as connection:
        rows = [
            (b.name, f"{b.size:,}", b.action, "yes" * b.sealed) for b in banks.listed(connection)
        ]
    display.show_table(("bank", "hashes", "action", "sealed"), rows)


@app.command("import", epilog="Example: memesift bank import partners hashes.csv --action remove")
def import_list(
    name: Name,
    file: Annotated[Path, typer.Argument(help="PDQ hashes: a line each, CSV or JSON.")],
    action: Action = None,
    sealed: Sealed = None,
) -> None:
    """Add a list of PDQ hashes to a bank, which is made if need be."""
    listed = HashList(read_text(file), str(file))
    for cause, count in listed.passed_over.items():
        if count:
            print(f"Passed over as {cause}: {count:,}.", file=sys.stderr)
    _add(name, listed.notes, action, sealed)


@app.command(epilog="Example: memesift bank add banned ~/Pictures/banned")
def add(
    name: Name,
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Pictures or folders.")],
    action: Action = None,
    sealed: Sealed = None,
) -> None:
    """Add pictures' hashes to a bank, which is made if need be. The pictures are not kept."""
    notes: dict[bytes, str | None] = {}
    for source in pictures_in(paths):
        hashes = _hashes(source)
        notes |= dict.fromkeys(hashes, display.plain(Path(source).name))
        if not hashes:
            print(f"Too flat to hash, so passed over: {display.plain(source)}", file=sys.stderr)
    _add(name, notes, action, sealed)


@app.command("set", epilog="Example: memesift bank set partners --action review --sealed")
def change(name: Name, action: Action = None, sealed: Sealed = None) -> None:
    """Change a bank's action, or seal it."""
    _add(name, {}, action, sealed, existing=True)


@app.command(epilog="Example: memesift bank export banned --out banned.csv")
def export(
    name: Name,
    out: Annotated[
        Path | None, typer.Option(help="Default: standard output.", show_default=False)
    ] = None,
    form: Annotated[
        Forms | None,
        typer.Option("--format", help="Default: by --out's ending, or text.", show_default=False),
    ] = None,
) -> None:
    """Write a bank's hashes in one of ThreatExchange's forms."""
    by_ending = {".csv": "csv", ".json": "json"}.get(out.suffix.lower() if out else "", "text")
    chosen: Any = form.value if form else by_ending
    with opened(this_home()) as database, database.begin() as connection:
        text = "".join(write_list(banks.entries(connection, name), chosen))
    if out:
        write(out, text)
    else:
        print(text, end="")


@app.command(epilog="Example: memesift bank remove banned mistake.png")
def remove(
    name: Name,
    entries: Annotated[
        list[str] | None, typer.Argument(metavar="[HASH|PICTURE]...", show_default=False)
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Delete the whole bank.")] = False,
) -> None:
    """Take hashes out of a bank. What only they matched is judged again."""
    if bool(entries) == everything:
        raise UserError("Name the hashes or pictures to take out, or give --all.")
    hashes = [
        bits
        for each in entries or ()
        for bits in (_hashes(each) if Path(each).is_file() else HashList(each, each).notes)
    ]
    home = this_home()
    with opened(home) as database:
        with database.begin() as connection:
            count = remove_from_bank(connection, name, None if everything else hashes)
        drain_pending(database, Rulebook.open(home.settings))
    print(f"Took {count:,} hashes out of {name}.")


def _hashes(source: str) -> list[bytes]:
    try:
        return bank_hashes(picture_bytes(source))
    except Rejected as error:
        raise UserError(f"{source}: {error}") from None


def _add(
    name: str,
    notes: dict[bytes, str | None],
    action: Any,
    sealed: bool | None,
    existing: bool = False,
) -> None:
    home = this_home()
    with opened(home) as database:
        with database.begin() as connection:
            if existing:
                banks.id_of(connection, name)
            added = add_to_bank(connection, name, notes, action and action.value, sealed)
            [bank] = (each for each in banks.listed(connection) if each.name == name)
        drain_pending(database, Rulebook.open(home.settings))
    print(f"Added {added:,} hashes. {name} has {bank.size:,}, and its action is {bank.action}.")
