"""What the first release stored opens whole, and a backup restores."""

import json
import shutil
from contextlib import closing

import pytest

from memesift_models.bundles.bundle import DEFAULT_BUNDLE
from memesift_workers.domain.policy.files import load_policy
from memesift_workers.ingest.regroup import regroup
from memesift_workers.moderation.reevaluate import reevaluate
from memesift_workers.store import users
from memesift_workers.store.database import Database
from tests.conftest import RELEASED
from tests.harness import run, scan, succeed
from tests.pictures import encode, scenery
from tests.site import MANIFEST, Site

VIEWS = json.loads((RELEASED / "views.json").read_text())


@pytest.fixture
def old(released):
    with closing(Database(released)) as database:
        yield Site(database)


@pytest.mark.parametrize("view", VIEWS)
def test_each_view_shows_what_it_showed(old, view):
    rows = old.column(f"SELECT to_jsonb(shown) FROM {view} AS shown")
    assert len(rows) == len(VIEWS[view])
    for before in VIEWS[view]:
        assert any(before.items() <= row.items() for row in rows), before


def test_judging_the_stored_posts_again_changes_no_verdict(old):
    keys = old.column("SELECT key FROM items WHERE origin = 'stream'")
    assert len(keys) == 15
    assert old.call(reevaluate, old.rulebook, set(map(bytes, keys))) == []


def test_a_stored_decision_can_be_undone(old):
    [decision] = old.column("SELECT decision FROM decisions WHERE id = 'removed'")
    old.undo(decision)
    assert old.actions("removed", "variant") == ["allow", "allow"]


def test_a_group_that_took_a_short_caption_for_a_watermark_is_repaired(old):
    assert old.actions("short removed", "short friendly") == ["remove", "remove"]
    while old.call(regroup, MANIFEST.thresholds):
        pass
    rows = [old.verdict(f"short {name}") for name in ("removed", "friendly", "other")]
    assert len({row["copy_group"] for row in rows}) == 3
    assert [row["source"] for row in rows] == ["moderator", "policy", "policy"]
    assert old.actions("short removed", "removed copy") == ["remove", "remove"]


def test_the_history_starts_with_the_stored_verdicts_decisions_and_reports(old):
    events = old.column("SELECT event FROM history WHERE id = 'allowed' ORDER BY at")
    assert events == ["report", "decision", "verdict"]
    assert old.column("SELECT id FROM reports WHERE open ORDER BY id") == [
        "removed copy",
        "waiting",
    ]


def test_a_stored_password_still_works(old):
    assert old.call(users.check_password, "moderator", "a long enough password")


@pytest.mark.slow
def test_a_new_copy_meets_the_stored_groups_decision_bank_and_policy(released, tmp_path):
    scenery(60, "STORED BY THE FIRST RELEASE", "AND REMOVED").save(tmp_path / "a.png")
    scenery(66, "IN A SEALED BANK").save(tmp_path / "b.png")
    files = sorted(tmp_path.iterdir())
    copy, banked = scan(tmp_path / "home", *files, database_url=released).values()
    assert (copy["copy_group"], copy["action"], banked["source"]) == (1, "remove", "bank")
    assert copy["policy_version"] == load_policy(RELEASED / "policy.toml").version == "32253536f2e4"


@pytest.mark.slow
def test_a_retrained_bundle_is_served_with_what_it_learned(tmp_path, database):
    bundle = shutil.copytree(RELEASED / "bundle", tmp_path / "bundle")
    for name in ("weights.safetensors", "regression.safetensors"):
        (bundle / name).symlink_to(DEFAULT_BUNDLE / name)
    scenery(7, "TURNIP SURPRISE").resize((200, 200)).save(file := tmp_path / "a.jpg")
    [verdict] = scan(tmp_path / "home", file, bundle=bundle, database_url=database).values()
    assert (verdict["model_version"], verdict["action"]) == ("retrained-d81034433d9b", "review")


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
