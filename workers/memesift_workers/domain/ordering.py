"""Decide whether a post or delete is newer than what its id already has."""

from dataclasses import dataclass, field, replace

from memesift_workers.domain.events import Event

# How long a delete that came first waits for the post that it overtook.
EARLY_DELETE_MS = 24 * 3600 * 1000
# How far two producers' clocks may differ.
CLOCK_SKEW_MS = 30_000
# The topic of a message that came over HTTP. It is never a replay.
API = "api"

_MAX_TIES = 100
_MAX_RECENT = 20


@dataclass(frozen=True)
class OrderCursor:
    """How far an id has got in the order of its messages."""

    version: int | None
    timestamp_ms: int
    digests: list[str]
    """The messages met at this point of the order, ending with the one in force."""
    early_delete: bool = False
    offset: int = -1
    partition: int | None = None
    """With `offset`, where the message in force lies. One that came over HTTP has no partition."""
    deleted: bool = False
    recent: list[list] = field(default_factory=list)
    """The digest and timestamp of the last few messages, by which a replay of one is known."""
    horizon_ms: int | None = None
    """`recent` holds every message that was stamped after this. None means that it holds none."""
    pictures_from: dict | None = None
    """If the message in force left out the pictures, the cursor of the last one that gave them.

    It is empty if none has.
    """


def admit(last: OrderCursor | None, event: Event) -> tuple[bool, OrderCursor]:
    """Tell whether an event takes effect, and return the id's cursor after it.

    Versions order two messages that both have one, and timestamps otherwise. Where the timestamps
    are so close that a clock may be to blame, the later arrival wins, unless it is a replay.
    """
    record, is_delete = event.record, event.message.event == "delete"
    partition = None if record.topic == API else record.partition
    new = OrderCursor(
        event.message.version,
        record.timestamp_ms,
        [event.digest],
        early_delete=is_delete and (last is None or last.early_delete),
        offset=record.offset,
        partition=partition,
        deleted=is_delete,
    )
    takes_effect, cursor = _compare(last, new, event) if last else (True, new)
    recent, horizon = (last.recent, _horizon(last)) if last else ([], 0)
    if not any(_is_same(each, event) for each in recent):
        recent = [*recent, [event.digest, record.timestamp_ms]]
    horizon = max([horizon, *(at for _, at in recent[:-_MAX_RECENT])])
    if not takes_effect or (event.pictures is None and not is_delete):
        source = last.pictures_from if last else {}
        if takes_effect and last and source is None:
            source = vars(last)
        cursor = replace(cursor, pictures_from=source)
    return takes_effect, replace(cursor, recent=recent[-_MAX_RECENT:], horizon_ms=horizon)


def admit_pictures(last: OrderCursor | None, event: Event) -> OrderCursor | None:
    """Return the cursor after a post whose pictures count, although a newer edit came first.

    That edit left the pictures out. For any other event, return None.
    """
    if not last or last.pictures_from is None or event.pictures is None:
        return None
    if event.message.event != "post" or (whole := admit(last, event))[0]:
        return None
    is_newest, source = admit(
        OrderCursor(**last.pictures_from) if last.pictures_from else None, event
    )
    return replace(whole[1], pictures_from=vars(source)) if is_newest else None


def _compare(last: OrderCursor, new: OrderCursor, event: Event) -> tuple[bool, OrderCursor]:
    unchanged = replace(last, early_delete=new.early_delete)
    if new.version is not None and last.version is not None and new.version != last.version:
        return (True, new) if new.version > last.version else (False, unchanged)
    elapsed, digests = new.timestamp_ms - last.timestamp_ms, last.digests[-_MAX_TIES:]
    if elapsed < 0:
        if not _has_slow_clock(last, new, event):
            return False, unchanged
        return True, replace(new, timestamp_ms=last.timestamp_ms, digests=[*digests, event.digest])
    overtaken = event.late and new.partition == last.partition and new.offset < last.offset
    if overtaken and elapsed <= CLOCK_SKEW_MS:
        return False, unchanged
    if last.early_delete and not new.deleted and elapsed <= EARLY_DELETE_MS:
        return False, replace(new, digests=[event.digest, *last.digests], deleted=True)
    if elapsed > 0 and (new.version is None or last.version is None):
        return True, new
    if event.digest not in last.digests:
        return True, replace(new, digests=[*digests, event.digest])
    if elapsed > 0 and event.digest == last.digests[-1]:  # sent again, as after a failed fetch
        return True, replace(new, digests=last.digests)
    return False, last


def _has_slow_clock(last: OrderCursor, new: OrderCursor, event: Event) -> bool:
    """Tell whether a message with an earlier timestamp was really sent after the one in force.

    A post never gains from the doubt against a delete.
    """
    follows = new.partition is None or (
        new.partition == last.partition and new.offset > last.offset
    )
    return (
        follows
        and new.timestamp_ms > max(last.timestamp_ms - CLOCK_SKEW_MS, _horizon(last))
        and not last.deleted
        and not any(_is_same(each, event) for each in last.recent)
    )


def _horizon(cursor: OrderCursor) -> int:
    return cursor.timestamp_ms if cursor.horizon_ms is None else cursor.horizon_ms


def _is_same(met: list, event: Event) -> bool:
    """Tell whether an event was met before. A dead letter is sent again a millisecond later."""
    digest, timestamp_ms = met
    return digest == event.digest and event.record.timestamp_ms - timestamp_ms in (0, 1)
