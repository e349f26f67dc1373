import json
import signal
import socket
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import psycopg2
import pytest

from memesift_core.settings import Settings
from memesift_local import stack as local_stack
from memesift_local import status
from memesift_local.home import Home
from tests.harness import COMMAND, Stack, environment, eventually, run, scan
from tests.pictures import meme


def alive(processes):
    return [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]


def test_nothing_listens_beyond_loopback(stack):
    processes = psutil.Process(stack.process.pid).children(recursive=True)
    sockets = [each for p in alive(processes) for each in p.net_connections()]
    listening = [each.laddr for each in sockets if not each.raddr]
    assert {address.ip for address in listening} == {"127.0.0.1"} and len(listening) >= 7


def test_status_names_what_is_running(stack):
    facts = stack.status()
    assert facts["ready"] and "console_url" in facts
    assert [psutil.Process(pid).cmdline()[-1] for pid in facts["worker_pids"]] == ["worker"]
    assert run(stack.home, "status").returncode == 0


def test_the_database_needs_the_homes_password(stack):
    assert stat.S_IMODE((stack.home / "home.json").stat().st_mode) == 0o600
    with pytest.raises(psycopg2.OperationalError, match="password"):
        psycopg2.connect(stack.facts["database_url"], password="guess")


def test_a_second_up_in_one_home_is_refused(stack):
    result = run(stack.home, "up")
    assert result.returncode == 1 and "already up" in result.stderr


def test_ctrl_c_and_kill_leave_no_process_and_data_survives(tmp_path):
    with closing(Stack(tmp_path)) as first:
        first.send("kept", meme("STILL HERE"))
        verdict = first.verdicts.last("kept")
        processes = psutil.Process(first.process.pid).children(recursive=True)
    assert first.process.returncode == 0 and len(processes) > 8 and alive(processes) == []
    assert not first.status()["ready"]

    with closing(Stack(tmp_path)) as second:
        assert second.facts["kafka"] == first.facts["kafka"]
        assert second.verdicts.last("kept") == verdict
        assert second.sql("SELECT caption FROM memes") == [{"caption": "STILL HERE"}]
        processes = psutil.Process(second.process.pid).children(recursive=True)
        second.process.send_signal(signal.SIGKILL)
        eventually(lambda: not alive(processes))


def test_given_servers_are_used_and_none_is_started(stack, tmp_path):
    theirs = {name: stack.facts[name] for name in ("kafka", "database_url", "torchserve_url")}
    with closing(Stack(tmp_path, **theirs)) as ours:
        assert theirs.items() <= ours.facts.items() and ours.facts["ready"]
        assert [name for name, part in ours.facts["parts"].items() if part["pid"]] == [
            "worker",
            "console",
            "trainer",
        ]
    assert not (tmp_path / "postgres").exists() and not (tmp_path / "kafka").exists()


def test_a_part_that_hangs_is_restarted_even_when_no_log_can_be_written(
    stack, tmp_path, monkeypatch
):
    theirs = {name: stack.facts[name] for name in ("kafka", "database_url", "torchserve_url")}
    home = Home(Settings(home=tmp_path, **theirs))
    monkeypatch.setattr(local_stack, "_HUNG_SECONDS", 1)
    with local_stack.running(home) as running:
        running.wait_until_ready()
        worker = status.processes(home)["worker"]
        supervisor = worker.parent()
        usual = supervisor.rlimit(psutil.RLIMIT_FSIZE)
        supervisor.rlimit(psutil.RLIMIT_FSIZE, (0, usual[1]))
        worker.suspend()
        news = running.watch()
        assert [next(news), next(news)] == [
            "worker has stopped answering.",
            "worker was restarted.",
        ]
        supervisor.rlimit(psutil.RLIMIT_FSIZE, usual)
        running.wait_until_ready()


def test_serve_runs_alone_and_stops_on_a_signal(tmp_path):
    server = subprocess.Popen([*COMMAND, "serve"], env=environment(tmp_path))
    try:
        eventually(
            lambda: status.status(Home(Settings(home=tmp_path)))["parts"]["torchserve"]["working"]
        )
        processes = psutil.Process(server.pid).children(recursive=True)
    finally:
        server.terminate()
    server.wait(30)
    assert processes and eventually(lambda: not alive(processes))


def test_a_taken_port_is_named(tmp_path):
    port = Home(Settings(home=tmp_path)).ports["serve"]
    with socket.create_server(("127.0.0.1", port)):
        result = run(tmp_path, "serve")
    assert result.returncode == 1 and f"Port {port} is taken" in result.stderr


def test_scans_share_a_postgres_and_the_last_stops_it(tmp_path):
    home, file = tmp_path / "home", tmp_path / "a.png"
    file.write_bytes(meme("TWICE AT ONCE"))
    with ThreadPoolExecutor() as threads:
        first, second = threads.map(lambda _: scan(home, file), range(2))
    assert first == second
    assert not json.loads(run(home, "status", "--json").stdout)["parts"]["postgres"]["working"]
