"""Read the moderators' decisions that retraining learns from, and record its runs."""

from collections.abc import Sequence

from sqlalchemy import Connection, Row

from memesift_workers.store.database import sql
from memesift_workers.store.locks import Lock, try_lock

MOST_DECISIONS = 50_000

# A copy group counts once, by its newest decision. A removal for the post's text is left out, as it
# says nothing about the picture. An erased post is left out too, as it has no analysis.
_DECISIONS = """
    SELECT newest.*, base_scores, halfvec_send(picture_vector) AS picture,
        halfvec_send(text_vector) AS words
    FROM (
        SELECT DISTINCT ON (coalesce(analyses.copy_group, -analyses.id))
            rulings.id, rulings.analysis_id, rulings.action, category, rulings.labels
        FROM rulings JOIN analyses ON analyses.id = rulings.analysis_id
        WHERE undone_at IS NULL AND base_version = :base
            AND NOT (about_words AND rulings.action = 'remove')
        ORDER BY coalesce(analyses.copy_group, -analyses.id), rulings.id DESC
    ) AS newest JOIN analyses ON analyses.id = analysis_id
    ORDER BY newest.id DESC LIMIT :most"""


def decisions(connection: Connection, base_version: str) -> Sequence[Row]:
    """Return the latest decisions, oldest first, on memes that network `base_version` scored."""
    return sql(connection, _DECISIONS, base=base_version, most=MOST_DECISIONS).all()[::-1]


def take_turn(connection: Connection) -> bool:
    """Tell whether no other retrain is running, and keep others out until the transaction ends."""
    sql(connection, "SET LOCAL idle_in_transaction_session_timeout = '30min'")
    return try_lock(connection, Lock.RETRAINING)


def is_due(connection: Connection, hours: float, least_new: int) -> bool:
    """Tell whether the last run is `hours` old, and `least_new` decisions are new.

    A decision is new if it came after the last run that did not fail.
    """
    statement = """
        SELECT NOT EXISTS (
            SELECT FROM retrainings WHERE started_at > now() - :hours * interval '1 hour'
        ) AND (
            SELECT count(*) FROM rulings WHERE undone_at IS NULL
                AND id > (SELECT coalesce(max(last_ruling), 0) FROM retrainings
                    WHERE outcome <> 'failed')
        ) >= :least"""
    return sql(connection, statement, hours=hours, least=least_new).scalar_one()


def record(
    connection: Connection, outcome: str, summary: str, version: str | None, report: str | None
) -> None:
    """Record a retraining run, with the id of the last decision made before it began."""
    statement = """
        INSERT INTO retrainings (started_at, last_ruling, outcome, summary, version, report)
        SELECT now(), coalesce(max(id), 0), :outcome, :summary, :version, :report
        FROM rulings WHERE decided_at <= now()"""
    sql(connection, statement, outcome=outcome, summary=summary, version=version, report=report)


def report(connection: Connection, run: int) -> str | None:
    return sql(connection, "SELECT report FROM retrainings WHERE id = :id", id=run).scalar()


def newest(connection: Connection, before: int | None, limit: int) -> Sequence[Row]:
    """List the runs before an id. One `is_waiting` until its bundle is first promoted."""
    query = """
        SELECT id, started_at, outcome, summary, version, report IS NOT NULL AS has_report,
            outcome = 'waiting' AND NOT EXISTS (
                SELECT FROM promotions WHERE version = retrainings.version
            ) AS is_waiting
        FROM retrainings WHERE CAST(:before AS bigint) IS NULL OR id < :before
        ORDER BY id DESC LIMIT :limit"""
    return sql(connection, query, before=before, limit=limit).all()
