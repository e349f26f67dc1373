"""`memesift bank`: keep lists of PDQ hashes."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from memesift import display
from memesift.commands.sources import picture_bytes, pictures_in
from memesift.connect import this_home, who
from memesift.options import write
from memesift_core.errors import Rejected, UserError
from memesift_core.toml_file import read_text
from memesift_local.store import opened
from memesift_models.media.hashes import bank_hashes
from memesift_workers.moderation.bank_files import HashList, write_list
from memesift_workers.moderation.bank_warnings import before_adding, before_removing
from memesift_workers.moderation.banks import add_to_bank, remove_from_bank, settings_of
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
Category = Annotated[
    str | None,
    typer.Option(help='The category of its removals, or "" for none.', show_default=False),
]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask. Only a terminal is ever asked.")]


@app.command("list", epilog="Example: memesift bank list")
def list_banks() -> None:
    """List the banks."""
    with opened(this_home()) as database, database.begin() as connection:
        rows = [
            (b.name, f"{b.size:,}", b.action, "yes" * b.sealed, b.category or "")
            for b in banks.listed(connection)
        ]
    display.show_table(("bank", "hashes", "action", "sealed", "category"), rows)


@app.command("import", epilog="Example: memesift bank import partners hashes.csv --action remove")
def import_list(
    name: Name,
    file: Annotated[Path, typer.Argument(help="PDQ hashes: a line each, CSV or JSON.")],
    action: Action = None,
    sealed: Sealed = None,
    category: Category = None,
    yes: Yes = False,
) -> None:
    """Add a list of PDQ hashes to a bank, which is made if need be."""
    listed = HashList(read_text(file), str(file))
    for sentence in listed.skipped():
        print(sentence, file=sys.stderr)
    _add(name, listed.notes, action, sealed, category, yes)


@app.command(epilog="Example: memesift bank add banned ~/Pictures/banned")
def add(
    name: Name,
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Pictures or folders.")],
    action: Action = None,
    sealed: Sealed = None,
    category: Category = None,
    yes: Yes = False,
) -> None:
    """Add pictures' hashes to a bank, which is made if need be. The pictures are not kept."""
    notes: dict[bytes, str | None] = {}
    for source in pictures_in(paths):
        hashes = _hashes(source)
        notes |= dict.fromkeys(hashes, display.plain(Path(source).name))
        if not hashes:
            print(f"Too flat to hash, so passed over: {display.plain(source)}", file=sys.stderr)
    _add(name, notes, action, sealed, category, yes)


@app.command("set", epilog="Example: memesift bank set partners --action review --sealed")
def change(
    name: Name,
    action: Action = None,
    sealed: Sealed = None,
    category: Category = None,
    yes: Yes = False,
) -> None:
    """Change a bank's action or category, or seal it."""
    _add(name, {}, action, sealed, category, yes, existing=True)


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
    yes: Yes = False,
) -> None:
    """Take hashes out of a bank. What only they matched is judged again."""
    if bool(entries) == everything:
        raise UserError("Name the hashes or pictures to take out, or give --all.")
    hashes = [
        bits
        for each in entries or ()
        for bits in (_hashes(each) if Path(each).is_file() else HashList(each, each).notes)
    ]
    home, going = this_home(), None if everything else hashes
    rulebook = Rulebook.open(home.settings)
    with opened(home) as database:
        with database.begin() as connection:
            warnings = before_removing(connection, rulebook.policy.refresh(connection), name, going)
        _confirm(warnings, yes)
        with database.begin() as connection:
            count = remove_from_bank(connection, who(), name, going)
        drain_pending(database, rulebook)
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
    category: str | None,
    yes: bool,
    existing: bool = False,
) -> None:
    home, asked = this_home(), (action and action.value, sealed, category)
    rulebook = Rulebook.open(home.settings)
    with opened(home) as database:
        with database.begin() as connection:
            if existing:
                banks.id_of(connection, name)
            if category:
                rulebook.policy.refresh(connection).wording.require_category(category)
            before = banks.named(connection, name)
            warnings = before_adding(connection, name, notes, settings_of(before, *asked))
        _confirm(warnings, yes)
        with database.begin() as connection:
            added = add_to_bank(connection, who(), name, notes, *asked)
            [bank] = (each for each in banks.listed(connection) if each.name == name)
        drain_pending(database, rulebook)
    if known := len(notes) - added:
        print(f"Passed over as in the bank already: {known:,}.", file=sys.stderr)
    made = "" if before else f"Made the bank {name}. "
    print(
        f"{made}Added {added:,} hashes. {name} has {bank.size:,}, and its action is {bank.action}."
    )


def _confirm(warnings: list[str], yes: bool) -> None:
    """Show what a change would do, and wait for a person at a terminal to agree."""
    for each in warnings:
        print(display.plain(each), file=sys.stderr)
    if warnings and not yes and sys.stdin.isatty() and not typer.confirm("Go on?", err=True):
        raise UserError("Nothing was changed.")
