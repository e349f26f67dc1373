"""The deployment files say what the code takes, and their queries work on a real Prometheus."""

import json
import os
import re
import shlex
import socket
import subprocess
import sys
import tomllib
from pathlib import Path

import httpx
import pytest
import typer
import yaml

from memesift import main
from memesift_core.settings import Settings
from memesift_workers import metrics
from tests.harness import eventually
from tests.pictures import encode, scenery

DEPLOY = Path(__file__).parents[2] / "deploy"
COMPOSE = yaml.safe_load((DEPLOY / "compose.yaml").read_text())


def found(node, key):
    """Every value under that key, at any depth."""
    children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    own = [node[key]] if isinstance(node, dict) and key in node else []
    return own + [value for child in children for value in found(child, key)]


def test_the_commands_and_settings_in_them_are_ours():
    cluster = [
        each
        for file in DEPLOY.glob("kubernetes/*")
        for each in yaml.safe_load_all(file.read_text())
    ]
    commands = [
        each["command"] for each in COMPOSE["services"].values() if each["image"] == "memesift"
    ]
    commands += found(cluster, "args") + [each[1:] for each in found(cluster, "command")]
    declared = typer.main.get_command(main.app).commands
    assert len(commands) == 10
    for name, *arguments in commands:
        declared[name].make_context(name, arguments)
    literals = dict(each.split("=") for each in found(cluster, "literals")[0])
    for variables in (COMPOSE["x-settings"], literals):
        fixed = {
            k.removeprefix("MEMESIFT_").lower(): v for k, v in variables.items() if "$" not in v
        }
        assert Settings(**fixed).serve_port == 8080


def test_one_service_builds_the_image_and_none_pulls_it():
    ours = [each for each in COMPOSE["services"].values() if each["image"] == "memesift"]
    assert sum("build" in each for each in ours) == 1
    assert {each["pull_policy"] for each in ours} == {"never"}


def test_ten_failed_probes_in_a_row_stop_the_model_server(tmp_path):
    serve = COMPOSE["services"]["serve"]
    _, script = serve["healthcheck"]["test"]
    assert serve["restart"] == "unless-stopped" and script.count("kill") == 1
    script = script.replace("$$", "$").replace("/dev/shm/", "").replace("kill 1", "touch stopped")
    assert "kill" not in script
    (tmp_path / "memesift").write_text('#!/bin/sh\nexit "$PROBE"\n')
    (tmp_path / "memesift").chmod(0o700)

    def probe(status):
        variables = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "PROBE": str(status)}
        return subprocess.run(["sh", "-c", script], cwd=tmp_path, env=variables).returncode

    statuses = [*[1] * 9, 0, *[1] * 9]
    assert list(map(probe, statuses)) == statuses and not (tmp_path / "stopped").exists()
    assert probe(1) == 1 and (tmp_path / "stopped").exists()


def test_the_image_is_held_to_the_locked_pytorch():
    dockerfile = (DEPLOY / "Dockerfile").read_text().replace("\\\n", "")
    assert "--constraint /tmp/locked.txt" in dockerfile
    export = re.search(r"RUN (uv export .*?) --output-file /tmp/locked.txt", dockerfile)[1]
    command = [sys.executable, "-m", *shlex.split(export)]
    constraints = subprocess.check_output(command, cwd=DEPLOY.parent, text=True)
    lock = tomllib.loads((DEPLOY.parent / "uv.lock").read_text())
    versions = {package["name"]: package["version"] for package in lock["package"]}
    for name in ("torch", "torchvision"):
        assert f"{name}=={versions[name]}" in constraints.split()


def test_the_alerts_fire_when_they_should_and_only_then():
    for arguments in (["check", "config", "prometheus.yml"], ["test", "rules", "alerts_test.yml"]):
        subprocess.run(["promtool", *arguments], cwd=DEPLOY / "prometheus", check=True)


@pytest.fixture
def prometheus(stack, tmp_path):
    target = httpx.URL(stack.facts["metrics_url"]).netloc.decode()
    scrape = {"job_name": "memesift", "static_configs": [{"targets": [target]}]}
    config = {"global": {"scrape_interval": "200ms"}, "scrape_configs": [scrape]}
    (tmp_path / "prometheus.yml").write_text(json.dumps(config))
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    options = [
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address={address}",
    ]
    with subprocess.Popen(
        ["prometheus", *options], cwd=tmp_path, stderr=subprocess.DEVNULL
    ) as server:
        with httpx.Client(
            base_url=f"http://{address}", trust_env=False, transport=httpx.HTTPTransport(retries=8)
        ) as client:
            yield client
        server.terminate()


def test_every_panel_has_data(stack, prometheus):
    boards = [json.loads(file.read_text()) for file in DEPLOY.glob("grafana/dashboards/*.json")]
    queries = found(boards, "expr")
    alerts = " ".join(found(yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text()), "expr"))
    declared = [
        each.describe()[0].name
        for each in vars(metrics).values()
        if hasattr(each, "describe") and not isinstance(each, type)
    ]
    assert {
        re.sub("_(total|bucket)$", "", name)
        for name in re.findall(r"memesift_\w+", f"{queries}{alerts}")
    } <= set(declared)

    stack.post("for the panels", encode(scenery(80, "MEMESIFT TEST FLAG")))
    stack.post("junk for the panels", b"junk")
    stack.sql("INSERT INTO tallies VALUES (now() - interval '3 days', 'earlier', '', 1,0,0,0,1,1)")
    stack.sql(
        "INSERT INTO retrainings (last_ruling, outcome, summary) VALUES (0, 'too_few', 'A test.')"
    )

    def has_data(query):
        answer = prometheus.get("/api/v1/query", params={"query": query})
        assert answer.status_code in (200, 503), answer.text
        return answer.is_success and (answer.json()["data"]["result"] or "capped" in query)

    try:
        for query in queries:
            eventually(lambda query=query: has_data(query), 60)
    finally:
        stack.sql("DELETE FROM tallies WHERE action = 'earlier'")
