"""Run a home's parts under supervisord, which restarts whatever dies."""

import configparser
import shlex
import subprocess
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

import psutil

from memesift_core.errors import UserError
from memesift_core.settings import Settings
from memesift_local import downloads, postgres, probes, status, torchserve
from memesift_local.command import Command
from memesift_local.home import PORTS, SERVERS, Home, is_free, try_lock
from memesift_local.launch import SUPERVISOR_CONFIG, stop_signal

_START_SECONDS = 240
_STOP_SECONDS = 15
_HUNG_SECONDS = 60
_FAILED_STARTS = 3
_LAUNCH = [sys.executable, "-P", "-m", "memesift_local.launch"]


class Stack:
    """Watches the parts that a supervisor has started."""

    def __init__(self, home: Home, supervisor: subprocess.Popen[bytes]) -> None:
        self._home = home
        self._supervisor = supervisor
        self._parts = home.parts

    def wait_until_ready(self) -> None:
        """Block until every part answers.

        Raises `UserError` if a part keeps failing or does not answer in time.
        """
        deadline = time.monotonic() + _START_SECONDS
        starts: dict[str, set[int]] = {part: set() for part in self._parts}
        for waited_for in self._parts:
            while not probes.check(waited_for, self._home.settings):
                self._check_supervisor()
                for part, process in status.processes(self._home).items():
                    starts[part].add(process.pid)
                    if len(starts[part]) > _FAILED_STARTS:
                        raise self._failure(part)
                if time.monotonic() > deadline:
                    raise self._failure(waited_for)
                time.sleep(0.3)

    def watch(self) -> Iterator[str]:
        """Watch the parts for ever, and yield a line for each restart or hang.

        A part that has stopped answering is killed, so that the supervisor restarts it.
        """
        known = {part: process.pid for part, process in status.processes(self._home).items()}
        answered = dict.fromkeys(self._parts, time.monotonic())
        while True:
            time.sleep(5)
            self._check_supervisor()
            running = status.processes(self._home)
            alive = {part: probes.is_alive(part, self._home.settings) for part in running}
            for part, process in running.items():
                if process.pid != known.get(part):
                    yield f"{part} was restarted."
                    # A restarted part may need to recover, so it gets longer to answer.
                    known[part], answered[part] = process.pid, time.monotonic() + _START_SECONDS
                if alive[part]:
                    answered[part] = time.monotonic()
                elif time.monotonic() - answered[part] > _HUNG_SECONDS:
                    yield f"{part} has stopped answering."
                    _kill(_with_children(process))

    def _check_supervisor(self) -> None:
        if self._supervisor.poll() is not None:
            raise self._failure("supervisor")

    def _failure(self, part: str) -> UserError:
        log = self._home.folder("logs") / f"{part}.log"
        last_line = log.read_text(errors="replace").strip().rpartition("\n")[2]
        return UserError(f"{part} is not running. {log} ends: {last_line}")


@contextmanager
def running(home: Home) -> Iterator[Stack]:
    """Start the stack, without waiting for it. Leaving the block leaves no process behind."""
    with home.lock_file("up") as lock:
        if not try_lock(lock):
            raise UserError(f"memesift is already up in {home.path}.")
        _prepare(home)
        with postgres.taken_over(home):
            _wait_for_ports(home)
            _write_config(home)
            command = Command([*_LAUNCH, "supervisor"], home.path, home.given.environment())
            (home.folder("logs") / "supervisor.log").write_text("")
            # The supervisor's output is discarded. If it cannot write a log, it says so on standard
            # error, and it would die if that went to the same full disk.
            supervisor = command.start(subprocess.DEVNULL, subprocess.DEVNULL)
            process = psutil.Process(supervisor.pid)
            try:
                status.announce(home, process)
                yield Stack(home, supervisor)
            finally:
                everything = _with_children(process)
                supervisor.terminate()
                try:
                    with suppress(subprocess.TimeoutExpired):
                        supervisor.wait(3 * _STOP_SECONDS)
                finally:  # also on a second Ctrl-C
                    _kill(everything)


def _prepare(home: Home) -> None:
    for server in SERVERS.keys() - home.own_servers:
        if not probes.check(server, home.settings):
            setting = f"MEMESIFT_{SERVERS[server].upper()}"
            raise UserError(f"The {server} server that {setting} names does not let us in.")
    download(home.own_servers, home.settings)


def download(servers: Collection[str], settings: Settings) -> None:
    """Download what these servers need, in the foreground so that the user sees the progress."""
    if "postgres" in servers:
        downloads.postgres_bin()
    if "kafka" in servers:
        downloads.java()
        downloads.kafka_jars()
    if "torchserve" in servers:
        downloads.java()
        torchserve.prepare_models(settings)


def _wait_for_ports(home: Home) -> None:
    """Wait until the home's ports are free. Raises `UserError` if one stays taken.

    If an earlier `up` was killed, its parts take a moment to exit.
    """
    deadline = time.monotonic() + _STOP_SECONDS
    for name in (name for part in home.parts for name in PORTS[part]):
        while not is_free(home.ports[name]):
            if time.monotonic() > deadline:
                raise UserError(
                    f"Port {home.ports[name]} is taken. "
                    f"Free it, or change `{name}` in {home.path / 'home.json'}."
                )
            time.sleep(0.2)


def _write_config(home: Home) -> None:
    config = configparser.RawConfigParser()
    config["supervisord"] = {"nodaemon": "true", "logfile": "logs/supervisor.log"}
    # The worker is stopped first, while its servers still answer.
    for priority, part in enumerate(home.parts):
        config[f"program:{part}"] = {
            "command": shlex.join([*_LAUNCH, part]).replace("%", "%%"),
            "priority": str(priority),
            "autorestart": "true",
            "startretries": "1000000",
            "stopsignal": stop_signal(part).name,
            "stopwaitsecs": str(_STOP_SECONDS),
            "killasgroup": "true",
            "redirect_stderr": "true",
            "stdout_logfile": f"logs/{part}.log",
            "stdout_logfile_maxbytes": "20MB",
            "stdout_logfile_backups": "2",
            "environment": "PYTHONUNBUFFERED=1",
        }
    with (home.path / SUPERVISOR_CONFIG).open("w", encoding="utf-8") as file:
        config.write(file)


def _with_children(process: psutil.Process) -> list[psutil.Process]:
    with suppress(psutil.Error):
        return [process, *process.children(recursive=True)]
    return []


def _kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
    psutil.wait_procs(processes, timeout=2)
