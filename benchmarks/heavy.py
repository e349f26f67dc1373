"""Time ordinary memes and pages while heavy pictures come twice as fast as they can be read."""

import io
import itertools
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing, suppress

import av
import httpx
import numpy as np

from benchmarks import memes
from memesift_core.settings import load_settings
from memesift_workers.ingest.readers import HEAVY
from memesift_workers.store import users
from memesift_workers.store.database import Database
from tests.harness import Stack
from tests.pictures import counting_gif, encode, note

PAGES = ("/", "/trends", "/health")

_serial = itertools.count()


def clip(frames: int) -> bytes:
    file = io.BytesIO()
    with av.open(file, "w", "mp4") as container:
        stream = container.add_stream("mpeg4", 10, width=480, height=200, bit_rate=10**6)
        for number in range(frames):
            container.mux(stream.encode(av.VideoFrame.from_image(note(f"clip frame {number}"))))
        container.mux(stream.encode())
    return file.getvalue()


def heavy_pictures() -> dict[str, bytes]:
    def lines(count: int) -> str:
        return "\n".join(f"message {n} of a conversation that goes on" for n in range(count))

    return {
        "GIF": counting_gif(200),
        "screenshot": encode(note(lines(720), (1_080, 29_000))),
        "clip": clip(60),
        "dense page": encode(note(lines(75), (700, 1_400), points=14)),
    }


def unseen(picture: bytes) -> bytes:
    """Make another file of a picture. The ending is an empty box to MP4, and ignored by others."""
    return picture + b"\0\0\0\x10free" + next(_serial).to_bytes(8)


def seconds_alone(stack: Stack, name: str, picture: bytes) -> float:
    start = time.perf_counter()
    stack.send(name, unseen(picture))
    [verdict] = stack.verdicts.wait([name], seconds=HEAVY.timeout)[name]
    seconds = time.perf_counter() - start
    assert verdict["status"] == "ok", verdict["error"]
    codes = [reason["rule"] for reason in verdict["reasons"]]
    print(f"{name}, alone: {seconds:.1f} s, rules {codes}", flush=True)
    return seconds


def repeat(work: Callable[[int], object], every: float, stop: threading.Event) -> None:
    """Call `work` in a thread, on a fixed schedule, until `stop` is set."""

    def run() -> None:
        start = time.perf_counter()
        for number in itertools.count():
            if stop.wait(start + number * every - time.perf_counter()):
                return
            work(number)

    threading.Thread(target=run, daemon=True).start()


def console_client(stack: Stack) -> httpx.Client:
    with closing(Database(stack.facts["database_url"])) as database, database.begin() as connection:
        users.add(connection, "benchmark", "moderator")
        login = {"Authorization": f"Bearer {users.issue(connection, 'benchmark', 'api')}"}
    url = stack.facts["console_url"]
    return httpx.Client(base_url=url, headers=login, trust_env=False, timeout=300)


def under_load(
    stack: Stack, ordinary: Sequence[bytes], rate: float, heavy: Sequence[bytes], heavy_rate: float
) -> dict[str, list[float]]:
    """Send the ordinary memes among heavy pictures, and return their waits and the pages'."""
    client, stop = console_client(stack), threading.Event()
    sent: dict[bytes, float] = {}
    waits: dict[str, list[float]] = defaultdict(list)

    def send_ordinary(number: int) -> None:
        if number < len(ordinary):
            sent[b"ordinary %d" % number] = time.perf_counter()
            stack.send(f"ordinary {number}", ordinary[number])

    def judge_heavy(_: int) -> None:
        with suppress(httpx.TransportError):  # the last call is cut off when the stack stops
            client.post("/api/judge", content=unseen(heavy[0]))

    def open_page(number: int) -> None:
        start, page = time.perf_counter(), PAGES[number % len(PAGES)]
        waits[f"page {page}"].append(np.inf)
        client.get(page).raise_for_status()
        waits[f"page {page}"][-1] = time.perf_counter() - start

    repeat(lambda n: stack.send(f"heavy {n}", unseen(heavy[n % len(heavy)])), 1 / heavy_rate, stop)
    repeat(judge_heavy, 1, stop)
    repeat(send_ordinary, 1 / rate, stop)
    repeat(open_page, 0.25, stop)
    deadline, answered = time.perf_counter() + len(ordinary) / rate + 15, {}
    while len(answered) < len(ordinary) and time.perf_counter() < deadline:
        for record in itertools.chain(*stack.verdicts.consumer.poll(20).values()):
            if record.key in sent:
                answered.setdefault(record.key, time.perf_counter() - sent[record.key])
    stop.set()
    time.sleep(1)  # for the last page
    return {"ordinary memes": [answered.get(key, np.inf) for key in sent], **waits}


def main() -> None:
    parser = memes.parser(__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--rate", type=float, default=2, help="ordinary memes a second")
    options = parser.parse_args()
    memes.print_conditions(options)
    count = round(options.seconds * options.rate)
    rows = memes.sample(options.data, memes.CAPTIONED, count, options.seed)
    ordinary, heavy = [row["image"].read_bytes() for row in rows], heavy_pictures()

    with tempfile.TemporaryDirectory() as home, closing(Stack(home)) as stack:
        stack.post("warm-up", counting_gif(8))
        seconds = np.mean([seconds_alone(stack, name, each) for name, each in heavy.items()])
        capacity = HEAVY.processes(load_settings()) / seconds
        print(f"heavy pictures a minute: {60 * capacity:.1f} read, {120 * capacity:.1f} sent")
        waits = under_load(stack, ordinary, options.rate, list(heavy.values()), 2 * capacity)
        for name, each in waits.items():
            median, p95, most = np.percentile(each, (50, 95, 100), method="higher")
            print(f"{name}: median {median:.2f} s, p95 {p95:.2f}, most {most:.2f}, of {len(each)}")
        [judged] = stack.sql("SELECT count(*) FROM memes WHERE id ^@ 'heavy ' AND status = 'ok'")
        [waiting] = stack.sql("SELECT count(*) FROM parked")
        print(f"heavy pictures: {judged['count']} judged, {waiting['count']} still parked")
        before, after = stack.facts["parts"], stack.status()["parts"]
        print("restarted:", [name for name in before if before[name]["pid"] != after[name]["pid"]])


if __name__ == "__main__":
    main()
