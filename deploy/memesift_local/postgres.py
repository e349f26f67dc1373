"""Create, start and stop a home's local Postgres."""

import fcntl
import os
import pwd
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from psycopg2.extensions import make_dsn, parse_dsn

from memesift_core.errors import UserError
from memesift_local import downloads, probes
from memesift_local.command import Command
from memesift_local.home import LOOPBACK, Home, try_lock

# Started by root, Postgres runs as `nobody`, who may not pass through the folders above its data.
# This path reaches the data folder, which is its working folder, without passing through them.
_DATA = "/proc/self/cwd"
_START_SECONDS = 60
_LOCALE = ("--encoding=UTF8", "--locale=C", "--locale-provider=builtin", "--builtin-locale=C.UTF-8")


def command(home: Home) -> Command:
    """Return the command that runs Postgres, creating the database the first time."""
    data = home.path / "postgres"
    if not data.exists():
        _create(home, data)
    options = {
        "listen_addresses": LOOPBACK,
        "port": home.ports["postgres"],
        "unix_socket_directories": "",
        "max_wal_size": "2GB",
        "log_min_error_statement": "panic",  # statements hold captions
    }
    flags = [f"--{name}={value}" for name, value in options.items()]
    return _in(data, "postgres", "-D", _DATA, *flags)


def client(home: Home, program: str, *arguments: str) -> Command:
    """Return the command that runs a Postgres tool, such as `pg_dump`, on the home's database.

    The password goes in a variable, so that it does not show on the command line.
    """
    address = parse_dsn(home.settings.database_url)
    secret = {"PGPASSWORD": address.pop("password")} if "password" in address else {}
    tool = downloads.postgres_bin() / program
    return Command([tool, f"--dbname={make_dsn(None, **address)}", *arguments], home.path, secret)


@contextmanager
def borrowed(home: Home) -> Iterator[None]:
    """Keep Postgres running during the block, for a command that works without `up`.

    Several commands can borrow it at once. The last one to leave stops it.
    """
    with home.lock_file("postgres-users") as users:
        fcntl.flock(users, fcntl.LOCK_SH)
        try:
            _start_unless_running(home)
            yield
        finally:
            if try_lock(users):
                _stop(home)


@contextmanager
def taken_over(home: Home) -> Iterator[None]:
    """Reserve Postgres for `up`, which starts it under the supervisor.

    This waits for the commands that have borrowed Postgres, and stops any server that a killed
    command left running.
    """
    with home.lock_file("postgres-users") as users, home.lock_file("postgres-start") as starting:
        if not try_lock(users):
            print("Waiting for a scan in this home to finish...", flush=True)
            fcntl.flock(users, fcntl.LOCK_EX)
        _stop(home)
        fcntl.flock(starting, fcntl.LOCK_EX)
        fcntl.flock(users, fcntl.LOCK_SH)
        yield


def _start_unless_running(home: Home) -> None:
    log = home.folder("logs") / "postgres.log"
    url = home.settings.database_url
    with home.lock_file("postgres-start") as starting:
        process, deadline = None, time.monotonic() + _START_SECONDS
        while not probes.postgres(url):
            if process is None and try_lock(starting) and not _server(home):
                with log.open("ab") as output:
                    process = command(home).start(subprocess.DEVNULL, output.fileno())
                deadline = time.monotonic() + _START_SECONDS
            if time.monotonic() > deadline or (process and process.poll() is not None):
                raise UserError(f"Postgres did not start on port {home.ports['postgres']}: {log}")
            time.sleep(0.02)


def _server(home: Home) -> psutil.Process | None:
    """Return the home's running Postgres process, if there is one."""
    data = home.path / "postgres"
    with suppress(OSError, ValueError, psutil.Error):
        lines = (data / "postmaster.pid").read_text().split("\n")
        process = psutil.Process(int(lines[0]))
        # The process id may have passed to another process since.
        same = process.name() == "postgres" and abs(process.create_time() - int(lines[2])) < 30
        if same and process.status() != psutil.STATUS_ZOMBIE:
            return process
    return None


def _stop(home: Home) -> None:
    if server := _server(home):
        with suppress(psutil.Error):
            server.send_signal(signal.SIGINT)
        while _server(home):
            time.sleep(0.01)


def _create(home: Home, data: Path) -> None:
    shutil.rmtree(home.path / "postgres.draft", ignore_errors=True)
    draft = home.folder("postgres.draft")
    if user := _user():
        os.chown(draft, user.pw_uid, user.pw_gid)
    _in(draft, "initdb", "-D", _DATA, *_LOCALE, "--auth=reject", "--username=memesift").run()
    (draft / "pg_hba.conf").write_text(f"host all all {LOOPBACK}/32 scram-sha-256\n")
    _in(draft, "postgres", "--single", "-D", _DATA, "--exit_on_error=on", "postgres").run(
        f"ALTER ROLE memesift PASSWORD '{home.password}'\nCREATE DATABASE memesift\n"
    )
    draft.rename(data)


def _in(data: Path, program: str, *arguments: str) -> Command:
    return Command([downloads.postgres_bin() / program, *arguments], data, {"LC_ALL": "C"}, _user())


def _user() -> pwd.struct_passwd | None:
    return pwd.getpwnam("nobody") if os.geteuid() == 0 else None
