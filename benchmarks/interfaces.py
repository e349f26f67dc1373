"""Time the pages, API routes, SQL views and commands, on a home that `benchmarks.store` filled.

The stack is up meanwhile. It adds posts, decisions and policies to the store.
"""

import random
import re
import shlex
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import httpx

from benchmarks import memes
from benchmarks.timing import timed
from memesift_workers.domain.policy.default import default_source
from memesift_workers.store.posts import key_of
from tests.harness import Stack, run, succeed

DOCS = Path(__file__).parents[1] / "docs"
WORDS = ("cat", "when you", "pizza party", "teacher", "xylophone", "don't", '"my mom"', "the")
SCENES = ("a dog in a burning room", "two men shaking hands", "a cartoon frog", "a crowded street")
VIEWS = ("memes", "flagged_memes", "posts", "meme_groups", "decisions", "scanned_memes")

_Work = Iterator[tuple[str, Callable[[], object]]]


def hashes() -> str:
    return "\n".join(random.randbytes(32).hex() for _ in range(100))


def routes(stack: Stack, posts: int, pictures: list[Path]) -> _Work:
    succeed(stack.home, "users", "add", name := f"timer-{time.time_ns()}", "--role", "admin")
    token = succeed(stack.home, "users", "token", name).split()[0]
    client = httpx.Client(
        base_url=stack.facts["console_url"],
        headers={"Authorization": f"Bearer {token}"},
        trust_env=False,
        timeout=3_600,
    )

    def call(method: str, address: str, **options: object) -> httpx.Response:
        address = address.format(
            post=(post := f"stored-{random.randrange(posts // 10) * 10 + 1}"),
            key=key_of(post).hex(),
            wave=key_of("stored-10").hex(),
            shown=key_of("shown").hex(),
            number=random.randrange(997),
            words=random.choice(WORDS),
            scene=random.choice(SCENES),
        )
        response = client.request(method, address, **options)
        assert not response.is_error, (address, response.text)
        return response

    def picture() -> bytes:
        return pictures.pop().read_bytes()

    def decide_and_undo() -> None:
        card = call("GET", "/api/queue?limit=2").json()[1]
        decision = {"id": card["id"], "action": "allow", "scope": "everywhere"}
        number = call("POST", "/api/decide", json=decision).json()["decision"]
        call("POST", "/api/undo", json={"decision": number})

    def split() -> None:
        content, id_ = picture(), time.time_ns()
        call("POST", f"/api/judge?id=first-{id_}", content=content)
        call("POST", f"/api/judge?id={id_}", content=content + b"another file")
        call("POST", "/api/split", json={"id": id_})

    # Each of these loads a model the first time.
    call("POST", "/api/judge?id=shown", content=picture())
    call("GET", "/api/search?describe=a+cat")
    call("POST", "/banks", data={"name": "timed"})
    for address in """
        / /?reason=hate /?reason=reported /?emotion=fear /?channel=channel-{number} /queue/cards
        /memes/{key} /memes/{wave} /previews/{shown} /search?q={words} /trends /trends?days=30
        /banks /banks/export?name=timed /policy /log /log?moderator=nobody /login /health
        /policy/history /lists /rescore
        /users /webhooks /models /changes /changes?words=nothing
        /api/queue /api/verdict?id={post} /api/verdicts?after={number} /api/search?q={words}
        /api/reach?id=stored-10&scope=everywhere /api/reach?id=stored-10&scope=channel
        /api/search?describe={scene} /previews/{shown}/explained?label=harm
        /export.csv?flagged=true /export.csv""".split():  # noqa: SIM905
        yield address, partial(call, "GET", address)
    yield "POST /api/queue/keep", partial(call, "POST", "/api/queue/keep")
    yield "/api/queue, POST /api/decide, POST /api/undo", decide_and_undo
    for address in ("/api/judge", "/api/search"):
        yield f"POST {address}", lambda a=address: call("POST", a, content=picture())
    yield "POST /search", lambda: call("POST", "/search", files={"picture": picture()})
    yield "POST /api/judge of two copies, POST /api/split", split
    [bank] = re.findall(r'href="(/banks/\d+)">timed<', call("GET", "/banks").text)
    yield "/banks/NUMBER", partial(call, "GET", bank)
    yield "POST /banks/NUMBER/add", lambda: call("POST", f"{bank}/add", files={"hashes": hashes()})
    for address in ("/policy/backtest", "/policy/apply"):
        draft = {"source": default_source()}
        yield f"POST {address}", partial(call, "POST", address, data=draft)


def queries(stack: Stack) -> _Work:
    listed = re.search("```sql\n(.*?)```", (DOCS / "sql.md").read_text(), re.DOTALL)[1]
    for query in filter(None, map(str.strip, listed.split(";"))):
        yield query.partition("\n")[0], partial(stack.sql, query)
    for view in VIEWS:
        for query in (f"SELECT * FROM {view} LIMIT 100", f"SELECT count(*) FROM {view}"):
            yield query, partial(stack.sql, query)


def commands(stack: Stack, pictures: list[Path], folder: Path) -> _Work:
    def command(line: str) -> None:
        (policy := folder / "policy.toml").write_text(default_source())
        values = {"picture": pictures.pop(), "out": folder / "out", "policy": policy}
        (folder / "hashes").write_text(hashes())
        words = [word.format(**values, hashes=folder / "hashes") for word in shlex.split(line)]
        result = run(folder / "restored" if words[0] == "restore" else stack.home, *words)
        assert result.returncode == 0, (line, result.stderr)

    for line in (
        f"""
        --help; status; doctor; schema verdict; send {{picture}}; scan {{picture}}
        explain {{picture}} --out {{out}}; search teacher; search --picture {{picture}}
        search --describe "a cartoon frog"; report --since 1h --out {{out}}; report --out {{out}}
        policy show; policy check {{policy}}; policy apply {{policy}}; policy rollback
        policy suggest --budget 5000; policy backtest {{policy}} --since 1h
        policy backtest {{policy}}; rescore --since 1h; rescore --since 1d
        bank add ours {{picture}}; bank list; bank set ours --action remove; bank export ours
        bank import ours {{hashes}}; bank remove ours --all; models list; models show default
        models use default; models rollback; users add one --role viewer; users role one admin
        users password one; users token one; users list; users remove one; dead; dead list
        dead replay; erase --author author-{random.randrange(500) * 2 + 1}; retrain --out {{out}}
        backup {{out}}; restore {{out}}""".strip()
        .replace("\n", ";")
        .split(";")
    ):
        yield f"memesift {line.strip()}", partial(command, line)


def main() -> None:
    parser = memes.parser(__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("--only", default="", help="A pattern for the names of what to time.")
    options = parser.parse_args()
    memes.print_conditions(options)
    pictures = [row["image"].resolve() for row in memes.rows(options.data, "everyday")]
    random.shuffle(pictures)
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Stack(options.home, retrain_hours=0)) as stack,
    ):
        [row] = stack.sql("SELECT count(*) FROM memes WHERE id LIKE 'stored-%'")
        for times, works in (
            (30, routes(stack, row["count"], pictures)),
            (30, queries(stack)),
            (1, commands(stack, pictures, Path(folder))),
        ):
            for name, work in works:
                if re.search(options.only, name):
                    timed(name, work, times)


if __name__ == "__main__":
    main()
