"""`/v1/moderations`, through OpenAI's own client."""

import openai
import pytest
from openai.types import ModerationCreateResponse

from memesift_console.api.moderations import CATEGORY_RISKS
from memesift_workers.store import tables, users
from tests.pictures import b64
from tests.site import FLAG, picture

SPAM = "Claim your free coupon at the winter sale, while stocks last"


def client_of(team, token):
    direct = openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(
        base_url=f"{team.url}/v1", api_key=token, http_client=direct, max_retries=0
    )


@pytest.fixture
def moderate(team, monkeypatch):
    monkeypatch.setattr(team.services, "_pipeline", lambda _: team.site.pipeline)
    team.site.call(users.add, "site", "service")
    with client_of(team, team.site.call(users.issue, "site", "api")) as client:
        yield lambda given: client.moderations.create(model="omni-moderation-latest", input=given)


def part(data):
    return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{b64(data)}"}}


def test_texts_get_openais_categories_and_scores(moderate):
    answer = moderate(["what a fine morning", "full of hate", "sheer abuse", "", FLAG])
    ModerationCreateResponse.model_validate(answer.to_dict())
    assert answer.id.startswith("modr-")
    assert [each.flagged for each in answer.results] == [False, True, True, False, True]
    hate, abuse = answer.results[1:3]
    assert hate.categories.to_dict() == {name: name == "hate" for name in CATEGORY_RISKS}
    assert (abuse.categories.harassment, abuse.category_scores.harassment) == (True, 0.95)
    applied = hate.category_applied_input_types
    assert (applied.hate, applied.sexual) == (["text"], [])
    assert [each.flagged for each in moderate("full of hate").results] == [True]


def test_text_with_pictures_is_one_post_and_nothing_is_stored(team, moderate):
    def contents():
        return [team.site.sql(f"SELECT * FROM {name}") for name in tables.metadata.tables]

    before = contents()
    parts = [{"type": "text", "text": SPAM}, part(picture()), part(picture("full of hate", 1))]
    [result] = moderate(parts).results
    assert result.categories.hate and result.memesift["reasons"][0]["message"][:9] == "Picture 2"
    assert not moderate(SPAM).results[0].flagged
    assert contents() == before


def test_banks_and_decisions_on_copies_apply(team, moderate):
    site, banned = team.site, picture("a banned one", 1)
    site.bank("ban", banned, action="remove")
    site.send("text", {"text": SPAM})
    site.post("meme")
    for id_ in ("text", "meme"):
        site.remove(id_, "everywhere", "hate")
    given = [[part(banned)], SPAM, [part(picture(file=1))], [part(picture())]]
    results = [moderate(each).results[0] for each in given]
    assert [each.memesift["action"] for each in results] == ["remove"] * 4
    assert [each.categories.hate for each in results] == [False, True, True, True]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ([], "from 1 to 100"),
        (["a"] * 101, "from 1 to 100"),
        ("a" * 100_001, "100000 characters"),
        ([part(picture())] * 21, "more than 20 pictures"),
        ([part(picture()), part(b"junk")], "not a picture"),
        ([{"type": "audio"}], "`input"),
    ],
    ids=range(6),
)
def test_bad_input_gets_openais_error(moderate, given, words):
    with pytest.raises(openai.BadRequestError) as raised:
        moderate(given)
    assert words in raised.value.body["message"] and raised.value.type == "invalid_request_error"


def test_a_wrong_token_or_role_is_refused(team):
    team.site.call(users.add, "vic", "viewer")
    with pytest.raises(openai.AuthenticationError) as raised:
        client_of(team, "wrong").moderations.create(input="hello")
    assert raised.value.code == "invalid_api_key"
    with pytest.raises(openai.PermissionDeniedError):
        client_of(team, team.site.call(users.issue, "vic", "api")).moderations.create(input="hello")
