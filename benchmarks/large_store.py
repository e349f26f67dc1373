"""Fill a store by SQL. Vectors are real memes', perturbed; captions are recombined."""

import random
from pathlib import Path

import numpy as np
from sqlalchemy import Connection

from benchmarks import memes
from benchmarks.recorded import MANIFEST, recorded
from memesift_models.serving.analysis import name_scores
from memesift_workers.domain.grouping.candidates import Newcomer
from memesift_workers.domain.grouping.margins import Line
from memesift_workers.domain.grouping.matching import Member
from memesift_workers.store import copy_groups, tables
from memesift_workers.store.bulk import copy, new_ids
from memesift_workers.store.database import Database

WAVE_SHARE = 0.1
GROUPS_A_FAMILY = 5

# Every tenth post is in the wave, which is group 1. The others have a group each.
_POSTS = """
    INSERT INTO items (
        key, origin, id, revision, decided_at, first_seen_at, analysis_id, open_reports, post_id,
        author, channel, source, status, image_sha256, caption, unread_lines, labels, risk, action,
        reasons, copy_group, family, model_version, policy_version, context, card, urgency,
        author_key, post_key
    ) SELECT sha256(convert_to('stream:stored-' || n, 'UTF8')), 'stream', 'stored-' || n, 1, at, at,
        analyses.id, '{}', 'post-' || n / 2, 'author-' || n %% 50000, 'channel-' || n %% 997,
        'policy', 'ok', analyses.image_sha256, analyses.caption, 0,
        labels, scores,
        CASE WHEN flagged THEN 'review' ELSE 'allow' END,
        CASE WHEN flagged THEN jsonb_build_array(jsonb_build_object(
            'code', code, 'rule', code, 'message', 'Made up for a benchmark.'
        )) ELSE '[]' END,
        copy_group, family, '', '', jsonb_build_object('meme_risk', scores),
        CASE WHEN flagged THEN 'group-' || copy_group END, flagged::int * score,
        sha256(convert_to('author-' || n %% 50000, 'UTF8')),
        sha256(convert_to('post-' || n / 2, 'UTF8'))
    FROM generate_series(1, %(posts)s) AS n,
    LATERAL (SELECT CASE WHEN n %% 10 = 0 THEN 1 ELSE n - n / 10 END AS own) AS chosen,
    LATERAL (SELECT (abs(hashint4(own)) %% 1000) / 1000.0 AS score) AS drawn,
    LATERAL (
        SELECT score > 0.96 OR own = 1 AS flagged, (ARRAY['hate', 'abuse',
            'harm'])[1 + own %% 3] AS code,
            now() - interval '6 days' * (1 - n::float / %(posts)s) AS at,
            jsonb_build_object('hate', round(score ^ 12, 4), 'abuse', 0.1, 'harm', 0.1) AS scores
    ) AS made,
    LATERAL (SELECT id, image_sha256, caption, labels, copy_group, family FROM analyses
        WHERE id = own) AS analyses;

    INSERT INTO post_history (
        at, item_key, event, revision, status, action, source, reasons, copy_group, author_key,
        first_seen_at, emotion, risk, caption
    ) SELECT decided_at, key, 'verdict', 1, status, action, source, '{}', copy_group, author_key,
        first_seen_at, labels->'emotion'->>'label', risk, caption
    FROM items;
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


def fill(database: Database, posts: int, data: Path, seed: int) -> None:
    """An empty one. It gets no previews. Indexes are built afterwards, which is quicker."""
    with database.begin() as connection:
        run = connection.exec_driver_sql
        run(f"{_REFERENCES}; SET maintenance_work_mem = '1GB'; SET work_mem = '256MB'")
        indexes = run(_INDEXES).all()
        run("".join(f"DROP INDEX {name};" for name, _ in indexes))
        _fill_groups(connection, posts - round(posts * WAVE_SHARE), data, seed)
        run(_POSTS, {"posts": posts})
        run("".join(f"{definition};" for _, definition in indexes))
        run("RESET session_replication_role; RESET work_mem; COMMIT")
        run("VACUUM ANALYZE")


def _fill_groups(connection: Connection, count: int, data: Path, seed: int) -> None:
    """Each with its one analysis. The earliest families are the largest."""
    chance, pick, real = np.random.default_rng(seed), random.Random(seed), recorded(data).analyses
    halves = [part for row in memes.captions(data) for part in row["text"].split(" | ")]
    fingerprint, template = MANIFEST.encoders.fingerprint, MANIFEST.template_name
    shared = {"reader": "", "unread_lines": 0, "partial": False, "model_version": MANIFEST.version}
    scored = [
        dict(zip(("labels", "risk"), name_scores(MANIFEST.heads, row), strict=True))
        | {"base_scores": row.tolist(), "base_version": MANIFEST.base_version, "text_vector": text}
        for row, text in zip(real.scores, real.text_vectors, strict=True)
    ]
    parents = chance.integers(len(scored), size=count // GROUPS_A_FAMILY)
    families = perturbed(real.template_vectors[parents], 0.6, chance)
    copy(connection, tables.families, [{"template": template, "vector": v} for v in families])
    for start in range(0, count, 20_000):
        ids = np.array(new_ids(connection, tables.copy_groups, min(20_000, count - start)))
        drawn = (len(families) * chance.random(len(ids)) ** 3).astype(int)
        own = np.where(ids <= len(families), ids - 1, drawn)
        pictures = perturbed(real.picture_vectors[parents[own]], 0.85, chance)
        templates = perturbed(families[own], 0.9, chance)
        started, rows = {}, []
        for id_, nth, picture, template_vector in zip(
            ids.tolist(), own.tolist(), pictures, templates, strict=True
        ):
            lines = [Line(pick.choice(halves)), Line(pick.choice(halves))]
            sha = pick.randbytes(32).hex()
            member = Member(sha, lines, False, fingerprint, picture, template, template_vector)
            started[id_] = Newcomer(id_, nth + 1, member, False)
            rows.append(
                vars(member)
                | shared
                | scored[parents[nth]]
                | {"caption": " ".join(line.text for line in lines), "picture_vector": picture}
                | {"hashes": [pick.randbytes(32)], "copy_group": id_, "family": nth + 1}
            )
        copy_groups.start(connection, started)
        copy(connection, tables.analyses, rows)
