"""Fill a store by SQL, with posts of every kind, their history, decisions and reports.

Captions are recombined from real ones. Run alone, it stores no vectors, which is much quicker.
Such a store serves `benchmarks.interfaces --pages`. `benchmarks.store` fills one for everything.
"""

import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from sqlalchemy import Connection

from benchmarks import memes
from benchmarks.recorded import MANIFEST, recorded
from memesift_core.hardware import cores
from memesift_core.settings import Settings
from memesift_local.home import Home
from memesift_local.store import opened
from memesift_models.serving.analysis import name_scores
from memesift_workers.domain.grouping.candidates import Newcomer
from memesift_workers.domain.grouping.margins import Line
from memesift_workers.domain.grouping.matching import Member
from memesift_workers.store import copy_groups, tables
from memesift_workers.store.bulk import copy, new_ids
from memesift_workers.store.database import Database, sql
from memesift_workers.store.lexemes import as_tsvector

WAVE_SHARE = 0.1
GROUPS_A_FAMILY = 5

_POSTS = Path(__file__).with_suffix(".sql")
_HALVES = """
    CREATE TEMPORARY TABLE halves AS
    SELECT CAST(nth - 1 AS int) AS id, text, CAST(words AS tsvector)
    FROM unnest(:texts, :words) WITH ORDINALITY AS half (text, words, nth);
    ANALYZE halves"""
_GROUPS_WITHOUT_VECTORS = """
    INSERT INTO families (template) SELECT NULL FROM generate_series(1, :families);
    INSERT INTO copy_groups (family, fingerprint, vector, caption, image_sha256)
    SELECT 1 + floor(:families * random() ^ 3), '', '[1]', first.text || ' ' || second.text,
        encode(sha256(int4send(n)), 'hex')
    FROM generate_series(1, :groups) AS n JOIN halves AS first ON first.id = n % :halves
    JOIN halves AS second ON second.id = (n + 7 * (n / :halves) + 3) % :halves ORDER BY n;
    INSERT INTO analyses (
        image_sha256, reader, model_version, caption, unread_lines, unread, partial, labels, risk,
        fingerprint, picture_vector, text_vector, copy_group, family
    ) SELECT image_sha256, '', '', caption, 0, false, false,
        CAST(:labels AS jsonb)->CAST(id % 50 AS int), '{}', '', vector, vector, id, family
    FROM copy_groups ORDER BY id"""
_INDEXES = """
    SELECT indexrelid::regclass, pg_get_indexdef(indexrelid) FROM pg_index
    JOIN pg_class ON pg_class.oid = indexrelid JOIN pg_am ON pg_am.oid = relam
    WHERE NOT indisunique AND relnamespace = CAST(current_schema AS regnamespace)
    ORDER BY amname = 'btree'"""
_ROOM = "SET LOCAL maintenance_work_mem = '1GB'; SET LOCAL work_mem = '512MB'"
_REFERENCES = "SET LOCAL session_replication_role = replica"  # they hold by construction


def perturbed(vectors: np.ndarray, cosine: float, chance: np.random.Generator) -> np.ndarray:
    noise = chance.standard_normal(vectors.shape, np.float32) / np.sqrt(vectors.shape[-1])
    moved = cosine * vectors + np.sqrt(1 - cosine**2) * noise
    return moved / np.linalg.norm(moved, axis=-1, keepdims=True)


def fill(database: Database, posts: int, data: Path, seed: int, vectors: bool = True) -> None:
    """Fill an empty store. It gets no previews. Indexes are built afterwards, which is quicker."""
    halves = [part for row in memes.captions(data) for part in row["text"].split(" | ")]
    random.Random(seed).shuffle(halves)
    with database.begin() as connection:
        run = partial(connection.exec_driver_sql, execution_options={"no_parameters": True})
        run(f"{_REFERENCES}; {_ROOM}; SET LOCAL idle_in_transaction_session_timeout = 0")
        indexes = run(_INDEXES).all()
        run("".join(f"DROP INDEX {name};" for name, _ in indexes))
        sql(connection, _HALVES, texts=halves, words=list(map(as_tsvector, halves)))
        groups = posts - round(posts * WAVE_SHARE)
        if vectors:
            _fill_groups(connection, groups, halves, data, seed)
        else:
            _fill_groups_without_vectors(connection, groups, halves, seed)
        script = _POSTS.read_text().replace("{posts}", str(posts))
        run(script.replace("{halves}", str(len(halves))))

    def build(definition: str) -> None:
        with database.begin() as connection:
            connection.exec_driver_sql(f"{_ROOM}; {definition}")

    with ThreadPoolExecutor(cores()) as threads:
        list(threads.map(build, [definition for _, definition in indexes]))
    with database.begin() as connection:
        connection.exec_driver_sql("COMMIT")
        connection.exec_driver_sql("VACUUM ANALYZE")


def _fill_groups_without_vectors(
    connection: Connection, count: int, halves: list[str], seed: int
) -> None:
    scores = np.random.default_rng(seed).random((50, sum(head.width for head in MANIFEST.heads)))
    labels = json.dumps([name_scores(MANIFEST.heads, row)[0] for row in scores])
    sizes = {"groups": count, "families": count // GROUPS_A_FAMILY, "halves": len(halves)}
    sql(connection, "SELECT setseed(1.0 / (1 + abs(:seed)))", seed=seed)
    sql(connection, _GROUPS_WITHOUT_VECTORS, labels=labels, **sizes)


def _fill_groups(
    connection: Connection, count: int, halves: list[str], data: Path, seed: int
) -> None:
    """Start groups with real memes' vectors, perturbed. The earliest families are the largest."""
    chance, pick, real = np.random.default_rng(seed), random.Random(seed), recorded(data).analyses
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
            # The SQL finds a caption's halves by the same sums.
            chosen = (id_, id_ + 7 * (id_ // len(halves)) + 3)
            lines = [Line(halves[each % len(halves)]) for each in chosen]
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


def main() -> None:
    parser = memes.parser(__doc__)
    parser.add_argument("home", type=Path, help="A new home.")
    parser.add_argument("--posts", type=int, default=1_000_000)
    options, start = parser.parse_args(), time.perf_counter()
    memes.print_conditions(options)
    with opened(Home(Settings(home=options.home))) as database:
        with database.begin() as connection:
            if sql(connection, "SELECT 1 FROM items LIMIT 1").first():
                parser.error(f"{options.home} holds posts already.")
        fill(database, options.posts, options.data, options.seed, vectors=False)
    print(f"Stored {options.posts:,} posts in {time.perf_counter() - start:.0f} s.")


if __name__ == "__main__":
    main()
