"""What an earlier release stored opens whole, and a backup restores."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from alembic import command, config
from safetensors.numpy import save

from memesift_models.bundles.bundle import Bundle
from memesift_workers.store import database as store
from memesift_workers.store.database import Database, sql
from tests.harness import run, scan, succeed
from tests.pictures import encode, scenery

PICTURE = scenery(60, "STORED BY THE FIRST RELEASE", "MEMESIFT TEST FLAG")
FIRST_SCHEMA = """
    INSERT INTO families (sketch) VALUES (array_fill(0.1, ARRAY[768]));
    INSERT INTO copy_groups (family, caption_key, fingerprint, vector)
    VALUES (1, '', :fingerprint, :vector);
    INSERT INTO analyses VALUES (
        DEFAULT, 'sha', 'rapidocr/1', 'old', :caption, 0, false, false, '{}', :risk, :fingerprint,
        :vector, '[1]', 1, 1
    );
    INSERT INTO items (
        key, origin, id, revision, decided_at, mark, analysis_id, open_reports, author, source,
        status, image_sha256, caption, labels, risk, action, reasons, copy_group, family
    ) VALUES (
        sha256('stream:old'), 'stream', 'old', 3, now(), :mark, 1, '{}', 'ann', 'policy', 'ok',
        'sha', :caption, '{}', :risk, 'review', :reasons, 1, 1
    )"""


def ask(address, query):
    with closing(Database(address)) as database, database.begin() as connection:
        return [row._asdict() for row in sql(connection, query)]


def test_the_first_schema_is_migrated_by_many_at_once_and_its_groups_live_on(
    stack, database, tmp_path
):
    verdict = stack.post("for its vector", encode(PICTURE))
    [seen] = stack.sql(
        "SELECT fingerprint, picture_vector AS vector, caption FROM analyses "
        "WHERE image_sha256 = %s",
        verdict["image_sha256"],
    )
    old = {
        "risk": {"hate": 0.1},
        "reasons": verdict["reasons"],
        "mark": {"version": None, "timestamp_ms": 1, "digests": ["d"], "early_delete": False},
    }
    with closing(Database(database)) as first, first.begin() as connection:
        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option(
            "script_location", str(Path(store.__file__).with_name("migrations"))
        )
        command.upgrade(settings, "0001")
        sql(connection, FIRST_SCHEMA, **seen, **{k: json.dumps(v) for k, v in old.items()})
    views = ("memes", "flagged_memes", "meme_groups")
    before = [ask(database, f"SELECT * FROM {view}")[0] for view in views]

    def migrate(_):
        with closing(Database(database)) as each:
            each.migrate()

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(migrate, range(4)))
    for view, row in zip(views, before, strict=True):
        assert row.items() <= ask(database, f"SELECT * FROM {view}")[0].items()
    assert ask(database, "SELECT id FROM cards") == [{"id": "group-1"}]

    ask(database, "SELECT undo(decide('old', 'allow'))")
    assert "0 changed" in succeed(tmp_path, "rescore", "--since", "1d", database_url=database)
    ask(database, "SELECT decide('old', 'remove', 'everywhere', 'spam')")
    PICTURE.save(tmp_path / "a.jpg")
    scenery(60, "ANOTHER JOKE").save(tmp_path / "b.jpg")
    copy, other = scan(
        tmp_path, tmp_path / "a.jpg", tmp_path / "b.jpg", database_url=database
    ).values()
    assert (copy["copy_group"], copy["action"], other["family"]) == (1, "remove", 1)


def test_a_bundle_of_the_first_format_is_served(tmp_path, database):
    names = [f"heads.layers.harm.{part}" for part in ("weight", "bias")]
    weights = save(dict(zip(names, [np.zeros((1, 1152), "f4"), np.ones(1, "f4")], strict=True)))
    encoders = {"picture": "google/siglip2-base-patch16-224", "picture_side": 176}
    manifest = {
        "format": 1,
        "version": "first-1",
        "recipe": "first",
        "encoders": encoders
        | {"text": "sentence-transformers/all-MiniLM-L6-v2", "text_window": 128},
        "heads": [{"name": "harm", "reads": "picture_and_words", "classes": []}],
        "thresholds": {"copy_group": 0.9, "family": 0.75},
        "scores": {"harm/harm_c/auroc": 0.8},
        "credits": [],
        "weights_sha256": hashlib.sha256(weights).hexdigest(),
    }
    (tmp_path / "weights.safetensors").write_bytes(weights)
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    PICTURE.save(tmp_path / "a.png")
    [verdict] = scan(
        tmp_path, tmp_path / "a.png", bundle=tmp_path, bundle_alone=True, database_url=database
    ).values()
    assert verdict["model_version"] == Bundle.open(tmp_path).manifest.version and verdict["family"]
    assert verdict["risk"] == {"harm": pytest.approx(1 / (1 + np.exp(-1)), abs=1e-3)}


def test_a_backup_restores_into_a_new_home(stack, tmp_path):
    stack.post("backed up", encode(scenery(61, "KEPT SAFE")))
    stack.decide("backed up", "remove", "everywhere", "spam")
    stack.revision("backed up", 2)
    file, home = tmp_path / "memesift.dump", tmp_path / "new"
    succeed(stack.home, "backup", file)
    assert "in use" in run(stack.home, "restore", file).stderr
    succeed(home, "restore", file)
    scenery(61, "KEPT SAFE").save(tmp_path / "copy.jpg")
    [copy] = scan(home, tmp_path / "copy.jpg").values()
    assert (copy["action"], copy["source"]) == ("remove", "group")
