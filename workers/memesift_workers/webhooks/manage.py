"""What an admin does with webhooks. Each function raises `UserError` for bad input.

An address may be private or on loopback, so the caller must let only an admin in.
"""

import base64
import secrets
from collections.abc import Collection
from contextlib import closing
from datetime import timedelta
from typing import get_args

import httpx
from sqlalchemy import Connection

from memesift_core.errors import UserError
from memesift_workers.domain.verdicts import Action
from memesift_workers.store import changes, feed, webhooks
from memesift_workers.store.database import Database
from memesift_workers.store.webhooks import Progress
from memesift_workers.webhooks.payload import ping_delivery
from memesift_workers.webhooks.sender import Sender

# For this long after a rotation, deliveries are signed with the old secret too.
OVERLAP = timedelta(hours=24)
MAX_URL = 2_048

_LATE_SECONDS = 300


def add(
    connection: Connection, who: str, url: str, actions: Collection[str] = ()
) -> tuple[int, str]:
    """Subscribe an address to the verdicts from now on. Return its number and its secret."""
    if unknown := sorted(set(actions) - set(get_args(Action))):
        raise UserError(f"There is no action {unknown[0]!r}. Use allow, review or remove.")
    url, secret, position = _checked(url), _new_secret(), feed.end(connection)
    number = webhooks.add(connection, url, sorted(set(actions)), secret, who, position)
    changes.record(connection, who, "webhooks", f"Added webhook {number}, at {_host(url)}.")
    return number, secret


def remove(connection: Connection, who: str, number: int) -> None:
    """End a subscription. What it has not been sent is never sent."""
    host = _host(webhooks.get(connection, number).url)
    webhooks.remove(connection, number)
    changes.record(connection, who, "webhooks", f"Removed webhook {number}, at {host}.")


def move(connection: Connection, who: str, number: int, url: str) -> None:
    """Give a subscriber a new address. It keeps its cursor and its secret."""
    webhooks.set_url(connection, number, _checked(url))
    changes.record(connection, who, "webhooks", f"Moved webhook {number} to {_host(url)}.")


def rotate_secret(connection: Connection, who: str, number: int) -> str:
    """Give a subscriber a new secret, and return it."""
    webhooks.set_secret(connection, number, secret := _new_secret(), OVERLAP)
    changes.record(connection, who, "webhooks", f"Rotated the secret of webhook {number}.")
    return secret


def skip(connection: Connection, who: str, number: int) -> None:
    """Give up on the one verdict that a subscriber keeps refusing, so that the others follow."""
    webhooks.get(connection, number)
    if not webhooks.skip(connection, number):
        raise UserError(f"Webhook {number} is not failing, so there is no verdict to skip.")
    changes.record(connection, who, "webhooks", f"Skipped a verdict that webhook {number} refused.")


def ping(database: Database, number: int) -> None:
    """Send a signed ping, whatever the cursor and the back-off say. Blocks."""
    with database.begin() as connection:
        subscriber = webhooks.get(connection, number)
    with closing(Sender()) as sender:
        if failure := sender.send(subscriber, ping_delivery()):
            raise UserError(f"Webhook {number} did not take the ping. {failure.cause}")


def listed(connection: Connection) -> list[Progress]:
    """Return every subscriber's progress, without the login or the query of its address."""
    return [
        each._replace(url=str(httpx.URL(each.url).copy_with(userinfo=b"", query=None)))
        for each in webhooks.listed(connection)
    ]


def fault_of(progress: Progress) -> str | None:
    """Say what is wrong with a subscriber, or return None if it keeps up."""
    behind = f"Webhook {progress.id} is {progress.age_seconds:,.0f} s behind."
    if progress.failures:
        return f"{behind} {progress.last_failure}"
    return behind if progress.age_seconds > _LATE_SECONDS else None


def _host(address: str) -> str:
    """Return what the log of changes may hold of an address. Even its path can be a secret."""
    return httpx.URL(address).netloc.decode()


def _new_secret() -> str:
    return f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"


def _checked(address: str) -> str:
    if len(address) > MAX_URL:
        raise UserError(f"A webhook's address may have up to {MAX_URL:,} characters.")
    try:
        url = httpx.URL(address)
        is_sound = url.scheme in ("http", "https") and url.host and "%" not in url.host
    except (httpx.InvalidURL, ValueError):
        is_sound = False
    if not (is_sound and (url.port is None or 0 < url.port < 2**16)):
        raise UserError("Write a webhook's address as https://host/path or http://host:port/path.")
    return str(url)
