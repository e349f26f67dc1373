"""Gather what a moderator is shown of a post, with the token that stands for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, Row

from memesift_workers.domain.outcomes import EDITED
from memesift_workers.moderation.decide import Seen
from memesift_workers.store import cards, history, posts, reports
from memesift_workers.store.queries.context import AuthorRecord, author_record, channels_of

MOST_REPORTS = 200
MOST_EVENTS = 200
MOST_CHANNELS = 8


class AlikeReports(NamedTuple):
    """Reports of one kind that give the same reason."""

    kind: str
    reason: str | None
    times: int
    first_at: datetime
    last_at: datetime
    last_id: int
    reporters: list[str]


@dataclass(frozen=True)
class Shown:
    post: Row
    reports: Sequence[Row]
    """The oldest open reports of the post's card, which are those that a decision answers."""
    has_more_reports: bool
    earlier_editions: Sequence[Row]
    """What the post said before, if it has been edited since it was removed."""
    card: Row | None
    """The state of the card on which the post waits."""
    author: AuthorRecord | None
    channels: Sequence[str]
    """The first channels of its wave by name. One over `MOST_CHANNELS` says that there are more."""

    @property
    def token(self) -> str:
        return str(Seen.of(self.post, self.reports))

    @property
    def captions(self) -> str | None:
        return posts.as_post(self.post).captions

    @property
    def is_held_by_bank(self) -> bool:
        return any(match.holds for match in posts.as_post(self.post).banks)

    def alike_reports(self) -> list[AlikeReports]:
        alike: dict[tuple[str, str | None], list[Row]] = {}
        for each in self.reports:
            alike.setdefault((each.kind, each.reason or None), []).append(each)
        return [
            AlikeReports(
                *said,
                len(rows),
                rows[0].received_at,
                rows[-1].received_at,
                rows[-1].id,
                _reporters(rows),
            )
            for said, rows in alike.items()
        ]


def _reporters(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(each.reporter for each in rows if each.reporter))


def shown_of(connection: Connection, post: Row) -> Shown:
    """Complete a row of `items` that has its `last_decided_at`."""
    found = reports.shown_with(connection, post.key, MOST_REPORTS + 1)
    is_edited = any(reason["code"] == EDITED.code for reason in post.reasons)
    events = history.of_post(connection, post.key, MOST_EVENTS) if is_edited else []
    editions = [each for each in events if each.caption is not None or each.text is not None]
    return Shown(
        post,
        found[:MOST_REPORTS],
        len(found) > MOST_REPORTS,
        editions[:-1],
        cards.state(connection, post.card) if post.card else None,
        author_record(connection, post.author) if post.author else None,
        channels_of(connection, post.copy_group, MOST_CHANNELS + 1) if post.size > 1 else (),
    )
