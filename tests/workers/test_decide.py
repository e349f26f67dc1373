"""Deciding, undoing and splitting, on Postgres alone."""

import pytest

from memesift_core.errors import UserError
from tests.site import FLAG, picture

MORE_WORDS = picture("a plain joke about the weather\nand your cooking is dull too")


def outcome(verdict):
    return verdict["action"], verdict["source"]


@pytest.fixture
def wave(site):
    site.post("first", channel="cats")
    site.post("copy", picture(file=1), channel="dogs")
    return site


def test_a_removal_everywhere_reaches_past_and_future_copies(wave):
    wave.remove("first", "everywhere")
    wave.post("later", picture(file=2))
    assert [outcome(wave.verdict(each)) for each in ("first", "copy", "later")] == [
        ("remove", "moderator"),
        ("remove", "group"),
        ("remove", "group"),
    ]


def test_a_removal_in_a_channel_leaves_the_other_channels(wave):
    wave.remove("first", "channel")
    assert wave.actions("first", "copy") == ["remove", "allow"]


def test_a_removal_leaves_another_joke_on_the_template(wave):
    wave.remove("first", "everywhere")
    assert wave.post("other", picture("a plain joke about the traffic"))["action"] == "allow"


def test_a_removal_sends_a_variant_to_review(wave):
    wave.post("variant", MORE_WORDS)
    wave.remove("first", "everywhere")
    assert wave.codes("variant") == ["variant_of_removed"]


def test_an_undo_frees_the_copies_and_the_variants(wave):
    wave.post("variant", MORE_WORDS)
    wave.undo(wave.remove("first", "everywhere"))
    assert wave.actions("first", "copy", "variant") == ["allow"] * 3


def test_each_changed_verdict_is_published(wave):
    wave.published()
    wave.remove("first", "everywhere")
    assert {(v["id"], v["revision"]) for _, v in wave.published()} == {("first", 2), ("copy", 2)}


def test_a_posts_own_decision_beats_its_groups(wave):
    wave.allow("copy")
    wave.remove("first", "everywhere")
    assert wave.actions("first", "copy") == ["remove", "allow"]


@pytest.mark.parametrize("id_", ["excused", "copy"])
def test_an_allow_excuses_no_words_that_it_did_not_see(site, id_):
    site.post("excused", picture(FLAG))
    site.allow("excused", "everywhere")
    assert site.post(id_, picture(FLAG), text=FLAG)["action"] == "review"


def test_a_decision_on_an_earlier_edition_is_refused(wave):
    wave.post("first", text="edited")
    with pytest.raises(UserError, match="edited"):
        wave.allow("first", edition=1)


def test_a_report_that_comes_before_its_post_holds_through_an_edit(site):
    site.report("early")
    for text in ("first", "second"):
        site.post("early", text=text)
        assert site.codes("early") == ["reported"]


def test_a_split_frees_the_picture_from_the_groups_removal(wave):
    wave.remove("first", "everywhere")
    assert wave.split("copy") == wave.verdict("copy")["copy_group"]
    assert wave.actions("first", "copy") == ["remove", "allow"]


def test_a_groups_only_file_cannot_be_split_off(site):
    site.post("alone")
    with pytest.raises(UserError, match="this very file"):
        site.split("alone")
