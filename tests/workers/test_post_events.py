"""Deletes and reports that name a `post_id`, and the outcomes of reports."""

from dataclasses import replace

import pytest

from memesift_workers.retention.erase import erase
from tests.pictures import b64
from tests.site import picture

DELETE = {"event": "delete", "post_id": "p"}
REPORT = {"event": "report", "reporter": "rita", "meta": {"ticket": 7}, "reason": "rude"}


def without_id(site, message):
    return replace(site.record("", message), key=None)


def a_picture_of(site, id_, post_id="p"):
    return site.record(id_, {"image_base64": b64(picture()), "post_id": post_id})


def statuses(site):
    return {row["id"]: row["status"] for row in site.sql("SELECT * FROM memes")}


def outcomes(site):
    return [(v["id"], each) for _, v in site.published() for each in v.get("reports", ())]


@pytest.mark.parametrize("key", [None, b"p"])
@pytest.mark.parametrize("in_one_batch", [False, True])
def test_a_delete_reaches_every_id_of_its_post(site, key, in_one_batch):
    posts = [a_picture_of(site, "a"), a_picture_of(site, "b"), a_picture_of(site, "c", "other")]
    if not in_one_batch:
        site.deliver(*posts)
    site.deliver(*posts, replace(site.record("", DELETE), key=key))
    assert statuses(site) == {"a": "deleted", "b": "deleted", "c": "ok"}


def test_a_delete_with_an_id_takes_only_that(site):
    site.deliver(a_picture_of(site, "a"), a_picture_of(site, "b"), site.record("a", DELETE))
    assert statuses(site) == {"a": "deleted", "b": "ok"}


def test_a_delete_reaches_the_picture_that_it_overtook_but_not_a_newer_one(site):
    first, slow = a_picture_of(site, "a"), replace(a_picture_of(site, "b"), partition=1)
    site.deliver(first, without_id(site, DELETE))
    site.deliver(slow, a_picture_of(site, "newer"))
    assert statuses(site) == {"a": "deleted", "b": "deleted", "newer": "ok"}


def test_a_message_for_an_unknown_post_says_so_and_waits_for_it(site):
    [answer] = site.deliver(without_id(site, DELETE))
    assert (answer["error"]["code"], answer["post_id"], answer["revision"]) == (
        "unknown_id",
        "p",
        0,
    )
    site.deliver(without_id(site, REPORT | {"post_id": "q"}))
    assert statuses(site) == {} and len(site.published()) == 2
    site.deliver(a_picture_of(site, "a"), a_picture_of(site, "b", "q"))
    assert statuses(site) == {"a": "deleted", "b": "ok"}
    assert site.sql("SELECT id, reporter FROM reports") == [{"id": "b", "reporter": "rita"}]


def test_a_reports_outcome_is_published_once_with_its_reporter(site):
    site.deliver(a_picture_of(site, "a"), without_id(site, REPORT | {"post_id": "p"}))
    assert outcomes(site) == []
    decision = site.allow("a")
    answered = {"report": 1, "kind": "report", "reporter": "rita", "meta": {"ticket": 7}}
    assert outcomes(site) == [("a", answered | {"outcome": "allow", "decision": decision})]
    site.send("a", {"text": "an edit"})
    site.undo(decision)
    assert outcomes(site) == []
    site.remove("a")
    assert [each["outcome"] for _, each in outcomes(site)] == ["remove"]


def test_an_outcome_is_published_when_a_copy_is_removed_and_when_a_message_comes_first(site):
    site.deliver(a_picture_of(site, "a"), a_picture_of(site, "b"), site.record("b", REPORT))
    site.drains = False
    site.remove("a", "everywhere")
    site.send("b", {"text": "an edit"})
    site.drain()
    assert [(id_, each["outcome"]) for id_, each in outcomes(site)] == [("b", "remove")]


def test_every_outcome_of_many_reports_is_published(site):
    reports = (site.record("a", REPORT | {"reporter": str(n)}) for n in range(130))
    site.deliver(a_picture_of(site, "a"), *reports)
    site.remove("a")
    assert [each["reporter"] for _, each in outcomes(site)] == list(map(str, range(130)))


def test_erasing_a_person_takes_them_out_of_their_reports(site):
    site.deliver(a_picture_of(site, "a"), site.record("a", REPORT))
    site.deliver(without_id(site, REPORT | {"post_id": "unknown"}))
    site.allow("a")
    site.published()
    site.deliver(a_picture_of(site, "a"))
    erase(site.database, [], [], ["rita"])
    for table in ("items", "post_reports", "feed", "outbox", "early_events"):
        held = str(site.sql(f"SELECT * FROM {table}"))
        assert not any(word in held for word in ("rita", "ticket", "rude")), table
    assert site.column("SELECT outcome FROM reports") == ["allow"]
