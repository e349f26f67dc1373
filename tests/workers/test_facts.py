"""Rules on `meta`, the language, links, QR codes, email addresses and phone numbers."""

from datetime import UTC, datetime, timedelta

import pytest

from memesift_core.errors import UserError
from memesift_models.bundles.bundle import DEFAULT_BUNDLE, Bundle
from memesift_workers.domain.policy.checks import cautions, check
from memesift_workers.domain.policy.facts import Context, Facts
from memesift_workers.domain.policy.files import parse_policy
from memesift_workers.domain.policy.mistakes import Vocabulary
from memesift_workers.moderation.backtest import run_backtest
from memesift_workers.moderation.rescore import rescore
from memesift_workers.moderation.word_lists import add_to_list
from tests.pictures import b64
from tests.site import MANIFEST, picture

SPANISH = "Buenos días a todos, que tengan una linda semana"
CAPTION = "a plain joke about the weather, or call +49 30 123456"
KNOWN = Vocabulary(MANIFEST.heads, {}, ["scams"])
NEW_ACCOUNT = "has(meta.days) && meta.days < 2"


def source(**rules):
    rules |= {"unsupported_language": "false"}
    return "".join(f"[rules.{name}]\nwhen = '{when}'\n" for name, when in rules.items())


def policy(when):
    return parse_policy(source(ours=when), "p.toml")


@pytest.mark.parametrize(
    ("meta", "codes"),
    [
        ({"days": 1}, ["ours"]),
        ({"days": 1.5, "ids": [{"huge": 10**400}, -(2**64), None]}, ["ours"]),
        ({"days": 10**30}, []),
        ({}, []),
        (None, []),
        ([1], []),
        ("days", []),
        ({"days": "1"}, ["rule_failed"]),
    ],
)
def test_meta_is_always_a_map(meta, codes):
    assert [each.code for each in policy(NEW_ACCOUNT).decide(Facts(Context(), meta=meta))] == codes


@pytest.mark.parametrize(
    "when",
    [
        "meta.account_age_days < 2",
        'meta["the user"].karma < 0.5',
        "meta.flagged",
        "meta[channel] == 1",
        "has(meta.x)",
        'size(links) > 0 && links[0].contains("a")',
    ],
)
def test_a_sound_rule_passes_the_check(when):
    check(policy(when), "p.toml", KNOWN)


@pytest.mark.parametrize(
    ("when", "cause"),
    [
        ('!has(meta.x) && labels.emotoin == "joy"', "emotoin"),
        ('links.exists(link, link.matches("("))', "regular expression"),
        ('phones[0] == "1"', "Index"),
    ],
)
def test_a_faulty_rule_does_not(when, cause):
    with pytest.raises(UserError, match=cause):
        check(policy(when), "p.toml", KNOWN)


@pytest.mark.parametrize(
    ("when", "named"),
    [
        ('"scams" in lists || "slurs" in lists', ["`slurs`"]),
        ('lists.exists(l, l in ["scams", "a"]) || lists.all(x, x == "b")', ["`a`", "`b`"]),
        ('meta.days < 2 && meta["a b"] == 1', ["has(meta.days)", '"a b" in meta']),
        (f'{NEW_ACCOUNT} && "a b" in meta && meta["a b"] == meta.size()', []),
    ],
)
def test_an_unknown_list_and_an_unguarded_key_are_named(when, named):
    found = cautions(policy(when), KNOWN)
    assert all(name in each for name, each in zip(named, found, strict=True))


@pytest.mark.parametrize(
    ("when", "given", "about_post"),
    [
        (NEW_ACCOUNT, {"meta": {"days": 0}}, True),
        ("size(links) > 0", {"caption": "see a.com"}, False),
        ("size(links) > 0", {"caption": "see a.com", "text": "b.com"}, True),
        ("size(links) > 0", {"caption": "hi a.com", "context": Context(margin="a.com")}, True),
        ("size(links) > 0", {"context": Context(qr=["https://a.com"])}, True),
        ("size(links) > 0", {"text": "a.com", "context": Context(text_only=True)}, False),
        ('language == "es"', {"caption": SPANISH}, False),
        ('language == "es"', {"caption": "what is going on with this", "text": SPANISH}, True),
    ],
)
def test_a_rule_is_about_the_part_that_holds_its_fact(when, given, about_post):
    [fired] = policy(when).decide(Facts(**{"context": Context()} | given))
    assert fired.about_post is about_post


def test_the_verdict_and_the_views_give_the_language(site):
    assert site.send("text", {"text": SPANISH})["language"] == "es"
    assert site.post("caption", picture(SPANISH), text="👍")["language"] == "es"
    assert site.post("none", picture(""))["language"] is None
    assert site.column("SELECT DISTINCT language FROM flagged_memes") == ["es"]
    assert site.send("text", {"event": "delete"})["language"] is None


def test_the_stream_a_backtest_and_a_rescore_see_the_same_facts(site):
    rules = {
        "meta": NEW_ACCOUNT,
        "language": 'language == "es"',
        "links": 'links == ["http://a.com", "https://b.com/\ufffd"]',
        "qr": '"tel:+4930123456" in qr',
        "emails": 'emails == ["ann@c.org"]',
        "phones": 'phones == ["+4930123456"]',
        "lists": 'lists == ["greetings"]',
    }
    second = picture("write to ann@c.org", 1, qr=["https://b.com/\0", "tel:+4930123456"])
    images = [{"base64": b64(each)} for each in (picture(), second)]
    message = {"text": f"{SPANISH} a.com", "images": images, "meta": {"days": 1}}
    site.call(add_to_list, "ann", "greetings", ["buenos dias"])
    site.send("old", message)
    site.post("plain")
    since, until = (datetime.now(UTC) + timedelta(days) for days in (-1, 1))
    result = site.call(
        run_backtest, site.rulebook, parse_policy(source(**rules), "draft"), since, until
    )
    assert result.fired == dict.fromkeys(rules, 1) and not result.failed

    site.apply_policy(source(**rules))
    site.send("new", message)  # its pictures come from the stored analyses
    rescore(site.database, site.rulebook, Bundle.open(DEFAULT_BUNDLE), "ann", since, until)
    assert set(site.codes("old")) == set(site.codes("new")) == set(rules)
    assert site.codes("plain") == []


def test_allowing_a_meme_does_not_excuse_another_qr_code_or_a_new_account(site):
    site.apply_policy(source(phone="size(phones) > 0", new=NEW_ACCOUNT))
    site.post("first", picture(CAPTION), meta={"days": 0})
    site.allow("first", "everywhere")
    site.post("copy", picture(CAPTION, file=1))
    site.post("code", picture(CAPTION, file=2, qr=["tel:+14155552671"]))
    site.post("new", picture(CAPTION, file=3), meta={"days": 0})
    assert [site.codes(each) for each in ("copy", "code", "new")] == [[], ["phone"], ["new"]]
