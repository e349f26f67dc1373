"""The cards that the API and the page are given, without a browser."""

from memesift_workers.moderation.shown import MOST_REPORTS
from tests.site import picture


def test_an_allow_with_a_cards_token_closes_the_reports_that_it_listed_and_no_more(team, site):
    team.wave(2, "cats")
    reasons = [f"reason {number}" for number in range(MOST_REPORTS + 1)]
    site.deliver(*(site.record("cats1", {"event": "report", "reason": each}) for each in reasons))
    client = team.client("ann")
    [card] = client.get("/api/queue").json()
    assert [each["reason"] for each in card["reports"]] == reasons[:-1]
    assert (card["more_reports"], card["rules"]) == (True, ["test_flag"])
    assert "More remain" in client.get("/").text

    decision = {name: card[name] for name in ("id", "scope", "token")} | {"action": "allow"}
    assert client.post("/api/decide", json=decision).status_code == 200
    [card] = client.get("/api/queue").json()
    assert [(each["id"], each["reason"]) for each in card["reports"]] == [("cats1", reasons[-1])]


def test_a_report_raises_a_card(team, site):
    site.post("first", picture("hate one", 1))
    site.post("second", picture("hate of another kind", 2))
    client = team.client("ann")
    lower = client.get("/api/queue").json()[1]["id"]
    site.report(lower)
    assert client.get("/api/queue").json()[0]["id"] == lower


def test_a_decided_card_is_not_handed_out_while_its_posts_are_pending(team, site):
    team.wave(3, "cats")
    team.lone_posts(1)
    client = team.client("bob")
    site.drains = False
    site.remove("cats0", "everywhere")
    assert len(site.column("SELECT id FROM cards")) == 2
    assert [card["id"] for card in client.get("/api/queue").json()] == ["p0"]


def test_one_tab_does_not_give_up_the_claims_of_another(team):
    team.wave(1, "cats")
    team.wave(1, "dogs", template=31)
    client = team.client("ann")
    for channel in ("cats", "dogs"):
        assert f"{channel}0" in client.get("/queue/cards", params={"channel": channel}).text
    assert team.client("bob").get("/api/queue").json() == []
    assert client.get("/queue/cards", params={"held": "group-1 nonsense"}).status_code == 422
