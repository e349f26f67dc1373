"""The period that a page, its downloads or a report covers, and the steps of its charts."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Annotated

from fastapi import Query

from memesift_core.errors import UserError

_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)
_MOST_STEPS = 93
_Day = Annotated[date | None, Query(ge=date(1970, 1, 1), le=date(2999, 12, 31))]


@dataclass(frozen=True)
class Period:
    """The time from `start` to just before `end`. `days` is set if it is the last few days."""

    start: datetime
    end: datetime
    days: int | None = None

    @classmethod
    def last(cls, days: int) -> "Period":
        """Return the last days, as whole steps of which the newest is under way."""
        hour = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
        end = hour + _HOUR if days <= 2 else hour.replace(hour=0) + _DAY
        return cls(end - days * _DAY, end, days)

    @classmethod
    def of_dates(cls, first: date, last: date) -> "Period":
        """Return whole days in UTC, both included. Raises `UserError`."""
        if first > last:
            raise UserError(f"The period cannot start on {first}, because it ends on {last}.")
        start, end = (
            datetime(each.year, each.month, each.day, tzinfo=UTC) for each in (first, last)
        )
        return cls(start, end + _DAY)

    @property
    def step(self) -> timedelta:
        """Return an hour, a day, or as few weeks as keep a chart readable."""
        span = self.end - self.start
        if span <= _MOST_STEPS * _DAY:
            return _HOUR if span <= 2 * _DAY else _DAY
        return timedelta(weeks=-(-span // timedelta(weeks=_MOST_STEPS)))

    @property
    def last_day(self) -> date:
        return (self.end - timedelta.resolution).date()

    @property
    def query(self) -> dict[str, object]:
        """Return the parameters with which a link asks for the same period."""
        if self.days:
            return {"days": self.days}
        return {"since": self.start.date(), "until": self.last_day}

    def __str__(self) -> str:
        if not any(each.hour or each.minute for each in (self.start, self.end)):
            return f"{self.start:%F} to {self.last_day:%F} UTC"
        return f"{self.start:%F %R} to {self.end:%F %R} UTC"


def chosen_period(usual_days: int) -> Callable[..., Period]:
    """Build a dependency that reads the last `days`, or the dates `since` and `until`."""

    def read(
        days: Annotated[int, Query(ge=1, le=36_500)] = usual_days,
        since: _Day = None,
        until: _Day = None,
    ) -> Period:
        if not (since or until):
            return Period.last(days)
        last = until or datetime.now(UTC).date()
        return Period.of_dates(since or last - (days - 1) * _DAY, last)

    return read
