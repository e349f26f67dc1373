"""Manage the addresses to which verdicts are posted, for `memesift webhooks`."""

import sys
from typing import Annotated

import typer

from memesift import display
from memesift.connect import this_home, transaction, who
from memesift_local.store import opened
from memesift_workers.webhooks import manage

app = typer.Typer(no_args_is_help=True)

Url = Annotated[str, typer.Argument(help="An http or https address. It may be on loopback.")]
Number = Annotated[int, typer.Argument(help="From `memesift webhooks list`.")]


@app.command(epilog="Example: memesift webhooks add https://example.org/hooks --action remove")
def add(
    url: Url,
    actions: Annotated[
        list[str] | None,
        typer.Option(
            "--action",
            help="Only posts that have had this action: allow, review or remove. Repeat it for "
            "several.",
            show_default=False,
        ),
    ] = None,
) -> None:
    """Post every verdict from now on to an address, and print the secret that signs them."""
    with transaction() as connection:
        number, secret = manage.add(connection, who(), url, actions or ())
    print(f"Added webhook {number}. Its secret is shown only now:", file=sys.stderr)
    print(secret)


@app.command("list", epilog="Example: memesift webhooks list")
def list_webhooks() -> None:
    """List the webhooks, and how far behind each one is."""
    with transaction() as connection:
        rows = [
            (
                each.id,
                each.url,
                ", ".join(each.actions) or "all",
                f"{each.age_seconds:,.0f} s",
                each.failures,
                each.last_failure or "",
            )
            for each in manage.listed(connection)
        ]
    display.show_table(("number", "address", "actions", "behind", "failures", "cause"), rows)


@app.command(epilog="Example: memesift webhooks test 1")
def test(number: Number) -> None:
    """Send a signed ping from this machine, and say what came of it."""
    with opened(this_home()) as database:
        manage.ping(database, number)
    print(f"Webhook {number} took the ping.")


@app.command(epilog="Example: memesift webhooks rotate 1")
def rotate(number: Number) -> None:
    """Print a new secret. For 24 hours, deliveries are signed with the old one too."""
    with transaction() as connection:
        secret = manage.rotate_secret(connection, who(), number)
    print(secret)


@app.command(epilog="Example: memesift webhooks move 1 https://example.org/new-hooks")
def move(number: Number, url: Url) -> None:
    """Change a webhook's address. The verdicts that wait for it go to the new one."""
    with transaction() as connection:
        manage.move(connection, who(), number, url)


@app.command(epilog="Example: memesift webhooks skip 1")
def skip(number: Number) -> None:
    """Give up on the one verdict that a webhook keeps refusing."""
    with transaction() as connection:
        manage.skip(connection, who(), number)


@app.command(epilog="Example: memesift webhooks remove 1")
def remove(number: Number) -> None:
    """Remove a webhook. The verdicts that wait for it are not sent."""
    with transaction() as connection:
        manage.remove(connection, who(), number)
