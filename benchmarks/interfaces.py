"""Time the pages, API routes, SQL views and commands, on a home that `benchmarks.store` filled.

The stack is up meanwhile. It adds posts, decisions and policies to the store. With `--pages`, only
Postgres and a console run, and a home that `benchmarks.large_store` filled is enough.
"""

import random
import re
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

import httpx

from benchmarks import memes
from benchmarks.timing import timed
from memesift_core.settings import Settings
from memesift_local import probes
from memesift_local.home import Home
from memesift_local.store import opened
from memesift_workers.domain.policy.default import default_source
from memesift_workers.store.database import sql
from memesift_workers.store.posts import key_of
from tests.harness import COMMAND, Stack, environment, eventually, run, succeed

DOCS = Path(__file__).parents[1] / "docs"
WORDS = ("cat", "when you", "pizza party", "teacher", "xylophone", "don't", '"my mom"', "the")
PHRASES = ('"this is"', '"not all men"', '"when you"', '"the you"', "cat or dog", "you -the")
SCENES = ("a dog in a burning room", "two men shaking hands", "a cartoon frog", "a crowded street")
VIEWS = ("memes", "flagged_memes", "posts", "meme_groups", "decisions", "scanned_memes")
VIEWS += ("history", "reports")
# What needs no model. `Caller` fills in the names in braces.
PAGES = """
    / /?reason=hate /?reason=reported /?emotion=fear /?channel=channel-{number} /queue/cards
    /?language=de /?reason=escalated /authors?name=author-{number}
    /authors?name=author-{number}&flagged=true
    /memes/{key} /memes/{wave} /memes/{text} /memes/{several}
    /search?q={words} /search?q={phrase} /search?q={words}&before={older} /search?q=author-{number}
    /search?by=author&q=auth /search?by=author&q={number}
    /trends /trends?days=30 /trends?days=90 /transparency /transparency?days=365 /transparency.csv
    /banks /policy /log /log?moderator=nobody /log?moderator=Moderator-3 /login /health
    /users /webhooks /models /changes /changes?words=nothing /policy/history /lists /rescore
    /api/queue /api/verdict?id={post} /api/verdicts?after={number} /api/search?q={words}
    /api/reach?id=stored-10&scope=everywhere /api/reach?id=stored-10&scope=channel"""
STORED = "SELECT count(*) FROM memes WHERE starts_with(id, 'stored-')"

_Work = Iterator[tuple[str, Callable[[], object]]]


def hashes() -> str:
    return "\n".join(random.randbytes(32).hex() for _ in range(100))


class Caller:
    """Calls the console as a new admin."""

    def __init__(self, home: Path, url: str, posts: int) -> None:
        succeed(home, "users", "add", name := f"timer-{time.time_ns()}", "--role", "admin")
        headers = {"Authorization": f"Bearer {succeed(home, 'users', 'token', name).split()[0]}"}
        self._client = httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=3_600)
        self._posts = posts

    def __call__(self, method: str, address: str, **options: object) -> httpx.Response:
        twenty = random.randrange(self._posts // 20) * 20
        address = address.format(
            post=(post := f"stored-{twenty + 1}"),
            key=key_of(post).hex(),
            text=key_of(f"stored-{twenty + 3}").hex(),
            several=key_of(f"stored-{twenty + 5}").hex(),
            wave=key_of("stored-10").hex(),
            shown=key_of("shown").hex(),
            number=random.randrange(997),
            older=twenty,
            words=random.choice(WORDS),
            phrase=random.choice(PHRASES),
            scene=random.choice(SCENES),
        )
        response = self._client.request(method, address, **options)
        assert not response.is_error, (address, response.text)
        return response


def pages(call: Caller) -> _Work:
    for address in PAGES.split():
        yield address, partial(call, "GET", address)


def routes(call: Caller, pictures: list[Path]) -> _Work:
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
        /previews/{shown} /banks/export?name=timed /export.xlsx?flagged=true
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
        report --transparency --out {{out}}; search --author author-7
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


@contextmanager
def console_alone(home: Path) -> Iterator[Caller]:
    local = Home(Settings(home=home))
    url = probes.console_url(local.settings)

    def is_up() -> bool:
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/health", trust_env=False).is_success
        return False

    with (
        opened(local) as database,
        subprocess.Popen([*COMMAND, "console"], env=environment(home)) as console,
    ):
        try:
            with database.begin() as connection:
                posts = sql(connection, STORED).scalar_one()
            eventually(is_up)
            yield Caller(home, url, posts)
        finally:
            console.terminate()


def time_each(works: _Work, only: str, times: int, all_of_them: bool = False) -> None:
    for name, work in works:
        if re.search(only, name):
            timed(name, work, times, all_of_them)


def main() -> None:
    parser = memes.parser(__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("--only", default="", help="A pattern for the names of what to time.")
    parser.add_argument("--pages", action="store_true", help="Time only what needs no model.")
    options = parser.parse_args()
    memes.print_conditions(options)
    if options.pages:
        random.seed(options.seed)
        with console_alone(options.home) as call:
            time_each(pages(call), options.only, 60, all_of_them=True)
        return
    pictures = [row["image"].resolve() for row in memes.rows(options.data, "everyday")]
    random.shuffle(pictures)
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Stack(options.home, retrain_hours=0)) as stack,
    ):
        call = Caller(options.home, stack.facts["console_url"], stack.sql(STORED)[0]["count"])
        for times, works in (
            (30, pages(call)),
            (30, routes(call, pictures)),
            (30, queries(stack)),
            (1, commands(stack, pictures, Path(folder))),
        ):
            time_each(works, options.only, times)


if __name__ == "__main__":
    main()
