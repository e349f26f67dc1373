"""Self-hosted streaming moderation for memes: the command, and a small Python API."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from memesift.api import Client, Judge, Outage, UserError, Verdict, judge

__all__ = ["Client", "Judge", "Outage", "UserError", "Verdict", "judge"]


def __getattr__(name: str) -> Any:
    """Import the API on first use, so that the command, which also loads this, starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'memesift' has no attribute {name!r}")
    from memesift import api

    return getattr(api, name)
