"""Define and parse the arguments that several commands share."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer

from memesift_core.errors import UserError

Sources = Annotated[
    list[str], typer.Argument(metavar="PATH...", help="Files, folders or http(s) addresses.")
]
_TIME = "2027-01-31, 2027-01-31T09:00 (UTC unless it says), or a time ago: 90m, 24h, 7d."
Since = Annotated[str, typer.Option(metavar="TIME", help=f"From when: {_TIME}")]
Until = Annotated[
    str, typer.Option(metavar="TIME", help="Until when. Default: now.", show_default=False)
]

_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def time_range(since: str, until: str) -> tuple[datetime, datetime]:
    """Parse `--since` and `--until`. An empty `until` means now. Raises `UserError`."""
    start, end = _time(since), _time(until or "0m")
    if start >= end:
        raise UserError("--since must be before --until.")
    return start, end


def write(out: Path, content: str | bytes) -> None:
    """Write a command's output file, and say so. Raises `UserError`."""
    try:
        out.write_bytes(content.encode() if isinstance(content, str) else content)
    except OSError as error:
        raise UserError(f"Cannot write {out}: {error.strerror}.") from None
    print(f"Wrote {out}.")


def _time(text: str) -> datetime:
    try:
        if ago := re.fullmatch(r"(\d+) ?([mhdw])", text.strip().lower()):
            return datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
        time = datetime.fromisoformat(text.strip())
    except (ValueError, OverflowError):
        raise UserError(f"Cannot read the time {text!r}. Write {_TIME}") from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)
