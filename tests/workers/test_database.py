"""Connections survive failovers and poolers. The `store` fixture goes through PgBouncer."""

from contextlib import closing

import pytest

from memesift_core.errors import Outage
from memesift_workers.store import outbox
from memesift_workers.store.database import Database, require_writable, sql
from tests.conftest import administer
from tests.pooler import pgbouncer

ENTRY = outbox.OutboxEntry("memes.dead", "key", "{}")
SETTINGS = {
    "idle_in_transaction_session_timeout": "1min",
    "TimeZone": "UTC",
    "jit": "off",
    "random_page_cost": "1.1",
}


def name_of(url):
    return url.rpartition("/")[2]


def show(database):
    with database.begin() as connection:
        return {name: sql(connection, f"SHOW {name}").scalar() for name in SETTINGS}


def test_every_transaction_has_our_settings_behind_a_pooler(store):
    assert [show(store), show(store)] == [SETTINGS, SETTINGS]


def test_a_connection_that_died_in_the_pool_is_replaced_unnoticed(postgres, database):
    with closing(Database(database)) as direct:
        with direct.begin(), direct.begin():
            pass
        ours = f"pg_stat_activity WHERE datname = '{name_of(database)}'"
        administer(postgres, f"SELECT pg_terminate_backend(pid, 60000) FROM {ours}")
        assert show(direct) == SETTINGS


@pytest.mark.parametrize("write", [require_writable, lambda each: outbox.add(each, [ENTRY])])
@pytest.mark.parametrize("is_pooled", [False, True])
def test_writing_goes_on_after_a_read_only_spell(
    postgres, create_database, migrated, write, is_pooled
):
    url = create_database(migrated)
    change = f"ALTER DATABASE {name_of(url)} SET default_transaction_read_only ="
    with (
        pgbouncer(postgres, reset=False) as pooled,
        closing(Database(pooled(url) if is_pooled else url)) as database,
    ):
        administer(postgres, f"{change} on")
        assert show(database) == SETTINGS
        administer(postgres, f"{change} off")  # the session that has begun stays read-only
        with pytest.raises(Outage, match="is read-only"), database.begin() as connection:
            write(connection)
        with database.begin() as connection:
            write(connection)


def test_of_several_hosts_a_read_only_one_is_passed_over(postgres, create_database):
    """The pooler's session stays read-only here, so it plays the primary that was demoted."""
    url = create_database()
    change = f"ALTER DATABASE {name_of(url)} SET default_transaction_read_only ="
    with pgbouncer(postgres, reset=False) as pooled:
        administer(postgres, f"{change} on")
        with closing(Database(pooled(url))) as demoted:
            show(demoted)
        administer(postgres, f"{change} off")
        both = f"{pooled(url).rpartition('/')[0]},{url.rpartition('@')[2]}"
        with closing(Database(both)) as database, database.begin() as connection:
            assert sql(connection, "SHOW transaction_read_only").scalar() == "off"
