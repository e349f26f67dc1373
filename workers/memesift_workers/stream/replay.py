"""Put dead letters back on the incoming topic."""

from contextlib import closing

from memesift_workers.store import dead_letters
from memesift_workers.store.database import Database
from memesift_workers.stream.brokers import Brokers


def replay(database: Database, brokers: Brokers, code: str, post: str, everything: bool) -> int:
    """Send the matching dead letters again, and return how many were sent.

    A message that fails again becomes a new dead letter.
    """
    with database.begin() as connection:
        after, last = 0, dead_letters.newest(connection)
    sent: set[str] = set()
    with brokers.as_outage(), closing(brokers.producer()) as producer:
        while True:
            with database.begin() as connection:
                letters = dead_letters.replayable(connection, code, post, everything, after, last)
                if not letters:
                    return len(sent)
                for _, id_, value, timestamp_ms in letters:
                    if id_ not in sent:
                        # Date it just after the original, so a later edit or delete still wins.
                        options = {"key": id_.encode(), "timestamp_ms": timestamp_ms + 1}
                        producer.send(brokers.incoming, bytes(value), **options).get()
                        sent.add(id_)
                dead_letters.forget(connection, [letter.id for letter in letters])
            after = letters[-1].id
