"""Manage users and their API tokens. Each function raises `UserError` for bad input.

`who` is the one who makes the change, as the log of changes will name them.
"""

from sqlalchemy import Connection

from memesift_core.errors import UserError
from memesift_workers.store import changes, login_attempts, users
from memesift_workers.store.locks import Lock, lock
from memesift_workers.store.users import Role

MAX_LABEL = 100


def add(connection: Connection, who: str, name: str, role: Role) -> None:
    users.add(connection, name, role)
    changes.record(connection, who, "users", f"Added the user {name.lower()} as {role}.")


def set_role(connection: Connection, who: str, name: str, role: Role) -> None:
    """Change a user's role at once. The only admin cannot be demoted."""
    user = _locked(connection, name)
    if user.role != role:
        _keep_an_admin(connection, user)
        users.set_role(connection, name, role)
        summary = f"Changed the role of {user.name} from {user.role} to {role}."
        changes.record(connection, who, "users", summary)


def remove(connection: Connection, who: str, name: str) -> None:
    """Remove a user with their sessions and tokens. The only admin cannot be removed."""
    user = _locked(connection, name)
    _keep_an_admin(connection, user)
    users.remove(connection, name)
    changes.record(connection, who, "users", f"Removed the user {user.name}.")


def issue_password_link(connection: Connection, who: str, name: str) -> str:
    """Return the token of a link that sets a password. It ends older links, and lifts a lockout."""
    user = _locked(connection, name)
    users.end_links(connection, name)
    login_attempts.clear(connection, user.name)
    changes.record(connection, who, "users", f"Made a password link for {user.name}.")
    return users.issue(connection, name, "password_link")


def set_password(connection: Connection, who: str, name: str, password: str) -> None:
    """Set a password. This ends the user's sessions and links, and lifts a lockout."""
    users.set_password(connection, name, password)
    login_attempts.clear(connection, name)
    changes.record(connection, who, "users", f"Set the password of {name.lower()}.")


def create_token(connection: Connection, who: str, name: str, label: str = "") -> str:
    """Return a new API token, which acts with its user's role. It cannot be read back later."""
    if len(label) > MAX_LABEL:
        raise UserError(f"A token's label may have up to {MAX_LABEL} characters.")
    token = users.issue(connection, name, "api", label.strip())
    summary = f"Created API token {users.number_of(connection, token)} for {name.lower()}."
    changes.record(connection, who, "users", summary)
    return token


def revoke_token(connection: Connection, who: str, number: int) -> None:
    name = users.revoke(connection, number)
    changes.record(connection, who, "users", f"Revoked API token {number} of {name}.")


def _locked(connection: Connection, name: str) -> users.User:
    """Read a user under the lock, so that two admins cannot each demote the other."""
    lock(connection, Lock.ADMINISTERING)
    return users.get(connection, name)


def _keep_an_admin(connection: Connection, leaving: users.User) -> None:
    if leaving.role == "admin" and users.count_admins(connection) == 1:
        raise UserError(f"{leaving.name} is the only admin. Make someone else an admin first.")
