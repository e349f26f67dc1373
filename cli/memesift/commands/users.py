"""Manage the console's users and API tokens, for `memesift users`."""

import sys
from enum import StrEnum
from typing import Annotated, Any

import typer
from sqlalchemy import Connection

from memesift import display
from memesift.connect import this_home, transaction, who
from memesift_console.links import password_link
from memesift_local import probes
from memesift_workers.administration import accounts
from memesift_workers.store import users

app = typer.Typer(no_args_is_help=True)

Roles = StrEnum("Roles", ["service", "viewer", "moderator", "admin"])
Name = Annotated[str, typer.Argument(help="The name that they log in with.")]
FromInput = Annotated[
    bool, typer.Option("--password-stdin", help="Read the password from standard input.")
]


@app.command("list", epilog="Example: memesift users list")
def list_users() -> None:
    """List the users, with the numbers of their API tokens."""
    with transaction() as connection:
        rows = [
            (
                each.name,
                each.role,
                "set" if each.has_password else "not set",
                ", ".join(map(str, each.tokens)),
            )
            for each in users.listed(connection)
        ]
    display.show_table(("name", "role", "password", "tokens"), rows)


@app.command(epilog="Example: memesift users add NAME --role moderator")
def add(
    name: Name,
    role: Annotated[Roles, typer.Option(help="What they may do.")] = Roles["viewer"],
    from_input: FromInput = False,
) -> None:
    """Add a user, and print the one-time link at which they choose a password.

    A service needs no password, but a token from `memesift users token`.
    """
    chosen: Any = role.value
    with transaction() as connection:
        accounts.add(connection, who(), name, chosen)
        if chosen != "service":
            _give_password(connection, name, from_input)


@app.command(epilog="Example: memesift users password NAME")
def password(name: Name, from_input: FromInput = False) -> None:
    """Print a one-time link at which a user chooses a new password.

    It ends their older links, and lifts a lockout.
    """
    with transaction() as connection:
        _give_password(connection, name, from_input)


@app.command(epilog="Example: memesift users role NAME admin")
def role(name: Name, role: Roles) -> None:
    """Change a user's role, at once."""
    chosen: Any = role.value
    with transaction() as connection:
        accounts.set_role(connection, who(), name, chosen)


@app.command(epilog="Example: memesift users remove NAME")
def remove(name: Name) -> None:
    """Remove a user, with their sessions and tokens. Their decisions stay."""
    with transaction() as connection:
        accounts.remove(connection, who(), name)


@app.command(epilog="Example: memesift users token NAME")
def token(name: Name, label: Annotated[str, typer.Option(help="What it is for.")] = "") -> None:
    """Print a new API token, which acts with the user's role. It is shown only now."""
    with transaction() as connection:
        issued = accounts.create_token(connection, who(), name, label)
    print(issued)


@app.command(epilog="Example: memesift users revoke 3")
def revoke(number: Annotated[int, typer.Argument(help="From `memesift users list`.")]) -> None:
    """Revoke an API token."""
    with transaction() as connection:
        accounts.revoke_token(connection, who(), number)


def _give_password(connection: Connection, name: str, from_input: bool) -> None:
    """Set the password from standard input, or print a one-time link for choosing one."""
    if from_input:
        accounts.set_password(connection, who(), name, sys.stdin.readline().rstrip("\r\n"))
    else:
        address = probes.console_url(this_home().settings)
        print(password_link(address, accounts.issue_password_link(connection, who(), name)))
