"""Fill a store by SQL. Vectors are real memes', perturbed; captions are recombined."""

import csv
import io
import random
import struct
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import psycopg2

from memesift_workers.grouping.keys import filed_under
from memesift_workers.grouping.margins import Line
from memesift_workers.grouping.matching import Member
from memesift_workers.grouping.wording import core_letters

WAVE_SHARE = 0.1
GROUPS_A_FAMILY = 5

# Every tenth post is in the wave, which is group 1. The others have a group each.
_FROM_GROUPS = """
    INSERT INTO analyses (
        image_sha256, reader, model_version, caption, unread_lines, unread, partial, labels, risk,
        fingerprint, picture_vector, text_vector, copy_group, family
    ) SELECT image_sha256, '', '', caption, 0, false, false, '{}', '{}', '', '[0]', '[0]', id,
        family
    FROM copy_groups ORDER BY id;

    INSERT INTO items (
        key, origin, id, revision, decided_at, first_seen_at, analysis_id, open_reports, post_id,
        author, channel, source, status, image_sha256, caption, unread_lines, labels, risk, action,
        reasons, copy_group, family, model_version, policy_version, context, card, urgency
    ) SELECT sha256(convert_to('stream:stored-' || n, 'UTF8')), 'stream', 'stored-' || n, 1, at, at,
        analyses.id, '{}', 'post-' || n / 2, 'author-' || n %% 50000, 'channel-' || n %% 997,
        'policy', 'ok', analyses.image_sha256, analyses.caption, 0,
        labels[1 + n %% cardinality(labels)], scores,
        CASE WHEN flagged THEN 'review' ELSE 'allow' END,
        CASE WHEN flagged THEN jsonb_build_array(jsonb_build_object(
            'code', code, 'rule', code, 'message', 'Made up for a benchmark.'
        )) ELSE '[]' END,
        copy_group, family, '', '', jsonb_build_object('meme_risk', scores),
        CASE WHEN flagged THEN 'group-' || copy_group END, flagged::int * score
    FROM (SELECT %(labels)s::jsonb[] AS labels) AS real_, generate_series(1, %(posts)s) AS n,
    LATERAL (SELECT CASE WHEN n %% 10 = 0 THEN 1 ELSE n - n / 10 END AS own) AS chosen,
    LATERAL (SELECT (abs(hashint4(own)) %% 1000) / 1000.0 AS score) AS drawn,
    LATERAL (
        SELECT score > 0.96 OR own = 1 AS flagged, (ARRAY['hate', 'abuse',
            'harm'])[1 + own %% 3] AS code,
            now() - interval '6 days' * (1 - n::float / %(posts)s) AS at,
            jsonb_build_object('hate', round(score ^ 12, 4), 'abuse', 0.1, 'harm', 0.1) AS scores
    ) AS made,
    LATERAL (SELECT id, image_sha256, caption, copy_group, family FROM analyses
        WHERE id = own) AS analyses;

    INSERT INTO group_counts
    SELECT copy_group, count(*), count(card), min(first_seen_at), max(first_seen_at), count(*) / 144
    FROM items GROUP BY 1;
    INSERT INTO cards SELECT card, count(*), max(urgency) FROM items WHERE card > '' GROUP BY 1;
    INSERT INTO tallies
    SELECT date_trunc('hour', first_seen_at), action, labels->'emotion'->>'label', count(*),
        sum((risk->>'hate')::float), count(*) / 10.0, count(*) / 10.0
    FROM items GROUP BY 1, 2, 3;
    INSERT INTO rulings (decided_at, moderator, action, item_key, copy_group, category, analysis_id)
    SELECT first_seen_at, 'moderator-' || copy_group %% 9, 'allow', key, copy_group, NULL,
        analysis_id
    FROM items WHERE copy_group %% 50 = 7;
    INSERT INTO feed (key, value) SELECT id, '{}' FROM items WHERE copy_group %% 10 = 7"""
_INDEXES = """
    SELECT indexrelid::regclass, pg_get_indexdef(indexrelid) FROM pg_index
    WHERE NOT indisunique
        AND indrelid = ANY('{families,copy_groups,group_keys,analyses,items}'::regclass[])"""
_REFERENCES = "SET session_replication_role = replica"  # they hold by construction


def perturbed(vectors: np.ndarray, cosine: float, chance: np.random.Generator) -> np.ndarray:
    noise = chance.standard_normal(vectors.shape, np.float32) / np.sqrt(vectors.shape[-1])
    moved = cosine * vectors + np.sqrt(1 - cosine**2) * noise
    return moved / np.linalg.norm(moved, axis=-1, keepdims=True)


def fill(
    address: str, posts: int, real: list[Member], labels: list[str], data: Path, seed: int
) -> None:
    """`address` is an empty, migrated database. Indexes are built afterwards, which is quicker."""
    chance, pick = np.random.default_rng(seed), random.Random(seed)
    groups = posts - round(posts * WAVE_SHARE)
    with (data / "templates/captions.csv").open(encoding="utf-8", newline="") as file:
        halves = [part for row in csv.DictReader(file) for part in row["text"].split(" | ")]
    pictures, looks = (
        np.array([getattr(m, name) for m in real], np.float32)
        for name in ("vector", "template_vector")
    )
    parents = chance.integers(len(real), size=groups // GROUPS_A_FAMILY)
    families = perturbed(looks[parents], 0.6, chance)
    model = real[0]
    with psycopg2.connect(address) as connection, connection.cursor() as cursor:
        cursor.execute(
            f"{_REFERENCES}; SET maintenance_work_mem = '1GB'; SET work_mem = '256MB'; {_INDEXES}"
        )
        indexes = cursor.fetchall()
        cursor.execute("".join(f"DROP INDEX {name};" for name, _ in indexes))
        _copy(cursor, "families (template, vector)", ((model.template, each) for each in families))
        for start in range(0, groups, 20_000):
            ids = np.arange(start, min(groups, start + 20_000))
            own = np.where(
                ids < len(families), ids, (len(families) * chance.random(len(ids)) ** 3).astype(int)
            )
            vectors = (
                perturbed(pictures[parents[own]], 0.85, chance),
                perturbed(families[own], 0.9, chance),
            )
            members = [
                replace(
                    model,
                    image_sha256=f"{id_:064x}",
                    vector=v,
                    template_vector=t,
                    lines=[Line(pick.choice(halves)), Line(pick.choice(halves))],
                )
                for id_, v, t in zip(ids, *vectors, strict=True)
            ]
            rows = list(zip((ids + 1).tolist(), (own + 1).tolist(), members, strict=True))
            _copy(
                cursor,
                "copy_groups (family, image_sha256, caption, fingerprint, template, vector, "
                "template_vector)",
                (
                    (
                        f,
                        m.image_sha256,
                        " ".join(e.text for e in m.lines),
                        m.fingerprint,
                        m.template,
                        m.vector,
                        m.template_vector,
                    )
                    for _, f, m in rows
                ),
            )
            _copy(
                cursor,
                "group_keys",
                ((key, id_) for id_, f, m in rows for key in filed_under(core_letters(m.lines), f)),
            )
        cursor.execute(_FROM_GROUPS, {"posts": posts, "labels": labels})
        cursor.execute("".join(f"{definition};" for _, definition in indexes))
    connection.autocommit = True
    connection.cursor().execute("VACUUM ANALYZE")
    connection.close()


def _copy(cursor: psycopg2.extensions.cursor, target: str, rows: Iterable[tuple]) -> None:
    """In Postgres's binary form."""

    def field(value: int | str | np.ndarray) -> bytes:
        if isinstance(value, np.ndarray):
            return (
                struct.pack(">ihh", 4 + 2 * len(value), len(value), 0)
                + value.astype(">f2").tobytes()
            )
        content = struct.pack(">q", value) if isinstance(value, int) else value.encode()
        return struct.pack(">i", len(content)) + content

    body = b"".join(struct.pack(">h", len(row)) + b"".join(map(field, row)) for row in rows)
    whole = b"PGCOPY\n\xff\r\n\0" + bytes(8) + body + b"\xff\xff"
    cursor.copy_expert(f"COPY {target} FROM STDIN (FORMAT binary)", io.BytesIO(whole))
