"""`memesift lists`: keep the word lists that rules can ask about."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from memesift import display
from memesift.connect import this_home, who
from memesift.options import write
from memesift_core.toml_file import read_bytes
from memesift_local.store import opened
from memesift_workers.moderation.list_files import MAX_FILE_BYTES, read_list
from memesift_workers.moderation.list_search import finish_searches
from memesift_workers.moderation.rulebook import Rulebook
from memesift_workers.moderation.word_lists import (
    ListChange,
    add_to_list,
    delete_list,
    remove_from_list,
)
from memesift_workers.store import word_lists

app = typer.Typer(no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="The list's name.")]
Terms = Annotated[list[str], typer.Argument(metavar="TERM...", help="Words, or quoted phrases.")]


@app.command("list", epilog="Example: memesift lists list")
def list_lists() -> None:
    """List the word lists."""
    with opened(this_home()) as database, database.begin() as connection:
        rows = [
            (each.name, f"{each.size:,}", f"{each.changed_at:%F %R}")
            for each in word_lists.listed(connection)
        ]
    display.show_table(("list", "terms", "changed"), rows)


@app.command("import", epilog="Example: memesift lists import scams scams.csv --replace")
def import_list(
    name: Name,
    file: Annotated[Path, typer.Argument(help="Terms: a line each, CSV, TSV or a JSON array.")],
    column: Annotated[
        str | None, typer.Option(help="The heading of the terms' column.", show_default=False)
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Take out the terms that the file lacks.")
    ] = False,
) -> None:
    """Add a file's terms to a list, which is made if need be."""
    terms, layout = read_list(read_bytes(file, MAX_FILE_BYTES + 1), str(file), column)
    print(f"Read {len(terms):,} terms, starting with {terms[0]!r}, as {layout}.")
    _change(add_to_list, name, terms, replace)


@app.command(epilog='Example: memesift lists add scams "free crypto" giveaway')
def add(name: Name, terms: Terms) -> None:
    """Add terms to a list, which is made if need be."""
    _change(add_to_list, name, terms)


@app.command(epilog="Example: memesift lists remove scams giveaway")
def remove(name: Name, terms: Terms) -> None:
    """Take terms out of a list. What only they matched is judged again."""
    _change(remove_from_list, name, terms)


@app.command(epilog="Example: memesift lists export scams --out scams.txt")
def export(
    name: Name,
    out: Annotated[
        Path | None, typer.Option(help="Default: standard output.", show_default=False)
    ] = None,
) -> None:
    """Show a list's terms, or write them to a file, one on each line."""
    with opened(this_home()) as database, database.begin() as connection:
        terms = word_lists.terms(connection, word_lists.find(connection, name).id)
    if out:
        write(out, "".join(f"{term}\n" for term in terms))
    else:
        print("".join(f"{display.plain(term)}\n" for term in terms), end="")


@app.command(epilog="Example: memesift lists delete scams")
def delete(name: Name) -> None:
    """Delete a whole list. What it matched is judged again."""
    _change(delete_list, name)


def _change(use_case: Callable[..., ListChange], name: str, *arguments: Any) -> None:
    home = this_home()
    with opened(home) as database:
        with database.begin() as connection:
            added, removed, size = use_case(connection, who(), name, *arguments)
        print(f"Added {added:,} terms and took out {removed:,}. {name} has {size:,}.", flush=True)
        finish_searches(database, Rulebook.open(home.settings))
