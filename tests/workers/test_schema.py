"""The migrations, `tables/` and the first release's database all give one schema."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from memesift_core.errors import UserError
from memesift_local import downloads
from memesift_workers.store import schema, tables
from memesift_workers.store.database import Database, sql


def definitions(url):
    command = [downloads.postgres_bin() / "pg_dump", "--schema-only", "--no-owner", url]
    lines = subprocess.check_output(command, text=True).splitlines()
    return [line for line in lines if line and not line.startswith(("--", "\\"))]


def test_the_migrations_make_the_tables_that_the_code_declares(migrated, database):
    with closing(Database(database)) as declared:
        with declared.begin() as connection:
            sql(connection, "CREATE EXTENSION vector")
            tables.metadata.create_all(connection)
            latest = schema.revisions(connection)[1]
            sql(connection, "CREATE TABLE memesift_schema (version_num varchar(32))")
            key = "CONSTRAINT memesift_schema_pkc PRIMARY KEY (version_num)"
            sql(connection, f"ALTER TABLE memesift_schema ADD {key}")
            sql(connection, "INSERT INTO memesift_schema VALUES (:latest)", latest=latest)
        schema.migrate(declared)
    assert definitions(database) == definitions(migrated)


def test_the_first_releases_database_is_migrated_to_the_same_schema(migrated, released):
    assert definitions(released) == definitions(migrated)


def test_several_processes_may_migrate_at_once(migrated, database):
    def migrate(_):
        with closing(Database(database)) as each:
            schema.migrate(each)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(migrate, range(4)))
    assert definitions(database) == definitions(migrated)


def test_a_users_view_on_ours_survives_an_upgrade(site):
    site.sql("CREATE VIEW mine AS SELECT id FROM memes; COMMENT ON TABLE memesift_schema IS NULL")
    schema.migrate(site.database)
    assert site.sql("SELECT * FROM mine") == []


def test_a_newer_database_is_refused(site):
    site.sql("UPDATE memesift_schema SET version_num = '9999'")
    with pytest.raises(UserError, match="newer memesift"):
        schema.migrate(site.database)
