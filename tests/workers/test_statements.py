"""The team's categories, and the statement of reasons of each kind of removal."""

import json

import pytest

from memesift_core.errors import UserError
from memesift_models.bundles.bundle import DEFAULT_BUNDLE, Bundle
from memesift_workers.moderation.rescore import rescore
from tests.pictures import b64
from tests.site import Site, picture
from tests.workers.test_applied_policy import today

GERMAN = "Das ist wirklich ein sehr gutes Angebot, und ich kann es euch allen nur empfehlen."
FRENCH = "C'est vraiment une très bonne offre, et je la recommande à tous mes amis."
POLICY = """
[rules.secret_rule]
when = 'caption.contains("CRYPTO")'
action = "remove"
category = "scam"
message = "It is in {banks}."

[categories.scam]
clause = "Rule 4"
url = "https://example.com/rules#4"
words.en = "No scams."
words.de = "Kein Betrug."

[statements.de]
appeal = "Schreiben Sie uns."
by_rule = "Eine Regel hat entschieden."
"""
SCAM = picture("FREE CRYPTO")


def statement(site, id_, *names):
    found = site.verdict(id_)["statement"]
    return tuple(found[name] for name in names)


def counted_as(site, id_):
    query = "SELECT category FROM history WHERE id = :id AND event = 'verdict' ORDER BY revision"
    return site.column(query, id=id_)[-1]


def test_every_kind_of_removal_states_its_reasons_and_leaks_nothing(site):
    site.apply_policy(POLICY)
    site.bank("sealed-name", picture("x", 1), action="remove", sealed=True, category="scam")
    site.post("policy", SCAM)
    site.post("bank", picture("x", 1))
    site.post("moderator", picture(template=2))
    site.send("moderator", {"event": "report", "reporter": "the-reporter", "reason": "a-reason"})
    site.remove("moderator", "everywhere", "scam", who="the-moderator", note="a-note")
    site.post("group", picture(template=2, file=1))
    kinds = {"policy": True, "bank": True, "moderator": False, "group": False}
    for is_edited in (False, True):
        for nth, (id_, automated) in enumerate(kinds.items()):
            if is_edited:
                site.post(id_, picture("harmless now", 10 + nth))
            shown = statement(site, id_, "source", "automated", "reported", "edited", "clause")
            assert shown == (id_, automated, not automated, is_edited, "Rule 4")
            assert counted_as(site, id_) == "scam"
    removals = [each for _, each in site.published() if each["action"] == "remove"]
    told = json.dumps([each["statement"] for each in removals])
    assert len(removals) == told.count('"explanation": "No scams."') == 8
    for secret in ("secret_rule", "sealed-name", "the-reporter", "a-reason", "the-mod", "a-note"):
        assert secret not in told


def test_the_default_policy_states_reasons_until_the_removal_is_undone(site):
    assert site.post("p", text="hate")["statement"] is None
    decision = site.remove("p", category="hate")
    [text, detected] = statement(site, "p", "text", "detected_automatically")
    assert detected and all(each in text for each in ("hate speech", "A moderator", "appeal"))
    site.undo(decision)
    assert (site.verdict("p")["statement"], counted_as(site, "p")) == (None, None)


@pytest.mark.parametrize(
    ("text", "language", "words"),
    [
        (GERMAN, "de", ["Kein Betrug.", "Eine Regel", "Schreiben Sie"]),
        (FRENCH, "en", ["No scams."]),
    ],
)
def test_it_is_in_the_posts_language_where_the_team_gave_one(site, text, language, words):
    site.apply_policy(POLICY)
    told = site.post("p", SCAM, text=text)["statement"]
    assert told["language"] == language and all(each in told["text"] for each in words)


def test_it_names_the_picture_at_fault(site):
    site.apply_policy(POLICY)
    images = [{"base64": b64(each)} for each in (picture(template=1), SCAM)]
    assert "picture 2." in site.send("p", {"images": images})["statement"]["facts"]


def test_new_words_reach_a_stored_removal_by_rescore_alone(site):
    site.apply_policy(POLICY)
    site.post("ruled", SCAM)
    site.post("decided", picture(template=1))
    site.remove("decided", category="scam")
    site.apply_policy(POLICY.replace("Rule 4", "Rule 5"))
    for id_ in ("ruled", "decided"):
        assert site.report(id_, "appeal")["statement"]["clause"] == "Rule 4"
    job = rescore(site.database, site.rulebook, Bundle.open(DEFAULT_BUNDLE), "ann", *today())
    clauses = [statement(site, each, "clause") for each in ("ruled", "decided")]
    assert (job.changed, clauses) == (1, [("Rule 5",), ("Rule 4",)])


def test_a_refused_appeal_keeps_the_rules_category_even_if_the_policy_has_dropped_it(site):
    site.apply_policy(POLICY)
    site.post("p", SCAM)
    site.report("p", "appeal")
    site.apply_policy("[rules.a]\nwhen = 'false'")
    site.remove("p", category=None)
    assert statement(site, "p", "category", "appeal_refused", "automated") == ("scam", True, False)


def test_a_banks_new_category_reaches_its_matches(site):
    site.post("p")
    site.bank("b", picture(), action="remove")
    assert counted_as(site, "p") == "other"
    site.bank("b", category="harm")
    assert counted_as(site, "p") == "harm"


def test_sql_accepts_the_live_policys_categories_alone(site):
    site.post("p")
    with pytest.raises(UserError, match=r"one of hate, abuse, harm, spam, other\."):
        site.sql("SELECT decide('p', 'remove', 'post', 'scam')")
    site.apply_policy(POLICY)
    site.sql("SELECT decide('p', 'remove', 'post', 'scam')")
    site.drain()
    assert (site.codes("p"), counted_as(site, "p")) == (["scam"], "scam")


def test_the_starting_files_categories_count_too(site, tmp_path):
    (file := tmp_path / "policy.toml").write_text(POLICY)
    site = Site(site.database, policy=file)
    site.post("p")
    site.remove("p", category="scam")
    assert statement(site, "p", "explanation") == ("No scams.",)
