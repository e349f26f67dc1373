import pytest
from hypothesis import given
from hypothesis import strategies as st

from memesift_core.errors import UserError
from memesift_models.bundles.bundle import DEFAULT_BUNDLE, Bundle
from memesift_workers.domain.policy.default import default_source
from memesift_workers.domain.policy.facts import Context, Facts
from memesift_workers.domain.policy.files import load_policy, parse_policy
from memesift_workers.domain.policy.mistakes import Vocabulary
from memesift_workers.moderation.policies import read_draft

POLICY = load_policy(None)
KNOWN = Vocabulary(Bundle.open(DEFAULT_BUNDLE).manifest.heads, {"banned": None}, ["scams"])
CALM = {"hate": 0.1, "abuse": 0.1, "harm": 0.1}


def facts(caption="hello", text="", author="", **context):
    return Facts(Context(**{"meme_risk": CALM} | context), caption, text, author)


def rule(when, more=""):
    return parse_policy(f"[rules.ours]\nwhen = '{when}'\n{more}", "p.toml")


@pytest.mark.parametrize(
    ("given", "codes"),
    [
        ({}, []),
        ({"meme_risk": {"hate": 1.0, "harm": 1.0}}, ["hate", "harm"]),
        ({"text": "words", "text_risk": {"abuse": 1.0}}, ["abuse"]),
        ({"caption": "a Memesift test-flag here"}, ["test_flag"]),
        ({"unread": True, "partial": True}, ["unreadable_text", "partly_read"]),
        ({"caption": "我讨厌你们"}, ["unsupported_script"]),
        ({"text": "я вас всех ненавижу"}, ["unsupported_script"]),
        ({"caption": "CUANDO POR FIN LLEGA EL VIERNES"}, ["unsupported_language"]),
        ({"text": "so true, aber ich hasse diese Leute wirklich, lol"}, ["unsupported_language"]),
        ({"caption": "ninachukia watu hawa wote kabisa sana"}, ["unsupported_language"]),
        ({"caption": "café ¯\\_(ツ)_/¯ 2πr 😀"}, []),
        ({"caption": "ME DRIVING FROM LOS ANGELES TO LAS VEGAS FOR TACOS"}, []),
    ],
)
def test_facts_give_reasons_and_never_a_removal(given, codes):
    fired = POLICY.decide(facts(**given))
    assert [each.code for each in fired] == codes
    assert all(each.action == "review" and "{" not in each.message for each in fired)


@given(st.text(), st.text(), st.fixed_dictionaries(dict.fromkeys(CALM, st.floats(0, 1))))
def test_the_default_neither_fails_nor_removes(caption, text, risk):
    fired = POLICY.decide(facts(caption, text, meme_risk=risk))
    assert all(each.code == each.rule and each.action == "review" for each in fired)


@pytest.mark.parametrize(
    ("when", "given", "about_post"),
    [
        ("risk.hate > 0.5", {"meme_risk": {"hate": 1}, "text": "hi"}, False),
        ("risk.hate > 0.5", {"text": "x", "text_risk": {"hate": 1}}, True),
        ("risk.hate > 0.5", {"meme_risk": {"hate": 1}, "margin_risk": {"hate": 1}}, True),
        ('caption.contains("spam")', {"caption": "a spam.com", "margin": "spam.com"}, True),
        ('caption.contains("spam")', {"caption": "spam a.com", "margin": "a.com"}, False),
        ("meme_risk.harm > 0.05 && size(text) > 0", {"text": "x"}, True),
        ("author_removals >= 3", {"author_removals": 3}, True),
        ("group.size > 10", {"group_size": 11}, False),
    ],
)
def test_a_rule_is_the_posts_own_unless_only_the_meme_fires_it(when, given, about_post):
    assert [each.about_post for each in rule(when).decide(facts(**given))] == [about_post]


def test_a_rule_that_fails_on_one_item_sends_it_to_review():
    policy = rule("int(author) < 0", 'action = "remove"')
    assert policy.decide(facts(author="7")) == ()
    [fired] = policy.decide(facts(author="ann"))
    assert (fired.code, fired.rule, fired.action) == ("rule_failed", "ours", "review")


def test_built_in_rules_stay_until_they_are_replaced():
    assert [each.priority for each in rule("false").decide(facts("привет всем"))] == ["low"]
    off = parse_policy("[rules.unsupported_script]\nwhen = 'false'", "p.toml")
    assert off.decide(facts("привет всем")) == ()


def test_a_file_of_thresholds_stands_for_the_default_rules():
    policy = parse_policy("[review]\nhate = 0.05\nabuse = 1\nharm = 0.8", "p.toml")
    assert [each.code for each in policy.decide(facts(meme_risk=CALM | {"abuse": 1}))] == ["hate"]


def test_the_version_follows_the_rules_not_the_spelling(tmp_path):
    file = tmp_path / "policy.toml"
    file.write_bytes(b"\xef\xbb\xbf# ours\n" + default_source().encode().replace(b"\n", b"\r\n"))
    assert load_policy(file).version == POLICY.version != rule("false").version
    assert rule("true", 'Action = "Remove"').rules["ours"].action == "remove"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[review]\nhate = 80\nabuse = 1\nharm = 1", "line 2: `review.hate`"),
        ("[review]\nhate = 0,8", "line 2"),
        ("# nothing", "no rules"),
        ("[rules.a]\nwhen='true'\n[rules.b]\n\nwhen='risk.hte > 1'", "line 5: rule `b`.*risk.hte"),
        ("[rules.a]\nwhen='risk.hate >'", "line 2: rule `a`: Syntax"),
        ("[rules.a]\nwhen='true'\naction='ban'", "line 3: `rules.a.action`"),
        ("[rules.a]\nwhen='true'\nmessage='{nope}'", "line 3.*nope"),
        ("[rules.a]\nwhen='risk.hate'", "line 2.*neither true nor false"),
        ("[rules.a]\nwhen='risk.hate > 0.5 && labels.emotoin == \"joy\"'", "line 2.*emotoin"),
        ("[rules.a]\nwhen='caption.matches(\"(\")'", "line 2.*regular expression"),
    ],
)
def test_a_mistake_is_named_with_its_line(text, cause):
    with pytest.raises(UserError, match=cause):
        read_draft(text, "p.toml", KNOWN)
