"""Count what stands around a post when it arrives, for the rules to ask about."""

from collections import Counter
from collections.abc import Collection, Sequence

from sqlalchemy import Connection

from memesift_workers.store import counts, history

COUNTS = {"group_size", "group_growth", "author_removals"}


class Arrivals:
    """The counts of one batch's groups and authors. They are loaded when the first post needs them.

    Only in a `live` batch does a post count in its group.
    """

    def __init__(
        self, connection: Connection, groups: Sequence[int], authors: Collection[str], live: bool
    ) -> None:
        self._connection, self._groups, self._authors, self._live = (
            connection,
            groups,
            authors,
            live,
        )
        self._sizes: dict[int, tuple[int, float]] | None = None
        self._strikes: Counter[str | None] = Counter()

    def count(self, author: str | None, group: int | None) -> dict[str, int]:
        """Return the values of `COUNTS` for a new post, which joins its group."""
        if self._sizes is None:
            self._sizes = counts.of_groups(self._connection, self._groups)
            if self._authors:
                self._strikes.update(history.strikes(self._connection, self._authors))
        size, growth = 0, 0.0
        if group:
            size, growth = self._sizes.get(group, (0, 0))
            size, growth = self._sizes[group] = (size + self._live, growth + self._live)
        strikes = self._strikes[author]
        return {"group_size": size, "group_growth": round(growth), "author_removals": strikes}

    def add_strike(self, author: str | None) -> None:
        """Count a removal against its author, for the batch's later posts."""
        self._strikes[author] += author is not None
