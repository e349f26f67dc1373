"""Store the console's users, sessions, API tokens and one-time links.

Passwords and tokens are stored only as hashes.
"""

import hashlib
import re
import secrets
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from functools import cache
from typing import Literal, NamedTuple, get_args

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import Connection, Row

from memesift_core.errors import UserError
from memesift_workers.store.database import sql

# Each role may do all that those before it may, except that a viewer may not submit messages.
Role = Literal["service", "viewer", "moderator", "admin"]
Kind = Literal["session", "api", "password_link", "login_link"]

LEAST_PASSWORD = 10
SESSION = timedelta(hours=12)

_LIFETIMES = {"session": SESSION, "password_link": timedelta(days=3), "login_link": SESSION}
_NAME = re.compile(r"\w[\w.@+-]{0,63}")
_HASHER = PasswordHasher()


class User(NamedTuple):
    """A user of the console or the HTTP API."""

    name: str
    role: Role

    def may(self, least: Role) -> bool:
        """Tell whether the user has the role `least` or a higher one."""
        return get_args(Role).index(self.role) >= get_args(Role).index(least)


def add(connection: Connection, name: str, role: Role) -> None:
    if not _NAME.fullmatch(name):
        raise UserError("A user's name is up to 64 letters, digits and . @ + -, without spaces.")
    adding = "INSERT INTO users VALUES (lower(:name), :role) ON CONFLICT DO NOTHING"
    if not sql(connection, adding, name=name, role=role).rowcount:
        raise UserError(f"There is a user {name} already.")


def exists(connection: Connection, name: str) -> bool:
    return bool(sql(connection, "SELECT 1 FROM users WHERE name = lower(:name)", name=name).first())


def get(connection: Connection, name: str) -> User:
    query = "SELECT name, role FROM users WHERE name = lower(:name)"
    if not (row := sql(connection, query, name=name).first()):
        raise UserError(f"There is no user {name}.")
    return User(*row)


def count_admins(connection: Connection) -> int:
    return sql(connection, "SELECT count(*) FROM users WHERE role = 'admin'").scalar_one()


def remove(connection: Connection, name: str) -> None:
    _change(connection, "DELETE FROM users", name)


def set_role(connection: Connection, name: str, role: Role) -> None:
    _change(connection, "UPDATE users SET role = :role", name, role=role)


def set_password(connection: Connection, name: str, password: str) -> None:
    """Set a user's password, and end their sessions and one-time links. API tokens stay valid."""
    if len(password) < LEAST_PASSWORD:
        raise UserError(f"A password needs at least {LEAST_PASSWORD} characters.")
    _change(connection, "UPDATE users SET password_hash = :hash", name, hash=_HASHER.hash(password))
    sql(connection, "DELETE FROM tokens WHERE name = lower(:name) AND kind <> 'api'", name=name)


def check_password(connection: Connection, name: str, password: str) -> bool:
    """Tell whether a password is right.

    The check takes just as long for an unknown name, so timing does not reveal who has an account.
    """
    query = "SELECT password_hash FROM users WHERE name = lower(:name)"
    stored = sql(connection, query, name=name).scalar()
    with suppress(VerificationError):
        return _HASHER.verify(stored or _dummy_hash(), password)
    return False


def listed(connection: Connection) -> Sequence[Row]:
    statement = """SELECT name, role, created_at, password_hash IS NOT NULL AS has_password,
        (SELECT max(expires_at) FROM tokens WHERE name = users.name AND kind = 'password_link'
            AND expires_at > now()) AS link_until,
        ARRAY(SELECT id FROM tokens WHERE name = users.name AND kind = 'api' ORDER BY id) AS tokens
        FROM users ORDER BY name"""
    return sql(connection, statement).all()


def issue(connection: Connection, name: str, kind: Kind, label: str = "") -> str:
    """Create a token for a user and return it. It cannot be read back later."""
    user, token = get(connection, name), secrets.token_hex(24)
    statement = """INSERT INTO tokens (sha256, name, kind, label, expires_at)
        VALUES (:sha, :name, :kind, :label, now() + CAST(:life AS interval))"""
    values = {"name": user.name, "kind": kind, "label": label, "life": _LIFETIMES.get(kind)}
    sql(connection, statement, sha=_digest(token), **values)
    return token


def first_link(connection: Connection) -> str | None:
    """Issue a token that sets `admin`'s password, or return None once any user has a password."""
    if sql(connection, "SELECT 1 FROM users WHERE password_hash IS NOT NULL").first():
        return None
    sql(connection, "INSERT INTO users VALUES ('admin', 'admin') ON CONFLICT DO NOTHING")
    sql(connection, "DELETE FROM tokens WHERE name = 'admin' AND kind = 'password_link'")
    return issue(connection, "admin", "password_link")


def holder(connection: Connection, token: str, kind: Kind, use_up: bool = False) -> User | None:
    """Return the user of a valid, unexpired token, or None. `use_up` also deletes the token."""
    where = "sha256 = :sha AND kind = :kind AND coalesce(expires_at > now(), true)"
    found = (
        f"DELETE FROM tokens WHERE {where} RETURNING name"
        if use_up
        else f"SELECT name FROM tokens WHERE {where}"
    )
    statement = f"WITH found AS ({found}) SELECT name, role FROM found JOIN users USING (name)"
    row = sql(connection, statement, sha=_digest(token), kind=kind).first()
    return User(*row) if row else None


def number_of(connection: Connection, token: str) -> int:
    query = "SELECT id FROM tokens WHERE sha256 = :sha"
    return sql(connection, query, sha=_digest(token)).scalar_one()


def api_tokens(connection: Connection) -> Sequence[Row]:
    query = """SELECT id, name, role, label, tokens.created_at FROM tokens JOIN users USING (name)
        WHERE kind = 'api' ORDER BY id"""
    return sql(connection, query).all()


def revoke(connection: Connection, number: int) -> str:
    """Delete an API token, and return its user's name."""
    statement = "DELETE FROM tokens WHERE id = :id AND kind = 'api' RETURNING name"
    if not (name := sql(connection, statement, id=number).scalar()):
        raise UserError(f"There is no token {number}. `memesift users list` gives their numbers.")
    return name


def end_links(connection: Connection, name: str) -> None:
    links = "kind IN ('password_link', 'login_link')"
    sql(connection, f"DELETE FROM tokens WHERE name = lower(:name) AND {links}", name=name)


def delete_expired_tokens(connection: Connection) -> None:
    sql(connection, "DELETE FROM tokens WHERE expires_at < now()")


def _change(connection: Connection, statement: str, name: str, **values: str) -> None:
    """Run an UPDATE or DELETE on one user. Raises `UserError` if there is no such user."""
    if not sql(connection, f"{statement} WHERE name = lower(:name)", name=name, **values).rowcount:
        raise UserError(f"There is no user {name}.")


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()


@cache
def _dummy_hash() -> str:
    return _HASHER.hash(secrets.token_hex())
