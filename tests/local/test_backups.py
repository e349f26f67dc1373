"""A backup restores on the servers that users have: older, managed, or behind a pooler."""

from contextlib import closing

import pytest

from memesift_core.errors import UserError
from memesift_core.settings import Settings
from memesift_local import backups, downloads
from memesift_local.home import Home
from memesift_local.postgres import borrowed
from memesift_workers.store.database import Database, sql
from tests.conftest import RELEASED, administer
from tests.pooler import pgbouncer
from tests.prepare import oldest_postgres_bin

DUMP = RELEASED / "database.dump"


def home_on(url, folder):
    return Home(Settings(home=folder / "client", database_url=url))


def value(url, query):
    with closing(Database(url)) as database, database.begin() as connection:
        return sql(connection, query).scalar()


def test_a_plain_role_restores_on_postgres_16_and_backs_up_again(tmp_path, monkeypatch):
    """As on a managed server, the role neither owns the extension nor may create roles."""
    server = Home(Settings(home=tmp_path / "server"))
    programs = oldest_postgres_bin()
    monkeypatch.setattr(downloads, "postgres_bin", lambda: programs)
    # Postgres 16 has no built-in locale, which is all that keeps a home from running it.
    monkeypatch.setattr("memesift_local.postgres._LOCALE", ("--encoding=UTF8", "--locale=C"))
    with borrowed(server):
        monkeypatch.undo()
        administer(
            server,
            "ALTER SYSTEM SET fsync = off",
            "SELECT pg_reload_conf()",
            f"CREATE ROLE plain LOGIN PASSWORD '{server.password}'",
            "ALTER DATABASE memesift OWNER TO plain",
            "CREATE EXTENSION vector",
        )
        url = server.settings.database_url.replace("//memesift:", "//plain:")
        backups.restore(home_on(url, tmp_path), DUMP)
        assert value(url, "SHOW server_version").startswith("16.")
        assert value(url, "SELECT count(*) FROM items WHERE origin = 'stream'") == 15
        may_decide = "'public', 'decide(text, text, text, text, text, int)', 'EXECUTE'"
        assert not value(url, f"SELECT has_function_privilege({may_decide})")
        backups.back_up(home_on(url, tmp_path), tmp_path / "again.dump")
        assert (tmp_path / "again.dump").stat().st_size > DUMP.stat().st_size / 2


def test_a_backup_that_is_cut_short_restores_nothing(database, tmp_path):
    (tmp_path / "cut.dump").write_bytes(DUMP.read_bytes()[:-2_000])
    with pytest.raises(UserError, match="pg_restore failed"):
        backups.restore(home_on(database, tmp_path), tmp_path / "cut.dump")
    assert value(database, "SELECT to_regclass('items')") is None


def test_a_statement_that_fails_is_named_and_restores_nothing(database, tmp_path):
    value(database, "CREATE TABLE users (name text); SELECT 1")
    with pytest.raises(UserError, match='"users" already exists'):
        backups.restore(home_on(database, tmp_path), DUMP)
    assert value(database, "SELECT to_regclass('items')") is None


def test_neither_command_spoils_a_poolers_sessions(postgres, database, tmp_path):
    with pgbouncer(postgres, reset=False) as pooled:
        home = home_on(url := pooled(database), tmp_path)
        backups.restore(home, DUMP)
        with pytest.raises(UserError, match="pooler"):
            backups.back_up(home, tmp_path / "pooled.dump")
        assert value(url, "SELECT count(*) FROM memes") > 0
