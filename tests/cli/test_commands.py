import socket
import subprocess
import sys

import pytest

from memesift import display
from tests.harness import run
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
        (["train", "--data", "/nowhere"], {}, "Is --data right?"),
    ],
)
def test_a_mistake_gets_one_clear_line(tmp_path, nobody_there, arguments, settings, cause):
    result = run(tmp_path, *arguments, **{k: v.format(nobody_there) for k, v in settings.items()})
    [line] = result.stderr.splitlines()
    assert result.returncode == 1 and cause in line and "secret" not in line


@pytest.mark.parametrize(
    ("module", "heavy"),
    [("memesift.main", "numpy pydantic torch"), ("memesift.commands.worker", "torch")],
)
def test_heavy_libraries_are_not_imported_early(module, heavy):
    code = f"import sys, {module}; sys.exit(any(name in sys.modules for name in {heavy.split()}))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
