"""What the check of a draft refuses, and what a stored policy may still hold."""

import re

import pytest

from memesift_core.errors import UserError
from memesift_workers.domain.policy.checks import cautions
from memesift_workers.domain.policy.facts import fact_notes
from memesift_workers.domain.policy.files import load_policy, parse_policy
from memesift_workers.domain.policy.mistakes import Vocabulary
from memesift_workers.domain.policy.thresholds import adjustable_risks, with_thresholds
from memesift_workers.moderation.policies import read_draft
from tests.conftest import RELEASED
from tests.site import MANIFEST

KNOWN = Vocabulary(MANIFEST.heads, {"banned": None}, ["scams"])
RULE = "[rules.a]\nwhen = 'true'\n"


def behind_a_false_condition(when):
    return f"[rules.a]\nwhen = '''channel == \"x\" && ({when})'''"


@pytest.mark.parametrize(
    ("when", "cause"),
    [
        ('caption.matches("(cheap")', "regular expression"),
        ('matches(text, r"(?<!a)b")', "regular expression"),
        ('links.exists(l, l.matches("["))', "regular expression"),
        ('["ok", "("].exists(p, caption.matches(p))', "regular expression"),
        ('caption.matches("(a" + "|b")', "regular expression"),
        ('labels.emotoin == "joy"', "no label `emotoin` (the closest is `emotion`)"),
        ('labels["emotoin"] == "joy"', "no label `emotoin`"),
        ("has(labels.emotoin)", "no label `emotoin`"),
        ('labels.emotion == "angry"', "`angry` (the closest is `anger`)"),
        ('"angry" != labels.emotion', "`angry`"),
        ('labels.emotion in ["joy", "angry"]', "`angry`"),
        ("scores.emotion.angry > 0.5", "`angry`"),
        ("scores.emotion > 0.5", "is a map"),
        ("labels.emotion.joy > 0.5", "has no field"),
        ("risks.hat > 0.5", "no risk `hat`"),
        ('"baned" in banks', "no bank `baned`"),
        ('banks.exists(b, b == "baned")', "no bank `baned`"),
        ('banks[0] == "baned"', "no bank `baned`"),
        ('banks == ["baned"]', "no bank `baned`"),
        ('["banned", "baned"].exists(b, b in banks)', "no bank `baned`"),
        ('lists.exists(l, l in ["scams", "scam"])', "no word list `scam`"),
        ("risk.hate > 60", "never true"),
        ("60 < text_risk.hate", "never true"),
        ("risk.hate > 1", "never true"),
        ("scores.emotion.joy <= 80.0", "always true"),
        ("risks.harm < -0.1", "never true"),
        ("math.greatest(risk.hate, risk.abuse) > 60", "never true"),
        ('risk.hate > "0.6"', "is a number"),
        ("author_removals > 1000", "never true"),
        ('language == "english"', "ISO 639-1"),
    ],
)
def test_a_mistake_that_no_example_reaches_is_refused_but_still_loads(when, cause):
    source = behind_a_false_condition(when)
    with pytest.raises(UserError, match=f"line 2.*{re.escape(cause)}"):
        read_draft(source, "p.toml", KNOWN)
    assert cause in " ".join(cautions(parse_policy(source, "stored"), KNOWN))


@pytest.mark.parametrize(
    "when",
    [
        r'caption.matches(r"(?i)\p{Greek}+\Q(\E") && !text.matches("")',
        'caption.contains("risk.hate > 60") // "x" in banks\n',
        'labels.emotion in ["joy", ""] && scores.emotion.joy >= 1 && risk.hate > 0',
        "risk.hate * 100.0 > 60.0 && risk.hate + risk.abuse > 1.5",
        'links.exists(banks, banks == "x") && "banned" in banks && "scams" in lists',
        '{"a": 1}["a"] == 1 && language in ["de", ""] && group.size > 5000',
        'scores.emotion.exists(e, e == "joy" && scores.emotion[e] > 0.5)',
    ],
)
def test_a_sound_condition_passes(when):
    assert not list(cautions(read_draft(behind_a_false_condition(when), "p.toml", KNOWN), KNOWN))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("[rules.a]\naction = 'remove'\n\n[rules.b]\nwhen = 'true'", "line 1: `rules.a.when`"),
        (f"{RULE}message = '''\n[rules.b]\nwhen = 1\n'''\n[rules.b]\nshadow = true", "line 7"),
        ("[rules]\nb = { when = 'true' }\na.When = 'risk.hate > 6'", "line 3"),
        (f"{RULE}category = 'spma'", "line 3.*closest is `spam`"),
        (f"{RULE}[categories.a]\nwords.en = 'x'", "line 3: `categories.a.clause`"),
        (f"{RULE}[categories.a]\nclause = 'x'\nwords.german = 'x'", "line 5.*ISO 639-1"),
        (f"{RULE}[categories.bank]\nclause = 'x'\nwords.en = 'x'", "line 3.*choose another"),
        (f"{RULE}[statements.de]\n\napeal = 'x'", "line 5.*apeal"),
    ],
)
def test_a_mistake_is_blamed_on_its_own_line(source, cause):
    with pytest.raises(UserError, match=cause):
        read_draft(source.replace("\n", "\r\n"), "p.toml", KNOWN)


def test_a_draft_must_keep_the_category_that_a_bank_carries():
    with pytest.raises(UserError, match="`banned` carries the category `scam`"):
        read_draft(RULE, "p.toml", Vocabulary(MANIFEST.heads, {"banned": "scam"}, []))


def test_a_table_of_thresholds_may_switch_a_risk_off():
    policy = read_draft("[review]\nhate = 0.5\nabuse = 1\nharm = 1", "p.toml", KNOWN)
    assert policy.rules["harm"].when == "risk.harm > 1.0"


def test_a_released_policy_keeps_its_version():
    assert load_policy(RELEASED / "policy.toml").version == "32253536f2e4"


@pytest.mark.parametrize(
    ("source", "risks"),
    [
        ((RELEASED / "policy.toml").read_text(), "hate abuse harm"),
        (f"[review]\nhate = 0.1\nabuse = 0.1\nharm = 0.1\n{RULE}", "hate abuse harm"),
        (f"# ours\n{RULE}", "hate abuse harm"),
        (
            "[rules.hate]\nwhen = 'partial'\n[rules.harm]\nWhen = 'risk.harm>0.1'",
            "harm",
        ),
    ],
)
def test_new_thresholds_keep_the_teams_rules_and_comments(source, risks):
    old = parse_policy(source, "old")
    assert adjustable_risks(old) == risks.split()
    new = parse_policy(with_thresholds(old, dict.fromkeys(risks.split(), 0.77)), "new")
    moved = {name: rule.when for name, rule in new.rules.items() if rule != old.rules.get(name)}
    assert moved == {name: f"risk.{name} > 0.77" for name in risks.split()}
    assert new.rules.keys() >= old.rules.keys() and new.source.count("#") == source.count("#")


def test_the_editor_describes_every_fact():
    assert [names for names, note in fact_notes() if not note] == []
