"""Report what `up` is running in a home, to any other process."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from typing import Any

import psutil

from memesift_core.errors import Outage
from memesift_core.settings import Settings
from memesift_local import probes
from memesift_local.exits import keeps_exiting
from memesift_local.home import PORTS, SERVERS, Home

_FILE = "running.json"
_ADDRESSES = {"kafka", "database_url", "torchserve_url", "console_url", "console_metrics_port"} | {
    f"{part}_{what}" for part in ("metrics", "serve", "console") for what in ("host", "port")
}
_ADDRESSES |= {"incoming_topic", "verdicts_topic", "dead_topic", "consumer_group"}


def announce(home: Home, supervisor: psutil.Process) -> None:
    """Record the supervisor's process and the addresses that `up` was given, in the home."""
    given = home.given.model_dump(include=_ADDRESSES, exclude_unset=True)
    running = {"pid": supervisor.pid, "started": supervisor.create_time(), "addresses": given}
    home.write_secret(_FILE, json.dumps(running))


def joined(given: Settings) -> Home:
    """Open the home with the addresses that its running `up` was given.

    An address that is set in `given` takes precedence.
    """
    home = Home(given)
    if running := _running(home):
        addresses = running[1].items()
        adopted = {name: value for name, value in addresses if name not in given.model_fields_set}
        return Home(given.model_copy(update=adopted))
    return home


def is_up(home: Home) -> bool:
    return _running(home) is not None


def processes(home: Home) -> dict[str, psutil.Process]:
    """Return the main process of each supervised part that is alive."""
    found = {}
    if running := _running(home):
        with suppress(psutil.Error):
            for child in running[0].children():
                with suppress(psutil.Error, KeyError):
                    found[child.environ()["SUPERVISOR_PROCESS_NAME"]] = child
    return found


def status(home: Home) -> dict[str, Any]:
    """Probe every part, and return what `memesift status` shows."""
    settings = home.settings
    # Without `up`, each role is run by itself, and the stream needs no console.
    parts = list(PORTS) if is_up(home) else [*SERVERS, "worker"]
    with ThreadPoolExecutor(len(parts)) as threads:
        answers = threads.map(lambda part: probes.check(part, settings), parts)
    working = dict(zip(parts, answers, strict=True))
    pids = {part: process.pid for part, process in processes(home).items()}
    log, short_life = home.path / "logs/supervisor.log", 2 * settings.stuck_seconds
    failing = [part for part in parts if is_up(home) and keeps_exiting(log, part, short_life)]
    return {
        "ready": all(working.values()) and not failing,
        "keeps_exiting": failing,
        "kafka": settings.kafka,
        "database_url": settings.database_url,
        "metrics_url": probes.metrics_url(settings),
        "console_url": probes.console_url(settings),
        "console_metrics_url": probes.metrics_url(settings, settings.console_metrics_port),
        "worker_pids": [pid for part, pid in pids.items() if part == "worker"],
        "torchserve_url": settings.torchserve_url,
        "home": str(home.path),
        "parts": {part: {"working": ok, "pid": pids.get(part)} for part, ok in working.items()},
        "webhooks": _webhooks(settings) if working["postgres"] else [],
    }


def _webhooks(settings: Settings) -> list[dict[str, Any]]:
    """Say how each webhook is keeping up. A subscriber's fault does not make the stack unready."""
    # These are slow to import, and the probes of `status --part` do not need them.
    from memesift_workers.store.database import Database
    from memesift_workers.webhooks import manage

    listed = []
    with (
        suppress(Outage),
        closing(Database(settings.database_url)) as database,
        database.begin() as connection,
    ):
        listed = manage.listed(connection)
    return [each._asdict() | {"fault": manage.fault_of(each)} for each in listed]


def _running(home: Home) -> tuple[psutil.Process, dict[str, Any]] | None:
    with suppress(FileNotFoundError, psutil.Error):
        running = json.loads((home.path / _FILE).read_bytes())
        supervisor = psutil.Process(running["pid"])
        same = abs(supervisor.create_time() - running["started"]) < 30
        if same and supervisor.status() != psutil.STATUS_ZOMBIE:
            return supervisor, running["addresses"]
    return None
