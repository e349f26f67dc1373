"""Posts with no picture or several, and edits that leave things out."""

from datetime import UTC, datetime, timedelta

import pytest

from memesift_core.errors import UserError
from memesift_models.bundles.bundle import DEFAULT_BUNDLE, Bundle
from memesift_workers.domain.policy.files import parse_policy
from memesift_workers.moderation.backtest import run_backtest
from memesift_workers.moderation.reach import reach_of
from memesift_workers.moderation.rescore import rescore
from memesift_workers.moderation.split import split
from memesift_workers.retention.erase import erase
from memesift_workers.retention.sweep import sweep
from memesift_workers.store import history
from memesift_workers.store.queries import word_search
from tests.pictures import b64
from tests.site import Described, picture

CAT = picture("a cat that sits in a small box", template=1)
DOG = picture("a dog that runs along the beach", template=2)
BAD = picture("a joke that is full of hate", template=3)
WORSE = picture("some words that are sheer abuse", template=4)
SPAM = "Claim your free hate coupon at the winter sale, while stocks last"


def listing(*pictures, **fields):
    return {"images": [{"base64": b64(each)} for each in pictures], **fields}


def cards(site):
    return site.column("SELECT waiting FROM cards ORDER BY 1")


def test_a_post_of_text_alone_is_judged(site):
    calm = site.send("calm", {"text": "What a fine morning", "link": "https://example.org/1"})
    assert (calm["status"], calm["action"], calm["images"]) == ("ok", "allow", [])
    assert (calm["caption"], calm["link"]) == (None, "https://example.org/1")
    assert set(calm["labels"]) == {"sentiment", "text_emotion"}
    bad = site.send("bad", {"text": "full of hate"})
    assert (bad["action"], bad["risk"]["hate"], bad["risk"]["harm"]) == ("review", 0.95, 0)
    assert "post's text" in bad["reasons"][0]["message"]


def test_a_rule_on_a_pictures_label_does_not_fail_on_text(site):
    site.apply_policy(
        """[rules.angry]\nwhen = 'labels.emotion == "anger" || scores.emotion.fear > 0.5'"""
    )
    assert site.send("a", {"text": "What a fine morning"})["reasons"] == []


@pytest.mark.parametrize(
    ("message", "code", "words"),
    [
        ({"author": "ann"}, "no_picture", "no `text`"),
        ({"images": []}, "no_picture", "no `text`"),
        ({"text": "hello", "image": b64(BAD)}, "no_picture", "`image` is not known"),
        ({"text": "hello", "images": "x"}, "invalid_message", "must be a list"),
        ({"images": [{"base64": b64(CAT)}, {"src": "x"}]}, "invalid_message", "`images.1`"),
        ({"images": [{"base64": "!"}]}, "invalid_base64", "`images.0.base64`"),
        (listing(*[CAT] * 21), "too_large", "more than 20 pictures"),
        (listing(b"junk", b"more junk"), "not_a_picture", "not a picture"),
    ],
)
def test_a_faulty_post_is_rejected_with_its_cause(site, message, code, words):
    error = site.send("a", message)["error"]
    assert error["code"] == code and words in error["message"]
    assert site.actions("a") == ["review"]


def test_the_same_text_in_any_disguise_is_a_wave_that_one_decision_settles(site):
    forms = [
        SPAM,
        SPAM.replace("Claim", "CLAIM") + "!!",
        SPAM.replace(" ", "  ").replace("free", "ｆｒｅｅ"),
    ]
    site.deliver(*(site.record(str(n), {"text": text}) for n, text in enumerate(forms)))
    site.send("other", {"text": SPAM.replace("winter", "summer")})
    assert cards(site) == [1, 3]
    assert site.call(reach_of, site.rulebook, "0", "remove", "everywhere").changes.total() == 3
    decision = site.remove("0", "everywhere")
    assert site.send("later", {"text": SPAM})["action"] == "remove"
    assert site.actions("0", "1", "2", "other") == ["remove"] * 3 + ["review"]
    assert site.column("SELECT max(size) FROM meme_groups") == [4]
    site.undo(decision)
    site.allow("1", "everywhere")
    assert site.actions("0", "1", "2", "later") == ["allow"] * 4


@pytest.mark.parametrize(
    "text",
    ["thanks!", "I agree with you", "Thank you so much for this", "ich stimme dir zu", "谢谢你"],
)
def test_a_few_common_words_are_no_wave(site, text):
    assert site.send("a", {"text": text})["copy_group"] is None


def test_a_waves_removal_outlives_its_posts_until_they_are_erased(site):
    site.send("a", {"text": SPAM})
    site.remove("a", "everywhere")
    site.send("a", None)
    site.call(sweep)
    assert site.send("b", {"text": SPAM})["action"] == "remove"
    erase(site.database, ["b"], [], [])
    erase(site.database, ["a"], [], [])
    assert site.sql("SELECT * FROM text_groups") == []


def test_several_pictures_get_one_verdict_one_card_and_one_strike(site):
    verdict = site.send("a", listing(CAT, BAD, DOG, WORSE, author="ann"))
    images = verdict["images"]
    assert [each["risk"]["hate"] for each in images] == [0.01, 0.95, 0.01, 0.01]
    assert [len(each["reasons"]) for each in images] == [0, 1, 0, 1]
    assert len({each["copy_group"] for each in images}) == 4
    assert (verdict["risk"]["hate"], verdict["risk"]["abuse"]) == (0.95, 0.95)
    assert [each["message"][:10] for each in verdict["reasons"]] == ["Picture 2:", "Picture 4:"]
    assert cards(site) == [1]
    site.remove("a", category="hate", image=1)
    assert "because of picture 2" in site.verdict("a")["reasons"][0]["message"]
    assert site.call(history.strikes, ["ann"]) == {"ann": 1}
    assert site.column("SELECT image FROM decisions") == [1]
    assert site.post("copy", BAD)["copy_group"] == images[1]["copy_group"]
    assert site.column("SELECT count(*) FROM previews") == [4]


def test_sending_a_post_again_changes_nothing(site):
    record = site.record("a", listing(CAT, BAD, text="hello"))
    assert (
        site.deliver(record) == site.deliver(record) == site.deliver(site.record("a", record.value))
    )


def test_posts_with_one_flagged_picture_wait_on_its_waves_card(site):
    site.send("a", listing(CAT, BAD))
    site.send("b", listing(BAD, DOG))
    site.post("c", BAD)
    site.post("innocent", CAT)
    assert cards(site) == [3]
    assert site.call(reach_of, site.rulebook, "a", "remove", "everywhere").changes.total() == 3
    decision = site.remove("a", "everywhere")
    assert site.actions("a", "b", "c", "innocent") == ["remove"] * 3 + ["allow"]
    site.undo(decision)
    site.allow("b", "everywhere")
    assert site.actions("a", "b", "c") == ["allow"] * 3


def test_a_decision_on_copies_must_name_the_picture_where_that_is_unclear(site):
    site.send("a", listing(CAT, DOG))
    site.post("cat", CAT)
    site.post("dog", DOG)
    with pytest.raises(UserError, match="Name the image"):
        site.remove("a", "everywhere")
    with pytest.raises(UserError, match="no image 2"):
        site.remove("a", image=2)
    site.sql("SELECT decide('a', 'remove', 'everywhere', 'spam', image => 1)")
    site.drain()
    assert site.actions("a", "cat", "dog") == ["remove", "allow", "remove"]


def test_a_decision_on_any_pictures_group_reaches_the_post(site):
    site.send("a", listing(BAD, CAT))
    site.post("cat", CAT)
    token = site.token("a")
    site.remove("cat", "everywhere")
    assert site.actions("a") == ["remove"] and cards(site) == []
    assert site.verdict("a")["caption"] == "a cat that sits in a small box"
    with pytest.raises(UserError, match="ann removed it everywhere"):
        site.allow("a", who="bob", token=token)
    site.allow("a", "everywhere", image=0)
    assert site.actions("a") == ["remove"], "an allow of one picture frees no other"


def test_allowing_one_picture_everywhere_settles_the_post_that_was_seen(site):
    site.send("a", listing(BAD, WORSE))
    site.send("b", listing(BAD, WORSE))
    site.allow("a", "everywhere", image=0)
    assert site.actions("a", "b") == ["allow", "review"]
    assert site.codes("b") == ["abuse"]


def test_a_bank_reaches_any_picture_and_a_seal_hides_them(site):
    site.send("a", listing(CAT, DOG))
    site.bank("ban", DOG, action="remove", sealed=True)
    assert site.actions("a") == ["remove"]
    assert site.column("SELECT is_sealed(items) FROM items") == [True]
    with pytest.raises(UserError, match="Only an admin"):
        site.allow("a")


def test_an_unreadable_picture_does_not_hide_the_others(site):
    verdict = site.send("a", listing(b"junk", CAT))
    assert (verdict["status"], site.codes("a")) == ("ok", ["not_a_picture"])
    assert [bool(each["error"]) for each in verdict["images"]] == [True, False]
    site.bank("ban", CAT, action="remove")
    assert site.actions("a") == ["remove"]


def test_a_post_spends_one_of_a_rules_removals(site):
    site.apply_policy("[rules.all]\nwhen = 'true'\naction = 'remove'\ndaily_cap = 2")
    for id_ in "abc":
        site.send(id_, listing(CAT, DOG, BAD))
    assert site.actions(*"abc") == ["remove", "remove", "review"]


def test_one_of_several_pictures_can_be_split_off(site):
    site.post("first", CAT)
    site.send("a", listing(DOG, picture("a cat that sits in a small box", template=1, file=1)))
    site.remove("first", "everywhere")
    with pytest.raises(UserError, match="Name the image"):
        site.split("a")
    site.call(split, "ann", "a", 1)
    assert site.actions("first", "a") == ["remove", "allow"]


def test_search_backtest_and_rescore_see_every_picture(site):
    site.send("a", listing(BAD, CAT))
    [hit] = site.call(word_search.by_words, "cat", 5, scanned=False).hits
    assert (hit.id, hit.image, hit.words) == ("a", 1, "a cat that sits in a small box")
    source, now = "[rules.cats]\nwhen = 'caption.contains(\"cat\")'", datetime.now(UTC)
    period = (now - timedelta(1), now)
    assert site.call(run_backtest, site.rulebook, parse_policy(source, "draft"), *period).fired == {
        "cats": 1
    }
    site.apply_policy(source)
    rescore(site.database, site.rulebook, Bundle.open(DEFAULT_BUNDLE), "ann", *period)
    assert site.codes("a") == ["cats"]


def test_a_posts_pictures_are_kept_until_it_is_deleted(site):
    site.send("a", listing(CAT, DOG))
    site.post("b", DOG)
    site.send("b", None)
    site.call(sweep)
    assert site.column("SELECT count(*) FROM analyses") == [2]
    site.send("a", None)
    site.call(sweep)
    assert site.sql("SELECT 1 FROM analyses UNION SELECT 1 FROM previews") == []


@pytest.fixture
def split_insult(monkeypatch):
    scores = Described._scores
    monkeypatch.setattr(
        Described, "_scores", lambda self, words: scores(self, words.replace("ha te", "hate"))
    )


@pytest.mark.parametrize(
    "message",
    [
        listing(picture("te them"), text="we ha"),
        listing(picture("we ha"), text="te them"),
        listing(picture("we ha"), picture("te them", template=1)),
    ],
)
def test_words_that_are_split_up_are_judged_together(site, split_insult, message):
    verdict = site.send("a", message)
    assert (verdict["action"], verdict["risk"]["hate"]) == ("review", 0.95)
    assert [each["message"][:19] for each in verdict["reasons"]] == ["The post as a whole"]


def test_calm_words_beside_a_flagged_picture_leave_it_on_its_waves_card(site):
    site.post("a", BAD, text="look at this")
    site.post("b", BAD, text="so true")
    assert cards(site) == [2]


@pytest.mark.parametrize("in_one_batch", [False, True])
def test_an_edit_keeps_what_it_leaves_out(site, split_insult, in_one_batch):
    first = {"image_base64": b64(picture("te them")), "text": "hello", "author": "ann"}
    records = [site.record("a", first | {"meta": {"n": 1}}), site.record("a", {"text": "we ha"})]
    [*_, edited] = site.deliver(*records) if in_one_batch else [site.deliver(e)[0] for e in records]
    assert (edited["caption"], edited["author"], edited["meta"]) == ("te them", "ann", {"n": 1})
    assert (edited["action"], edited["images"]) == ("review", None)
    assert site.deliver(*records) == [edited, edited]
    cleared = site.send("a", {"text": ""})
    assert (cleared["action"], cleared["caption"], site.verdict("a")["text"]) == (
        "allow",
        "te them",
        None,
    )


def test_an_empty_list_takes_the_pictures_away(site):
    site.send("a", listing(CAT, BAD, text="hello"))
    assert len(site.send("a", {"text": "hello again"})["images"]) == 2
    bare = site.send("a", {"images": []})
    assert (bare["action"], bare["images"], site.verdict("a")["text"]) == (
        "allow",
        [],
        "hello again",
    )
    assert site.send("a", {"text": ""})["error"]["code"] == "no_picture"
    assert site.verdict("a")["text"] == "hello again"


def test_an_edit_frees_neither_a_removed_post_nor_an_unread_picture(site):
    site.send("a", listing(CAT, BAD, text="hello"))
    site.remove("a", "everywhere")
    assert site.send("a", {"images": []})["action"] == "remove"
    site.post("b", b"junk")
    assert site.send("b", {"text": "hello"})["error"]["code"] == "not_a_picture"
    assert site.column("SELECT count(*) FROM dead_letters") == [1]


@pytest.mark.parametrize("in_one_batch", [False, True])
def test_pictures_count_although_an_edit_overtook_them(site, in_one_batch):
    post = site.record("a", listing(BAD, text="old", author="ann", version=1))
    edit = site.record("a", {"text": "new", "version": 2})
    [*_, late] = (
        site.deliver(edit, post) if in_one_batch else site.deliver(edit) + site.deliver(post)
    )
    assert (late["action"], late["author"], site.verdict("a")["text"]) == ("review", "ann", "new")
    assert site.deliver(post, edit) == [late, late]
    site.send("a", listing(CAT, version=3))
    site.send("a", {"text": "newer", "version": 4})
    assert site.deliver(post)[0]["action"] == "allow"


def test_a_post_that_is_made_again_after_a_delete_starts_empty(site):
    post = site.record("a", listing(BAD, author="ann"))
    site.deliver(post, site.record("a", None), site.record("a", {"text": "hello"}))
    [verdict] = site.deliver(post)
    assert (verdict["action"], verdict["author"], verdict["images"]) == ("allow", None, [])
