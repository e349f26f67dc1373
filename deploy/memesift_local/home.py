"""An installation's folder: its ports, its password, and which servers are its own."""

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
    "console": ("console",),
    "trainer": (),
}
# Below the ports that Linux lends to outgoing connections.
_PORT_RANGE = range(10_000, 32_000)


class Home:
    """Creates the folder the first time, for its owner alone."""

    def __init__(self, given: Settings) -> None:
        self.given = given
        self.path = given.home
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            kept = self._kept()
        except OSError as error:
            raise UserError(f"Cannot use {self.path} as the home: {error.strerror}.") from None
        chosen = {"metrics": given.metrics_port, "serve": given.serve_port}
        chosen["console"] = given.console_port
        self.ports: dict[str, int] = kept["ports"] | {k: v for k, v in chosen.items() if v}
        self.password: str = kept["postgres_password"]

    @property
    def own_servers(self) -> list[str]:
        return [server for server, setting in SERVERS.items() if not getattr(self.given, setting)]

    @property
    def parts(self) -> list[str]:
        """What `up` runs, in the order of starting."""
        return [*self.own_servers, *(part for part in PORTS if part not in SERVERS)]

    @property
    def settings(self) -> Settings:
        """The given settings, with this home's addresses where they name none."""
        ports = self.ports
        login = f"memesift:{self.password}"
        own = {
            "database_url": f"postgresql://{login}@{LOOPBACK}:{ports['postgres']}/memesift",
            "kafka": f"{LOOPBACK}:{ports['kafka']}",
            "torchserve_url": f"http://{reachable(self.given.serve_host)}:{ports['serve']}",
            "metrics_port": ports["metrics"],
            "serve_port": ports["serve"],
            "console_port": ports["console"],
        }
        unset = {name: value for name, value in own.items() if not getattr(self.given, name)}
        if "kafka" in unset:  # a home's own takes no login
            unset |= {"kafka_username": "", "kafka_tls": False}
        return self.given.model_copy(update=unset)

    def folder(self, name: str) -> Path:
        (self.path / name).mkdir(mode=0o700, exist_ok=True)
        return self.path / name

    def write_secret(self, name: str, content: str) -> None:
        draft = self.path / f"{name}.draft"
        draft.touch(mode=0o600)
        draft.write_text(content, encoding="utf-8")
        draft.replace(self.path / name)

    @contextmanager
    def lock_file(self, name: str) -> Iterator[IO[str]]:
        """A file to `flock`. The lock ends with the block, or with the process."""
        with (self.path / f"{name}.lock").open("a") as file:
            yield file

    def _kept(self) -> dict:
        file = self.path / "home.json"
        with FileLock(self.path / "home.lock"):
            kept: dict = {"ports": {}, "postgres_password": secrets.token_hex(16)}
            try:
                kept = json.loads(file.read_bytes()) if file.exists() else kept
            except ValueError as error:
                raise UserError(f"{file} is not valid JSON: {error}.") from None
            ports = kept["ports"]
            if lacking := [name for names in PORTS.values() for name in names if name not in ports]:
                drawn = random.SystemRandom().sample(_PORT_RANGE, 500)
                free = (port for port in drawn if port not in ports.values() and is_free(port))
                ports |= {name: next(free) for name in lacking}
                self.write_secret(file.name, json.dumps(kept, indent=2))
        return kept


def reachable(listening_host: str) -> str:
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
