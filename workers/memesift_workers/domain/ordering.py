"""Decide whether a post or delete is newer than what its id already has."""

from dataclasses import dataclass, replace

from memesift_workers.domain.events import Event

# How long a delete that came first waits for the post that it overtook.
EARLY_DELETE_MS = 24 * 3600 * 1000
_MAX_TIES = 100


@dataclass(frozen=True)
class OrderCursor:
    """How far an id has got in the order of its messages."""

    version: int | None
    timestamp_ms: int
    digests: list[str]
    """The messages met at this point of the order, ending with the one in force."""
    early_delete: bool = False
    offset: int = -1
    """The Kafka offset, which orders a parked message against one of the same time."""


def admit(last: OrderCursor | None, event: Event) -> tuple[bool, OrderCursor]:
    """Tell whether an event takes effect, and return the id's cursor after it.

    Versions order two messages that both have one, and timestamps otherwise. Among equals the
    later arrival wins, unless it was met before: that is a replay.
    """
    is_delete = event.message.event == "delete"
    new = OrderCursor(
        event.message.version, event.record.timestamp_ms, [event.digest], offset=event.record.offset
    )
    if last is None:
        return True, replace(new, early_delete=is_delete)
    new = replace(new, early_delete=last.early_delete and is_delete)
    last_unless_post = replace(last, early_delete=new.early_delete)

    if new.version is not None and last.version is not None and new.version != last.version:
        return (True, new) if new.version > last.version else (False, last_unless_post)
    elapsed = new.timestamp_ms - last.timestamp_ms
    if elapsed < 0 or (elapsed == 0 and event.late and last.offset > event.record.offset):
        return False, last_unless_post
    if last.early_delete and not is_delete and elapsed <= EARLY_DELETE_MS:
        return False, replace(new, digests=[event.digest, *last.digests])
    if elapsed > 0 and (new.version is None or last.version is None):
        return True, new
    if event.digest not in last.digests:
        return True, replace(new, digests=[*last.digests[-_MAX_TIES:], event.digest])
    if elapsed > 0 and event.digest == last.digests[-1]:  # sent again, as after a failed fetch
        return True, replace(new, digests=last.digests)
    return False, last
