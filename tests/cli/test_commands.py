import json
import re
import socket
import subprocess
import sys
from contextlib import closing
from importlib import import_module
from importlib.metadata import version

import jsonschema
import numpy as np
import pytest
from kafka.admin import ConfigResource, KafkaAdminClient

from memesift import display, main, samples
from memesift_console.report import statistics
from tests.harness import eventually, run, succeed
from tests.pictures import meme


def test_the_demo_shows_verdicts_rows_and_metrics_and_spares_the_users_servers(stack, tmp_path):
    result = run(tmp_path, "demo", "--exit", database_url=stack.facts["database_url"])
    assert result.returncode == 0, result.stderr
    lines = [line.split() for line in result.stdout.splitlines()]
    actions = {line[0]: line[1] for line in lines if line and line[0].endswith(".png")}
    flagged = {name for name, action in actions.items() if action == "review"}
    assert flagged == {"insult.png", "test-flag.png", "broken.png"}
    assert any(line[1:4] == ["3", "0", "WHEN"] for line in lines)
    assert ["memesift_messages_total", "9.0"] in lines
    assert stack.sql("SELECT id FROM memes WHERE id LIKE %s", f"{tmp_path}%") == []


@pytest.mark.slow
def test_scan_prints_a_table_in_which_names_stay_text(tmp_path):
    (tmp_path / "[red]a.png").write_bytes(meme("MEMESIFT TEST FLAG"))
    (tmp_path / "b.jpg").write_text('{"event": "delete"}')
    result = run(tmp_path / ".home", "scan", tmp_path)
    assert "[red]a.png" in result.stdout and "test phrase" in result.stdout
    assert "2 of 2 flagged" in result.stdout
    assert display.plain("a\x1b[2Jb") == "a [2Jb"


@pytest.fixture
def nobody_there():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


@pytest.mark.parametrize(
    ("arguments", "settings", "cause"),
    [
        (["scan", "nowhere.png"], {}, "no file or folder nowhere.png"),
        (["scan", __file__], {"policy": "/nowhere.toml"}, "Cannot read /nowhere.toml"),
        (["scan", __file__], {"bundle": "/nowhere"}, "not a bundle"),
        (["scan", __file__], {"database_url": "postgresql://a:secret@{}/b"}, "Postgres is not"),
        (["send", __file__], {}, "Run `memesift up`"),
        (["send", __file__], {"kafka": "{}"}, "is not answering"),
        (["up"], {"torchserve_url": "http://{}"}, "MEMESIFT_TORCHSERVE_URL"),
        (["status"], {"threads": "many"}, "`threads`"),
        (["train", "alfrd"], {}, "neither a recipe file nor one of"),
        (["evaluate", "--data", "/nowhere"], {}, "Is --data right?"),
        (["explain", "nowhere.png"], {}, "Cannot read nowhere.png"),
        (["report", "--since", "last week"], {}, "Cannot read the time"),
        (["bank", "import", "ours", "nowhere.csv"], {}, "Cannot read nowhere.csv"),
        (["users", "list"], {"database_url": "postgresql://a:secret@{}/b"}, "Postgres is not"),
        (["restore", "nowhere.dump"], {}, "no file nowhere.dump"),
        (["train", "--data", "/nowhere"], {}, "Is --data right?"),
    ],
)
@pytest.mark.slow
def test_a_mistake_gets_one_clear_line(tmp_path, nobody_there, arguments, settings, cause):
    result = run(tmp_path, *arguments, **{k: v.format(nobody_there) for k, v in settings.items()})
    [line] = result.stderr.splitlines()
    assert result.returncode == 1 and cause in line and "secret" not in line


def test_the_version_is_the_packages(tmp_path):
    assert succeed(tmp_path, "--version") == f"memesift {version('memesift')}\n"


INTERRUPTED_IMPORT = """
import runpy, signal, sys, time

class Finalized:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

class Interrupter:
    def find_spec(self, name, *_):
        if name == "{module}":
            {how}

def as_another_error():
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt:
        raise ImportError("initialization failed")

sys.meta_path.insert(0, Interrupter())
runpy.run_module("memesift", run_name="__main__")
"""


@pytest.mark.parametrize(
    ("module", "how"),
    [
        ("typer", "signal.raise_signal(signal.SIGINT)"),
        ("memesift.commands.users", "signal.raise_signal(signal.SIGINT)"),
        ("memesift.commands.users", "as_another_error()"),
        ("memesift.commands.users", "Finalized(); time.sleep(30)"),
    ],
)
def test_ctrl_c_while_a_command_loads_prints_nothing(module, how):
    code = INTERRUPTED_IMPORT.format(module=module, how=how)
    result = subprocess.run([sys.executable, "-c", code, "users", "--help"], capture_output=True)
    assert (result.returncode, result.stdout, result.stderr) == (130, b"", b"")


def test_ctrl_c_does_not_reach_a_child_that_is_still_starting():
    code = """if True:
        import os, signal, time
        from memesift_workers.ingest.spawn import SecretlessContext
        signal.signal(signal.SIGINT, lambda *_: None)
        child = SecretlessContext().Process(target=time.sleep, args=[0.2])
        child.start()
        os.killpg(0, signal.SIGINT)
        child.join()
        print(child.exitcode)"""
    command = [sys.executable, "-c", code]
    result = subprocess.run(command, capture_output=True, text=True, start_new_session=True)
    assert (result.stdout, result.stderr) == ("0\n", "")


def test_every_command_has_an_example():
    groups = [import_module(f"memesift.commands.{name}").app for name in main._GROUPS]
    commands = [command for app in (main.app, *groups) for command in app.registered_commands]
    assert len(commands) > 40 and all("memesift " in command.epilog for command in commands)


def test_the_doctor_names_a_fault_and_its_cure(stack):
    assert "FAULT" not in succeed(stack.home, "doctor")
    with closing(KafkaAdminClient(bootstrap_servers=stack.facts["kafka"])) as admin:

        def limit(size):
            admin.alter_configs(
                [ConfigResource("topic", "memes.verdicts", {"max.message.bytes": str(size)})]
            )

        limit(1_000_000)
        try:
            assert eventually(
                lambda: "Set its max.message.bytes" in run(stack.home, "doctor").stdout, 30
            )
        finally:
            limit(32 * 2**20)


def test_the_schemas_hold_for_real_messages_and_verdicts(stack):
    verdict = stack.post("by the schema", meme("VALID"))
    jsonschema.validate(verdict, schema := json.loads(succeed(stack.home, "schema", "verdict")))
    assert schema["properties"].keys() == verdict.keys()
    schema = json.loads(succeed(stack.home, "schema", "message"))
    jsonschema.validate({"id": "a", "image_base64": "aGk=", "version": 2}, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"event": "ban"}, schema)


@pytest.mark.parametrize("options", [[], ["--paper-grouping"]])
@pytest.mark.slow
def test_a_report_is_one_file_in_which_captions_stay_text(tmp_path, database, options):
    samples.draw_samples(tmp_path)
    for kind in ("PNG", "JPEG"):
        (tmp_path / f"markup.{kind}").write_bytes(
            meme("<script> & more", scene=samples.mountains, kind=kind)
        )
    out = tmp_path / ".report.html"
    succeed(tmp_path / ".home", "report", tmp_path, "--out", out, *options, database_url=database)
    page = out.read_text()
    assert "10 posts in 7 copy groups" in page and "Cramér" in page and "<script" not in page
    assert options or ("<strong>3 posts" in page and "&lt;script" in page)
    assert not re.search(r'(src|href)="(?!data:)', page)


def test_the_papers_grouping_chains_and_its_test_finds_a_link():
    angles = np.radians([0, 30, 60, 150])
    assert statistics.chained(np.column_stack([np.cos(angles), np.sin(angles)])).tolist() == [
        0,
        0,
        0,
        3,
    ]
    linked = [{"text_emotion": a, "humour": b} for a, b in ["ax", "by"] * 20]
    apart = [{"text_emotion": a, "humour": b} for a, b in ["ax", "by", "ay", "bx"] * 10]
    assert [statistics.association("humour", each).cramers_v for each in (linked, apart)] == [1, 0]


@pytest.mark.parametrize(
    ("module", "heavy"),
    [("memesift.main", "numpy pydantic torch"), ("memesift.commands.worker", "torch")],
)
def test_heavy_libraries_are_not_imported_early(module, heavy):
    code = f"import sys, {module}; sys.exit(any(name in sys.modules for name in {heavy.split()}))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
