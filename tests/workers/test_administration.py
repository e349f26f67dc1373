"""The use cases that the administration pages and their commands share."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from typer.testing import CliRunner

from memesift.commands import users as users_command
from memesift_core.errors import UserError
from memesift_core.settings import Settings
from memesift_models.bundles.bundle import ServingConfig
from memesift_workers.administration import accounts
from memesift_workers.retention.prune import prune
from memesift_workers.service import promotions
from memesift_workers.store import login_attempts, sent_forms, users
from memesift_workers.webhooks import manage
from tests.bundles import tiny_bundle
from tests.harness import eventually

WAITING = """SELECT 1 FROM pg_stat_activity
    WHERE wait_event = 'advisory' AND datname = current_database()"""


def logged(site):
    return site.column("SELECT who || ': ' || summary FROM changes ORDER BY id")


@pytest.mark.parametrize("second", [(accounts.remove, "bob"), (accounts.set_role, "bob", "viewer")])
def test_two_admins_cannot_take_each_others_role_at_once(site, second):
    for name in ("ann", "bob"):
        site.call(users.add, name, "admin")
    with ThreadPoolExecutor(1) as thread:
        with site.database.begin() as connection:
            accounts.set_role(connection, "bob", "ann", "moderator")
            racing = thread.submit(site.call, second[0], "ann", *second[1:])
            eventually(lambda: racing.done() or site.sql(WAITING), pause=0.01)
        with pytest.raises(UserError, match="bob is the only admin"):
            racing.result()
    assert site.column("SELECT name FROM users WHERE role = 'admin'") == ["bob"]


def test_the_commands_keep_the_only_admin_and_are_recorded(site, monkeypatch):
    monkeypatch.setattr(users_command, "transaction", site.database.begin)
    monkeypatch.setattr(users_command, "who", lambda: "cli:root")

    def run(line):
        return CliRunner().invoke(users_command.app, line.split(), input="a long password\n")

    run("add Ann --role admin --password-stdin")
    for refused in ("remove ANN", "role ann viewer"):
        assert "ann is the only admin" in str(run(refused).exception)
    for line in ("role ann admin", "add site --role service", "token site --label forum"):
        assert run(line).exit_code == 0
    assert site.sql("SELECT id, label FROM tokens") == [{"id": 1, "label": "forum"}]
    for line in ("revoke 1", "role site viewer", "remove site"):
        assert run(line).exit_code == 0
    assert [each.removeprefix("cli:root: ") for each in logged(site)] == [
        "Added the user ann as admin.",
        "Set the password of ann.",
        "Added the user site as service.",
        "Created API token 1 for site.",
        "Revoked API token 1 of site.",
        "Changed the role of site from service to viewer.",
        "Removed the user site.",
    ]


def test_a_lockout_ends_with_time_a_link_or_a_password(site):
    site.call(users.add, "ann", "viewer")
    for lift in (
        lambda: site.sql("UPDATE login_attempts SET since = since - interval '5 minutes'"),
        lambda: site.call(accounts.issue_password_link, "admin", "Ann"),
        lambda: site.call(accounts.set_password, "admin", "Ann", "a long password"),
    ):
        assert [site.call(login_attempts.admit, "ann") for _ in range(6)] == [True] * 5 + [False]
        assert site.call(login_attempts.locked_out) == {"ann"}
        lift()
        assert site.call(login_attempts.locked_out) == set()


def test_old_attempts_and_form_keys_are_pruned(site):
    for name in ("old", "new"):
        site.sql("UPDATE login_attempts SET since = since - interval '1 hour'")
        site.sql("UPDATE sent_forms SET sent_at = sent_at - interval '2 days'")
        site.call(login_attempts.admit, name)
        site.call(sent_forms.use_up, name)
    site.call(prune, Settings())
    assert site.column("SELECT key FROM sent_forms") == ["new"]
    assert site.column("SELECT count(*) FROM login_attempts") == [1]


def test_the_log_names_only_the_host_of_a_webhook(site):
    number, _ = site.call(manage.add, "ann", "https://me:secret@a.example/secret?key=secret")
    site.call(manage.move, "bob", number, "https://me:secret@b.example:8443/secret")
    site.call(manage.rotate_secret, "ann", number)
    site.call(manage.remove, "ann", number)
    assert logged(site) == [
        "ann: Added webhook 1, at a.example.",
        "bob: Moved webhook 1 to b.example:8443.",
        "ann: Rotated the secret of webhook 1.",
        "ann: Removed webhook 1, at b.example:8443.",
    ]


def test_a_bundle_is_promoted_once_and_rolled_back_only_as_it_was_seen(site, tmp_path):
    configured = ServingConfig.open(None, False)
    first, second = (ServingConfig(tiny_bundle(tmp_path, name)) for name in ("first", "second"))

    def live(configured=configured):
        known = site.call(promotions.known_bundles, configured)
        return [each.manifest.recipe for each in known if each.is_live]

    for config in (first, second, second):
        site.call(promotions.make_live, config, configured, "ann")
    assert (live(), live(configured=first)) == (["second"], ["first"])
    [seen] = site.column("SELECT max(id) FROM promotions")
    site.call(promotions.roll_back, "ann", seen)
    with pytest.raises(UserError, match="has changed since"):
        site.call(promotions.roll_back, "bob", seen)
    assert live() == ["first"] and len(logged(site)) == 3
    site.call(promotions.roll_back, "ann")
    with pytest.raises(UserError, match="nothing to roll back"):
        site.call(promotions.roll_back, "ann")
    assert live() == ["default"]
