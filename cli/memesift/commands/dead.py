"""List and replay rejected messages, for `memesift dead`."""

from typing import Annotated

import typer

from memesift import display
from memesift.connect import this_home
from memesift_local.store import opened
from memesift_workers.store import dead_letters
from memesift_workers.stream.brokers import Brokers
from memesift_workers.stream.replay import replay as send_again

app = typer.Typer(invoke_without_command=True)

Code = Annotated[
    str, typer.Option(help="Only this cause, such as fetch_failed.", show_default=False)
]
Id = Annotated[str, typer.Option("--id", help="Only this id.", show_default=False)]


@app.callback()
def _by_cause(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        with opened(this_home()) as database, database.begin() as connection:
            rows = [
                (r.code, r.count, r.standing, f"{r.last:%F %R}", r.message)
                for r in dead_letters.by_cause(connection)
            ]
        display.show_table(
            ("cause", "letters", "still rejected", "last (UTC)", "for example"), rows
        )


@app.command("list", epilog="Example: memesift dead list --code fetch_failed")
def list_letters(
    code: Code = "", id_: Id = "", limit: Annotated[int, typer.Option(min=1)] = 50
) -> None:
    """List the newest dead letters."""
    with opened(this_home()) as database, database.begin() as connection:
        letters = dead_letters.listed(connection, code, id_, limit)
    rows = [(f"{at:%F %R}", post, error["code"], error["message"]) for post, error, at in letters]
    display.show_table(("when (UTC)", "id", "cause", "message"), rows)


@app.command(epilog="Example: memesift dead replay --code url_refused")
def replay(code: Code = "", id_: Id = "") -> None:
    """Send again those that are retryable, or that you name. None overrides a later message."""
    home = this_home()
    with opened(home) as database:
        count = send_again(
            database, Brokers(home.settings), code, id_, everything=bool(code or id_)
        )
    print(f"Sent {count:,} again.")
