"""Build one-time links into the console."""

from memesift_workers.store import users
from memesift_workers.store.database import Database


def password_link(address: str, token: str) -> str:
    return f"{address}/welcome?token={token}"


def login_link(address: str, token: str) -> str:
    return f"{address}/enter?token={token}"


def offer_first_link(database: Database, address: str) -> None:
    """Print a link for choosing `admin`'s password, unless some user already has a password."""
    with database.begin() as connection:
        token = users.first_link(connection)
    if token:
        print(
            f"Choose admin's password at this one-time link:\n  {password_link(address, token)}",
            flush=True,
        )
