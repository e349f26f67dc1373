from dataclasses import replace

import pytest

from memesift_models.errors import UserError
from memesift_workers.policy import Facts, Policy
from memesift_workers.settings import DEFAULT_POLICY

POLICY = Policy.load(DEFAULT_POLICY)
CALM = Facts("hello", {"hate": 0.1, "abuse": 0.1, "harm": 0.1}, "", {}, False, False)


@pytest.mark.parametrize(
    ("change", "codes"),
    [
        ({}, []),
        ({"risk": {"hate": 1.0, "harm": 1.0}}, ["hate", "harm"]),
        ({"text": "words", "text_risk": {"abuse": 1.0}}, ["abuse"]),
        ({"caption": "a Memesift test-flag here"}, ["test_flag"]),
        ({"unread": True, "partial": True}, ["unreadable_text", "partly_read"]),
        ({"caption": "我讨厌你们"}, ["unsupported_script"]),
        ({"text": "я вас всех ненавижу"}, ["unsupported_script"]),
        ({"caption": "café ¯\\_(ツ)_/¯ 2πr 😀"}, []),
    ],
)
def test_facts_give_reasons_and_never_a_removal(change, codes):
    action, reasons = POLICY.decide(replace(CALM, **change))
    assert [reason.code for reason in reasons] == codes
    assert action == ("review" if codes else "allow")


def test_the_version_follows_the_thresholds_not_the_spelling(tmp_path):
    file = tmp_path / "policy.toml"
    file.write_bytes(b"\xef\xbb\xbf" + DEFAULT_POLICY.read_bytes().replace(b"\n", b"\r\n"))
    assert Policy.load(file).version == POLICY.version
    file.write_text("[review]\nhate = 0.05\nabuse = 1\nharm = 1")
    assert Policy.load(file).version != POLICY.version
    assert Policy.load(file).decide(CALM)[0] == "review"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[review]\nhate = 80\nabuse = 1\nharm = 1", "review.hate"),
        ("[review]\nhate = 1\nabuse = 1", "review.harm"),
        ("[review]\nhate = 1\nabuse = 1\nharm = 1\nspam = 1", "review.spam"),
        ("[review]\nhate = 0,8", "line 2"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, cause):
    (tmp_path / "policy.toml").write_text(text)
    with pytest.raises(UserError, match=cause):
        Policy.load(tmp_path / "policy.toml")
