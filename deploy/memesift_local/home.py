"""Manage a home: an installation's folder, with its ports and its Postgres password."""

import fcntl
import json
import random
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from filelock import FileLock

from memesift_core.errors import UserError
from memesift_core.settings import Settings

LOOPBACK = "127.0.0.1"
# Each server that a home can start, and the setting that replaces it with the user's own.
SERVERS = {"postgres": "database_url", "kafka": "kafka", "torchserve": "torchserve_url"}
PORTS = {
    "postgres": ("postgres",),
    "kafka": ("kafka", "kafka_controller"),
    "torchserve": ("serve", "serve_admin", "serve_metrics", "serve_grpc", "serve_grpc_admin"),
    "worker": ("metrics",),
    "console": ("console", "console_metrics"),
    "trainer": (),
}
# This range lies below the ports that Linux lends to outgoing connections.
_PORT_RANGE = range(10_000, 32_000)


class Home:
    """Opens an installation's folder. The first time, it creates it for its owner alone."""

    def __init__(self, given: Settings) -> None:
        self.given = given
        self.path = given.home
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            state = self._load_state()
        except OSError as error:
            raise UserError(f"Cannot use {self.path} as the home: {error.strerror}.") from None
        configured = {"metrics": given.metrics_port, "serve": given.serve_port}
        configured |= {"console": given.console_port, "console_metrics": given.console_metrics_port}
        self.ports: dict[str, int] = state["ports"] | {k: v for k, v in configured.items() if v}
        self.password: str = state["postgres_password"]

    @property
    def own_servers(self) -> list[str]:
        """List the servers that this home runs itself, because no setting names another."""
        return [server for server, setting in SERVERS.items() if not getattr(self.given, setting)]

    @property
    def parts(self) -> list[str]:
        """List the parts that `up` runs, in the order in which it starts them."""
        return [*self.own_servers, *(part for part in PORTS if part not in SERVERS)]

    @property
    def settings(self) -> Settings:
        """Return the given settings, with this home's addresses filled in where they are empty."""
        ports = self.ports
        login = f"memesift:{self.password}"
        defaults = {
            "database_url": f"postgresql://{login}@{LOOPBACK}:{ports['postgres']}/memesift",
            "kafka": f"{LOOPBACK}:{ports['kafka']}",
            "torchserve_url": f"http://{reachable(self.given.serve_host)}:{ports['serve']}",
            "metrics_port": ports["metrics"],
            "serve_port": ports["serve"],
            "console_port": ports["console"],
            "console_metrics_port": ports["console_metrics"],
        }
        unset = {name: value for name, value in defaults.items() if not getattr(self.given, name)}
        if "kafka" in unset:  # The home's local Kafka takes no login.
            unset |= {"kafka_username": "", "kafka_tls": False}
        return self.given.model_copy(update=unset)

    def folder(self, name: str) -> Path:
        (self.path / name).mkdir(mode=0o700, exist_ok=True)
        return self.path / name

    def write_secret(self, name: str, content: str) -> None:
        """Write a file in the home atomically, so that only its owner can read it."""
        draft = self.path / f"{name}.draft"
        draft.touch(mode=0o600)
        draft.write_text(content, encoding="utf-8")
        draft.replace(self.path / name)

    @contextmanager
    def lock_file(self, name: str) -> Iterator[IO[str]]:
        """Open a file for the caller to `flock`. The lock ends with the block or the process."""
        with (self.path / f"{name}.lock").open("a") as file:
            yield file

    def _load_state(self) -> dict:
        """Read `home.json`, first adding a password and any ports that it lacks."""
        file = self.path / "home.json"
        with FileLock(self.path / "home.lock"):
            state: dict = {"ports": {}, "postgres_password": secrets.token_hex(16)}
            try:
                state = json.loads(file.read_bytes()) if file.exists() else state
            except ValueError as error:
                raise UserError(f"{file} is not valid JSON: {error}.") from None
            ports = state["ports"]
            if missing := [name for names in PORTS.values() for name in names if name not in ports]:
                candidates = random.SystemRandom().sample(_PORT_RANGE, 500)
                free = (port for port in candidates if port not in ports.values() and is_free(port))
                ports |= {name: next(free) for name in missing}
                self.write_secret(file.name, json.dumps(state, indent=2))
        return state


def reachable(listening_host: str) -> str:
    """Return the address at which this machine reaches a server that listens on a host."""
    return LOOPBACK if listening_host == "0.0.0.0" else listening_host


def try_lock(file: IO[str], kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def is_free(port: int) -> bool:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        return False
    return True
