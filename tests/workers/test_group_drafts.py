"""A batch drafts its groups without the lock. What happens meanwhile must still count."""

import random
from dataclasses import replace

import numpy as np
import pytest

from memesift_core.errors import Outage
from memesift_models.bundles.manifest import TEMPLATE_WIDTH, Thresholds
from memesift_workers.domain.grouping.margins import Line
from memesift_workers.domain.grouping.matching import Member
from memesift_workers.ingest.group import Draft
from memesift_workers.store import bulk, copy_groups, families, tables
from memesift_workers.store.database import sql
from memesift_workers.store.locks import Lock, lock

LEAST = Thresholds(copy_group=0.8, family=0.42)
CAPTIONS = ["", "oh no", "one does not simply walk", "one does not simply walk into the shop today"]


def member(template, caption, file=0):
    vector = np.eye(TEMPLATE_WIDTH)[template]
    return Member(f"{template} {caption} {file}", [Line(caption)], False, "f", vector, "t", vector)


def draft(connection, *members):
    return Draft(connection, {each.image_sha256: each for each in members}, LEAST, {})


def finish(connection, drafted):
    lock(connection, Lock.GROUPING)
    return drafted.write({})


def place(store, *members):
    with store.begin() as connection:
        return finish(connection, draft(connection, *members))


def test_groups_are_the_same_however_memes_are_batched_and_workers_overlap(store):
    chance = random.Random(1)
    memes = [(template, caption) for template in range(3) for caption in CAPTIONS] * 2
    for trial in range(6):
        members = [member(3 * trial + t, caption, n) for n, (t, caption) in enumerate(memes)]
        chance.shuffle(members)
        size, places = (1, 2, 3, 4, 6, 12)[trial], {}
        for start in range(0, len(members), 2 * size):
            with store.begin() as connection:
                slower = draft(connection, *members[start : start + size])
                places |= place(store, *members[start + size : start + 2 * size])
                places |= finish(connection, slower)
        by_meme = {(name.rpartition(" ")[0], own) for name, own in places.items()}
        assert len(by_meme) == len(set(places.values())) == 12
        assert len({(name.split()[0], own.family) for name, own in places.items()}) == 3
    with store.begin() as connection:
        counts = [
            sql(connection, f"SELECT count(*) FROM {t}").scalar() for t in ("families", "variants")
        ]
        links = "SELECT DISTINCT caption FROM variants JOIN copy_groups ON id = variant"
        assert counts[0] == 18 and counts[1] >= 18
        assert CAPTIONS[3] in sql(connection, links).scalars().all()


def test_a_group_that_is_swept_away_meanwhile_is_started_afresh(store):
    [gone] = place(store, member(0, "oh no")).values()
    with store.begin() as connection:
        drafted = draft(connection, member(0, "oh no", 1), member(0, "another joke entirely"))
        with store.begin() as other:
            rows = sql(other, "SELECT * FROM copy_groups").all()
            copy_groups.pass_on(other, rows)
            families.pass_on(other, rows)
        copy, joke = finish(connection, drafted).values()
    assert copy.copy_group > gone.copy_group and copy.family == joke.family != gone.family


def test_a_family_takes_its_next_groups_vector_only_if_its_first_really_goes(store):
    first = member(0, "the first joke")
    second = replace(member(0, "something else"), template_vector=np.eye(256)[:2].T @ [0.8, 0.6])
    place(store, first, second)
    with store.begin() as connection:
        leader = sql(connection, "SELECT * FROM copy_groups ORDER BY id LIMIT 1").all()

        def vector_after(**options):
            families.pass_on(connection, leader, **options)
            sent = sql(connection, "SELECT halfvec_send(vector) FROM families").scalar_one()
            return pytest.approx(bulk.as_vector(sent), abs=0.001)

        assert second.template_vector == vector_after(leaving=True)
        assert first.template_vector == vector_after()
        copy_groups.pass_on(connection, leader)
        assert second.template_vector == vector_after()


def test_a_server_that_goes_away_during_a_copy_is_an_outage(store):
    with pytest.raises(Outage), store.begin() as connection:
        own = sql(connection, "SELECT pg_backend_pid()").scalar()
        with store.begin() as other:
            sql(other, "SELECT pg_terminate_backend(:pid, 5000)", pid=own)
        bulk.copy(connection, tables.group_keys, [{"key": 1, "copy_group": 1}])
    assert place(store, member(0, "oh no"))
