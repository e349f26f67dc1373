"""`memesift bank` counts what it does, and asks a person before a grave change."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from memesift.commands import bank
from tests.site import hash_of, picture


@pytest.fixture
def run(site, monkeypatch):
    monkeypatch.setattr(bank, "this_home", lambda: site.rulebook)
    monkeypatch.setattr(bank, "opened", lambda _: nullcontext(site.database))

    def run(*arguments, typed=None):
        monkeypatch.setattr(bank, "sys", SimpleNamespace(stdin=_Input(typed), stderr=None))
        return CliRunner().invoke(bank.app, list(map(str, arguments)), input=typed)

    return run


class _Input:
    def __init__(self, typed):
        self.isatty = lambda: typed is not None


def test_a_terminal_is_asked_and_a_script_is_only_told(site, run, tmp_path):
    site.post("p")
    (file := tmp_path / "list.txt").write_text(f"{hash_of(picture()).hex()}\n" * 2)
    assert "repeated: 1." in run("import", "partners", file).output
    assert "beside the bank partners" in run("import", "partnres", file, typed="n\n").output
    refused = run("set", "partners", "--action", "remove", typed="n\n")
    assert "1 stored post matches" in refused.output and refused.exit_code
    assert (site.column("SELECT name FROM banks"), site.actions("p")) == (["partners"], ["review"])

    assert "no category `x`" in str(run("set", "partners", "--category", "x").exception)
    told = run("import", "partners", file, "--action", "remove", "--category", "spam").output
    assert "1 stored post matches" in told and "in the bank already: 1." in told
    assert site.verdict("p")["statement"]["category"] == "spam"
    assert run("remove", "partners", "--all", typed="y\n").exit_code == 0
    assert site.actions("p") == ["allow"]
    assert len(site.column("SELECT summary FROM changes WHERE who LIKE 'cli:%'")) == 4
