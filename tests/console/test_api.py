"""Access, the HTTP API and the forms, without a browser."""

import csv
import io
import re
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

from memesift import samples
from tests.harness import eventually, succeed
from tests.pictures import b64, counting_gif, encode, meme, scenery

KEY = "0" * 64
LEAST_ROLES = {
    ("GET", "/api/queue"): "viewer",
    ("GET", "/api/verdicts"): "viewer",
    ("GET", "/api/search"): "viewer",
    ("GET", "/openapi.json"): "viewer",
    ("GET", f"/previews/{KEY}"): "viewer",
    ("POST", "/api/judge"): "moderator",
    ("POST", "/api/messages"): "moderator",
    ("POST", "/api/decide"): "moderator",
    ("POST", "/api/undo"): "moderator",
    ("POST", "/api/split"): "moderator",
    ("GET", "/export.csv"): "moderator",
    ("POST", "/policy/backtest"): "moderator",
    ("POST", "/policy/apply"): "admin",
    ("POST", "/policy/rollback"): "admin",
    ("POST", "/banks"): "admin",
    ("GET", "/banks/export"): "admin",
}


@pytest.mark.parametrize("role", [None, "viewer", "moderator", "admin"])
def test_each_role_is_refused_what_it_may_not_do(console, role):
    ranks = [None, "viewer", "moderator", "admin"]
    with console.client(role) as client:
        for (method, address), least in LEAST_ROLES.items():
            answer = client.request(method, address)
            if role is None:
                assert answer.status_code == 401 or answer.headers["location"].startswith("/login")
                assert answer.status_code == 401 or not address.startswith("/api")
            else:
                refused = ranks.index(role) < ranks.index(least)
                assert (answer.status_code == 403) == refused and answer.status_code < 500, address


def test_a_session_works_only_from_the_console_and_ends_at_logout(console):
    with console.client() as client:
        elsewhere = {"Sec-Fetch-Site": "cross-site"}
        form = {"name": "the-admin", "password": "x"}
        assert client.post("/login", data=form, headers=elsewhere).status_code == 403
        answer = console.log_in(client, "The-Admin")
        assert "HttpOnly" in answer.headers["set-cookie"]
        page = client.get("/log")
        assert "default-src 'none'" in page.headers["content-security-policy"]
        for headers, code in [
            (elsewhere, 403),
            ({"Sec-Fetch-Site": "same-site"}, 403),
            ({"Origin": "http://elsewhere.example"}, 403),
            ({"Origin": "null"}, 403),
            (elsewhere | {"Authorization": "Bearer anything"}, 401),
            (elsewhere | {"Authorization": f"Bearer {console.tokens['admin']}"}, 204),
            ({"Sec-Fetch-Site": "same-origin"}, 204),
            ({"Origin": console.url}, 204),
        ]:
            assert client.post("/api/queue/keep", headers=headers).status_code == code, headers
        cookies = dict(client.cookies)
        client.post("/logout")
        client.cookies = cookies
        assert client.get("/api/queue").status_code == 401


def test_the_first_start_gives_a_link_that_works_once_and_attempts_are_limited(stack, console):
    link = eventually(lambda: [line.strip() for line in stack.printed if "/welcome?" in line])[0]
    with console.client() as client:
        assert console.log_in(client, "admin", "admin").status_code == 401
        assert client.get(link).status_code == 200
        form = {"token": link.partition("=")[2]}
        passwords = ("short", "our own password", "somebody else's")
        codes = [
            client.post("/welcome", data=form | {"password": p}).status_code for p in passwords
        ]
        assert codes == [400, 303, 410]
        codes = [console.log_in(client, "admin", "a wrong one").status_code for _ in range(5)]
        assert [*codes, console.log_in(client, "admin", passwords[1]).status_code] == [401] * 5 + [
            429
        ]
    assert stack.sql("SELECT password_hash FROM users WHERE name = 'admin'")[0][
        "password_hash"
    ].startswith("$argon2id$")
    assert not any(form["token"] in log.read_text() for log in (stack.home / "logs").iterdir())


def test_a_token_can_be_revoked(stack, console):
    assert "/welcome?token=" in succeed(stack.home, "users", "add", "poller")
    token = succeed(stack.home, "users", "token", "poller").strip()
    with console.client() as client:
        client.headers["Authorization"] = f"Bearer {token}"
        assert client.get("/api/verdicts").status_code == 200
        number = re.search(r"poller.*?(\d+)", succeed(stack.home, "users", "list"))[1]
        succeed(stack.home, "users", "revoke", number)
        assert client.get("/api/verdicts").status_code == 401


def test_judge_decide_and_undo(stack, console):
    picture = encode(scenery(30, "MEMESIFT TEST FLAG", "JUDGED NOW"))
    with console.client("moderator") as client, console.client("other") as other:
        passing = client.post("/api/judge", content=picture).json()
        assert passing["action"] == "review"
        assert stack.sql("SELECT id FROM memes WHERE id = %s", passing["id"]) == []
        message = {"id": "judged", "image_base64": b64(picture), "channel": "now"}
        assert client.post("/api/judge", json=message).json() == stack.verdicts.last("judged")
        assert client.post("/api/judge", content=b"junk").json()["status"] == "rejected"

        [card] = client.get("/api/queue?channel=now&reason=test_flag").json()
        assert other.get("/api/queue?channel=now").json() == []
        decision = {"id": card["id"], "action": "remove", "scope": "channel"}
        for wrong, cause in [
            ({}, "category"),
            ({"edition": 9}, "edited"),
            ({"id": "nobody"}, "no such"),
        ]:
            assert cause in client.post("/api/decide", json=decision | wrong).json()["detail"]
        made = client.post("/api/decide", json=decision | {"category": "hate"}).json()
        assert stack.revision("judged", 2)["reasons"][0]["code"] == "hate"
        assert stack.post("judged elsewhere", picture, channel="then")["action"] == "review"
        codes = [each.post("/api/undo", json=made).status_code for each in (other, client, client)]
        assert codes == [403, 204, 400]


def test_polling_skips_nothing_while_others_write(stack, console):
    message = {"image_base64": b64(encode(scenery(31, "POLLED").resize((160, 160)), "JPEG"))}
    ids = {f"polled-{number}" for number in range(300)}
    seen, after = set(), 0
    with console.client("moderator") as client, ThreadPoolExecutor(3) as threads:
        for number, id_ in enumerate(ids):
            if number % 10:
                threads.submit(stack.send, id_, message)
            else:
                threads.submit(client.post, "/api/judge", json=message | {"id": id_})

        def all_seen():
            nonlocal after
            feed = client.get("/api/verdicts", params={"after": after, "limit": 200}).json()
            seen.update(verdict["id"] for verdict in feed["verdicts"])
            after = feed["next"]
            return ids <= seen

        eventually(all_seen, pause=0.01)


def test_search_by_words_picture_and_description_and_explain(stack, console):
    verdict = stack.post("sought", meme("PENGUINS ARE WADDLING", scene=samples.mountains))
    stack.post("sought robot", meme("PENGUINS ARE SLEEPING", scene=samples.robot))
    with console.client("viewer") as client:
        [hit] = client.get("/api/search", params={"q": "penguin -sleep"}).json()
        assert hit["verdict"] == verdict
        assert client.get("/api/search", params={"q": "'; \0 DROP & | !"}).json() == []
        resaved = meme("PENGUINS ARE WADDLING", scene=samples.mountains, kind="JPEG")
        first, *_ = client.post("/api/search", content=resaved).json()
        assert (first["match"], first["verdict"]["id"]) == ("copy", "sought")
        first, *_ = client.get("/api/search?describe=a drawing of a grey robot's head").json()
        assert first["verdict"]["family"] == stack.verdicts.last("sought robot")["family"]
        key = client.get("/memes?id=sought").headers["location"].rpartition("/")[2]
        assert client.get(f"/previews/{key}/explained?label=harm").content.startswith(b"\x89PNG")
    assert "sought" in succeed(stack.home, "search", "waddling")


def test_exported_formulas_stay_text(stack, console):
    stack.post("=exported", encode(scenery(32, "=SUM(1,2)")), text='@cmd "a",\nb', author="-1")
    with console.client("moderator") as client:
        rows = csv.DictReader(io.StringIO(client.get("/export.csv").content.decode("utf-8-sig")))
    [row] = (row for row in rows if row["id"] == "'=exported")
    assert (row["caption"][:5], row["text"], row["author"]) == ("'=SUM", '\'@cmd "a",\nb', "'-1")


def test_the_forms_for_banks_and_the_policy(stack, console):
    stack.post("for the backtest", encode(scenery(33, "TURNIPS")))
    with console.client("admin") as client:
        hashes = {"hashes": ("list.txt", f"pdq {'0f' * 32}\n".encode())}
        client.post(
            "/banks",
            data={"name": "from a form", "sealed": "true", "stage": "confirmed"},
            files=hashes,
        )
        assert re.search(r"from a form.*>1<.*review.*sealed", client.get("/banks").text, re.DOTALL)
        draft = "[rules.roots]\r\nwhen = 'caption == \"TURNIPS\"'"
        assert "allow to review: 1" in client.post("/policy/backtest", data={"source": draft}).text
        assert "line 2" in client.post("/policy/apply", data={"source": draft + "x"}).text
        client.post("/policy/apply", data={"source": draft})
        assert "<td>roots</td>" in client.get("/policy").text
        [number] = stack.sql("SELECT max(id) AS number FROM policies")
        client.post("/policy/rollback", data=number)
        assert "<td>roots</td>" not in client.get("/policy").text


def test_a_heavy_picture_is_judged_by_the_api_and_by_the_stream(console, stack):
    with console.client("moderator") as client:
        answer = client.post("/api/judge", content=counting_gif(8)).json()
    assert answer["caption"].endswith("frame number 7")
    assert stack.post("heavy", counting_gif(9))["caption"].endswith("frame number 8")
    parts = stack.status()["parts"]
    for part in ("console", "worker"):
        process = psutil.Process(parts[part]["pid"])
        assert any(child.nice() > process.nice() for child in process.children())


def test_the_apis_verdicts_are_counted_on_a_port_of_their_own(console, stack):
    def counted():
        return stack.metric("memesift_verdicts_total", "console_metrics_url")

    before = counted()
    with console.client("moderator") as client:
        client.post("/api/judge?id=counted", content=meme("COUNT ME"))
        assert client.get("/metrics").status_code == 404
    assert counted() == before + 1
    assert "worker_ready" not in httpx.get(stack.facts["console_metrics_url"], trust_env=False).text
