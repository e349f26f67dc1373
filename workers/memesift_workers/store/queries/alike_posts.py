"""Sort a copy group's posts into kinds that any decision treats alike."""

from sqlalchemy import Connection

from memesift_workers.store.database import sql

# A post that has a decision of its own, or a held removal, is a kind by itself.
_KINDS = """
    SELECT (array_agg(key))[1], count(*) FROM (
        SELECT * FROM items WHERE copy_group = :group AND pictures IS NULL
        UNION ALL SELECT * FROM items
        WHERE key IN (SELECT item_key FROM post_pictures WHERE copy_group = :group)
    ) AS items WHERE origin = 'stream' AND key <> :but AND (:everywhere OR channel = :channel)
    GROUP BY channel, action, open_reports, banks, audit, starts_with(card, 'group-'),
        jsonb_path_query_array(fired, '$[*].keyvalue() ? (@.key != "message").value'),
        jsonb_path_query_array(pictures, '$[*].analysis_id'),
        CASE WHEN held_removal IS NOT NULL
            OR key IN (SELECT item_key FROM rulings WHERE copy_group = :group)
            OR pictures IS NOT NULL AND key IN (SELECT item_key FROM rulings) THEN key END"""


def in_group(
    connection: Connection, group: int, channel: str | None, but: bytes
) -> dict[bytes, int]:
    """Return one post's key and a count for each kind, in one channel or with None in all."""
    values = {"group": group, "channel": channel, "everywhere": channel is None, "but": but}
    return {bytes(key): count for key, count in sql(connection, _KINDS, **values)}
