"""Show verdicts and the stack in a terminal. Users' text is never read as markup."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from memesift_models.bundles.manifest import RISKS

_COLOURS = {"allow": "green", "review": "yellow", "remove": "red"}
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_CAPTION_WIDTH = 90


def console(stderr: bool = False) -> Console:
    """Create a Rich console. Output that goes to a file is not squeezed into 80 columns."""
    result = Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=False)
    if not result.is_terminal:
        result.width = 160
    return result


def plain(text: str) -> str:
    """Make untrusted text safe to print, by replacing control characters and lone surrogates."""
    return _CONTROLS.sub(" ", text.encode(errors="backslashreplace").decode())


def show_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], longest: int = 200
) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(Text(plain(str(cell))[:longest]) for cell in row))
    console().print(table)


def verdict_table(verdicts: Iterable[dict[str, Any]], id_prefix: str = "") -> Table:
    """Build a table of verdicts, leaving `id_prefix` off the start of each id."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column("id", overflow="fold")
    table.add_column("action", overflow="fold", min_width=6)
    for name in (*RISKS, "group"):
        table.add_column(name, justify="right", no_wrap=True)
    table.add_column("emotion", no_wrap=True)
    table.add_column("caption", overflow="fold")
    for verdict in verdicts:
        risk, labels = verdict["risk"] or {}, verdict["labels"] or {}
        caption = Text(plain(verdict["caption"] or ""))
        caption.truncate(_CAPTION_WIDTH, overflow="ellipsis")
        reasons = [Text(plain(each["message"]), "yellow") for each in verdict["reasons"]]
        table.add_row(
            Text(plain(verdict["id"].removeprefix(id_prefix))),
            Text(verdict["action"], _COLOURS[verdict["action"]]),
            *(f"{risk[name]:.2f}" if name in risk else "" for name in RISKS),
            str(verdict["copy_group"] or ""),
            labels.get("emotion", {}).get("label", ""),
            Text("\n").join(filter(None, [caption, *reasons])),
        )
    return table


def addresses(status: dict[str, Any]) -> str:
    """Format the stack's addresses, leaving out the database's because it holds a password."""
    return (
        f"  Console  {status['console_url']}\n"
        f"  Kafka    {status['kafka']}\n"
        f"  Metrics  {status['metrics_url']}\n"
        f"  Logs     {status['home']}/logs\n"
        "  Postgres `memesift status --json` gives its address"
    )
