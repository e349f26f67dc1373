"""Start a separate stack and send it sample memes, for `memesift demo`."""

import shlex
from contextlib import closing
from typing import Any

import httpx
from sqlalchemy import text

from memesift import display
from memesift.api import Client
from memesift.commands.up import run_stack
from memesift.connect import who
from memesift.samples import draw_samples
from memesift_console.links import login_link
from memesift_core.errors import UserError
from memesift_core.settings import Settings, load_settings
from memesift_local import probes
from memesift_local.home import SERVERS, Home
from memesift_workers.administration import accounts
from memesift_workers.store import users
from memesift_workers.store.database import Database
from memesift_workers.stream.brokers import Brokers
from memesift_workers.stream.send import send

_WAIT_SECONDS = 120
_QUERY = "SELECT copy_group, size, flagged, caption FROM meme_groups ORDER BY size DESC, 1 LIMIT 3"
_METRICS = ("memesift_messages_total", "memesift_verdicts_total", "memesift_rejections_total")


def demo(then_exit: bool) -> None:
    """Run the demo in a separate home, with separate servers and ports.

    It never uses the servers in the user's settings, where samples would land among real posts.
    """
    given = load_settings()
    overrides: dict[str, Any] = dict.fromkeys(SERVERS.values(), "") | {"console_url": ""}
    overrides |= {"metrics_port": 0, "serve_port": 0, "console_port": 0}
    home = Home(given.model_copy(update=overrides | {"home": Home(given).path / "demo"}))

    def show() -> bool:
        _show_results(home)
        if not then_exit:
            variable = f"MEMESIFT_HOME={shlex.quote(str(home.path))}"
            print(f"Send your own from another terminal:\n  {variable} memesift send PATH")
            print(
                f"Open the queue (this link works once):\n  {_queue_link(home.settings)}",
                flush=True,
            )
        return not then_exit

    run_stack(home, show)


def _queue_link(settings: Settings) -> str:
    """Return a one-time login link for the user `demo`, who is created if necessary."""
    with closing(Database(settings.database_url)) as database, database.begin() as connection:
        if not users.exists(connection, "demo"):
            accounts.add(connection, who(), "demo", "admin")
        return login_link(
            probes.console_url(settings), users.issue(connection, "demo", "login_link")
        )


def _show_results(home: Home) -> None:
    settings, console = home.settings, display.console()
    folder = home.folder("samples")
    files = [str(file) for file in draw_samples(folder)]
    console.print(f"\nSending {len(files)} samples from {folder} to {settings.incoming_topic}.")
    verdicts = _round_trip(settings, files)
    console.print(f"\nVerdicts on {settings.verdicts_topic}", style="bold")
    console.print(display.verdict_table([verdicts[file] for file in files], f"{folder}/"))

    console.print(f"Rows in Postgres: {_QUERY}", style="bold")
    with closing(Database(settings.database_url)) as database, database.begin() as connection:
        rows = connection.execute(text(_QUERY))
        display.show_table(list(rows.keys()), rows)

    url = probes.metrics_url(settings)
    console.print(f"Metrics at {url}\n", style="bold")
    lines = httpx.get(url, trust_env=False).text.splitlines()
    console.print("".join(f" {line}\n" for line in lines if line.startswith(_METRICS)))


def _round_trip(settings: Settings, files: list[str]) -> dict[str, dict[str, Any]]:
    """Send files through Kafka and wait for their verdicts. Raises `UserError` on a timeout."""
    verdicts: dict[str, dict[str, Any]] = {}
    with Client(settings) as client:
        list(send(Brokers(settings), files))
        for verdict in client.verdicts(_WAIT_SECONDS):
            verdicts[verdict.id] = verdict.model_dump()
            if verdicts.keys() >= set(files):
                return verdicts
    raise UserError(f"Verdicts did not arrive. See {settings.home}/logs/worker.log.")
