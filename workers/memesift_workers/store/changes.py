"""The log of who changed what. Decisions on posts have a log of their own."""

from typing import Literal

from sqlalchemy import Connection

from memesift_workers.store.tables import changes

Area = Literal["policy", "banks", "lists", "users", "webhooks", "models"]


def record(connection: Connection, who: str, area: Area, summary: str) -> None:
    """Note a change in its own transaction. `summary` is one sentence, and holds no secret."""
    connection.execute(changes.insert(), {"who": who, "area": area, "summary": summary})
