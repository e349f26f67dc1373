"""The figures of the trends and of the transparency report, each held to the SQL views."""

import csv
import io
from datetime import UTC, datetime, timedelta

import openpyxl
import pytest
from alembic import command
from playwright.sync_api import expect

from memesift_console.pages import export
from memesift_console.period import Period
from memesift_console.report import transparency
from memesift_console.report.page import report_page
from memesift_workers.retention.erase import erase
from memesift_workers.store import schema
from memesift_workers.store.queries import model_health, reporting
from tests.console.steps import MARKUP, check_page, open_as
from tests.harness import run, succeed
from tests.site import FLAG, picture

POLICY = f"""
[rules.flag]
when = 'caption.contains("{FLAG}")'
[rules.spam]
when = 'text.contains("buy now")'
action = "remove"
"""
LONG_ID = "1234567890123456789012"


@pytest.fixture
def busy(site):
    """A site with posts of each kind, and removals from each source."""
    site.apply_policy(POLICY)
    site.bank("known", banked := picture("a banked picture", 1), action="remove")
    site.post("banked", banked)
    site.post("harmful", picture("harm", 2), text=MARKUP)
    site.post("unreadable", b"junk")
    site.send("words", {"text": "only some words of abuse"})
    site.send("advert", {"text": "buy now"})
    for nth in range(3):
        site.post(f"wave{nth}", picture(FLAG, 3, nth))
        site.post(f"waiting{nth}", picture(f"{FLAG} {MARKUP}", 4, nth))
    for id_ in ("wave0", "harmful", "words"):
        site.report(id_)
    site.remove("wave0", "everywhere", "hate")
    site.allow("harmful")
    site.allow("waiting0")
    for id_ in ("advert", "wave1", "banked"):
        site.report(id_, "appeal")
    site.allow("advert")
    site.remove("wave1", category="hate")
    return site


def backdate(site, hours):
    """Make all that is stored so far older."""
    for table, columns in {
        "items": ["first_seen_at"],
        "post_history": ["at", "first_seen_at"],
        "post_reports": ["received_at"],
        "rulings": ["decided_at"],
        "tallies": ["hour"],
    }.items():
        moved = ", ".join(f"{each} = {each} - :hours * interval '1 hour'" for each in columns)
        site.sql(f"UPDATE {table} SET {moved}", hours=hours)


def totals(page, title):
    listed = page.locator("figure", has_text=title).locator(".totals li").all_inner_texts()
    return {name.strip(): float(value) for name, value in (each.rsplit(" ", 1) for each in listed)}


def figure(page, name):
    return page.locator(f".stats div:has(dt:text-is('{name}')) .figure").inner_text()


def counted(site, query):
    return {row["name"]: row["count"] for row in site.sql(query)}


def figures(text):
    rows = list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))
    return {
        " ".join(filter(None, (row["figure"], row["category"], row["source"]))): row["value"]
        for row in rows
    }


def measured(site, period=None):
    return figures(transparency.as_csv(site.call(transparency.measure, period or Period.last(7))))


def test_the_trends_agree_with_the_views(busy, team):
    page = team.open("ann", "/trends")
    actions = counted(busy, "SELECT action AS name, count(*) FROM memes GROUP BY 1")
    assert totals(page, "by action") == actions | {"in all": 11}
    shown = [figure(page, name) for name in ("Allowed", "In review", "Removed")]
    assert shown == [str(actions[name]) for name in ("allow", "review", "remove")]
    emotions = """SELECT labels->'emotion'->>'label' AS name, count(*) FROM memes
        WHERE caption IS NOT NULL GROUP BY 1"""
    assert totals(page, "by emotion") == counted(busy, emotions) | {"in all": 8}
    [means] = busy.sql("""
        SELECT avg(CAST(risk->'hate' AS float)) AS hate, avg(CAST(risk->'abuse' AS float)) AS abuse,
            avg(CAST(risk->'harm' AS float)) FILTER (WHERE caption IS NOT NULL) AS harm
        FROM memes""")
    assert totals(page, "Mean risks") == pytest.approx(means, abs=0.00051)

    drawn = "Chart.getChart(document.querySelector('canvas')).data.datasets"
    bars = page.evaluate(f"{drawn}.map((each) => [each.label, each.data])")
    assert {name: sum(values) for name, values in bars} == actions
    page.get_by_text("Show as a table").first.press("Enter")
    rows = page.get_by_role("region", name="Posts by action").locator("td:last-child")
    assert (rows.count(), sum(map(int, rows.all_inner_texts()))) == (24, 11)

    [flagged] = busy.column("SELECT flagged FROM meme_groups WHERE caption LIKE '%<img%'")
    tile = page.locator(".tiles li", has_text="waiting").first
    assert (flagged, tile.locator(".tag").all_inner_texts()) == (2, ["2 flagged"])


def test_agreement_counts_each_posts_last_decision_that_stands(site):
    for nth, id_ in enumerate(("repeated", "reversed", "undone", "group")):
        site.post(id_, picture(f"{FLAG} {id_}", nth))
    site.post("copy", picture(f"{FLAG} group", 3, 1))
    for _ in range(3):
        site.remove("repeated")
    site.remove("reversed")
    site.allow("reversed")
    site.allow("undone")
    site.undo(site.remove("undone"))
    site.remove("group", "everywhere")
    site.allow("copy", "everywhere")
    query = "SELECT action FROM memes WHERE id IN (SELECT id FROM decisions) AND id <> 'group'"
    actions = site.column(query)
    assert site.call(model_health.measure).agreement == (actions.count("remove"), 4) == (1, 4)


def test_text_does_not_make_harm_drift_and_has_no_emotion_in_a_report(site):
    site.post("before", picture("harm"))
    backdate(site, 48)
    site.post("now", picture("harm"))
    site.send("words", {"text": "only words"})
    site.post("unreadable", b"junk")
    assert site.call(model_health.measure).drift["harm"] == pytest.approx(0)
    with site.database.begin() as connection:
        reporting.gather_range(connection, (day := Period.last(1)).start, day.end)
        report = report_page(connection, "today", False)
    assert "3 posts in 2 copy groups" in report and "in all <b>1</b>" in report
    assert "data:image/svg+xml" in report and "<script" not in report


def test_the_exports_cover_the_pages_period_and_keep_text_as_text(site, team):
    site.post("just too old")
    hours_today = datetime.now(UTC).hour
    backdate(site, 1)
    site.post("oldest")
    backdate(site, 6 * 24 + hours_today)
    texts = ["=1+1", "<r><t>x</t></r>", "http://a.example", "🔥" * 20_000]
    for nth, text in enumerate(texts):
        site.send(f"{LONG_ID}{nth}", {"text": text, "author": "007"})
    page = team.open("ann", "/trends")
    page.get_by_role("link", name="7 days").click()
    assert figure(page, "Posts") == "5"
    saved = {}
    for kind in ("xlsx", "CSV"):
        with page.expect_download() as download:
            page.get_by_role("link", name=f"All posts as {kind}").click()
        saved[kind] = download.value.path().read_bytes()
    ids = ["oldest", *(f"{LONG_ID}{nth}" for nth in range(4))]
    assert [
        row["id"] for row in csv.DictReader(io.StringIO(saved["CSV"].decode("utf-8-sig")))
    ] == ids
    sheet = openpyxl.load_workbook(io.BytesIO(saved["xlsx"])).active
    columns = {column[0].value: column[1:] for column in sheet.columns}
    assert [cell.value for cell in columns["id"]] == ids
    assert [cell.value for cell in columns["text"][1:]] == [*texts[:3], "🔥" * 16_383 + "…"]
    assert {cell.data_type for cell in columns["text"][1:] + columns["author"][1:]} == {"s"}
    assert (columns["hate"][0].value, columns["first_seen_at"][0].is_date) == (0.01, True)


def test_an_export_that_a_sheet_cannot_hold_is_refused(site, team, monkeypatch):
    monkeypatch.setattr(export, "MOST_POSTS", 2)
    client = team.client("ann")
    for nth in range(3):
        assert client.get("/export.xlsx").status_code == 200
        site.post(f"p{nth}")
    refused = client.get("/export.xlsx")
    assert refused.status_code == 400 and "holds 2 posts at most" in refused.text
    assert client.get("/export.xlsx?flagged=true").status_code == 200
    assert team.client("forum").get("/export.xlsx").status_code == 403


def test_transparency_agrees_with_the_views_and_outlasts_a_delete(busy):
    report = measured(busy)
    assert {name: int(value) for name, value in report.items() if value.isdigit()} == {
        "posts": 11,
        "notices": 3,
        "notices_removed": 1,
        "notices_allowed": 1,
        "notices_unanswered": 1,
        "appeals": 3,
        "appeals_refused": 1,
        "appeals_granted": 1,
        "appeals_unanswered": 1,
        "removals": 5,
        "removals_automated": 2,
        "removals_by_people": 3,
        "restored": 1,
        "decisions_to_remove": 2,
        "decisions_to_allow": 3,
        "decisions_undone": 0,
        **counted(
            busy,
            """SELECT concat_ws(' ', 'removals_by_category', category, source)
                AS name, count(*) FROM (
                SELECT DISTINCT ON (id) * FROM history
                WHERE event = 'verdict' AND action = 'remove' ORDER BY id, revision
            ) AS first GROUP BY 1""",
        ),
    }
    median = "extract(epoch FROM percentile_cont(0.5) WITHIN GROUP (ORDER BY {})) FROM {}".format
    for name, query in {
        "notices": median("answered_at - received_at", "reports WHERE kind = 'report'"),
        "appeals": median("answered_at - received_at", "reports WHERE kind = 'appeal'"),
        "removals": """extract(epoch FROM min(at) FILTER (WHERE event = 'verdict'
            AND action = 'remove') - min(at)) FROM history WHERE id = 'wave0'""",
    }.items():
        [seconds] = busy.column(f"SELECT {query}")
        assert float(report[f"{name}_median_seconds"]) == pytest.approx(float(seconds), abs=0.001)

    for id_ in busy.column("SELECT id FROM memes"):
        busy.send(id_, None)
    assert measured(busy) == report
    erase(busy.database, busy.column("SELECT id FROM memes"), [], [])
    assert {value for value in measured(busy).values() if value.isdigit()} == {"0"}


def test_a_period_of_minutes_counts_only_what_is_in_it(site):
    times = []
    for id_ in "abc":
        times.append(datetime.now(UTC))
        site.post(id_)
        site.report(id_)
        site.remove(id_)
    long_ago, far_off = times[0] - timedelta(hours=5), times[0] + timedelta(hours=5)
    for start, end, count in (
        (times[1], times[2], 1),
        (long_ago, times[2], 2),
        (times[1], far_off, 2),
    ):
        report = measured(site, Period(start, end))
        assert [report[name] for name in ("posts", "notices", "removals")] == [str(count)] * 3


def test_the_upgrade_counts_what_was_stored_as_if_it_came_afterwards(busy):
    sums = (
        "SELECT action, emotion, posts, scored, pictured FROM tallies WHERE posts > 0 ORDER BY 1, 2"
    )
    before = busy.sql(sums), measured(busy)
    busy.sql("""
        UPDATE tallies SET posts = scored;
        ALTER TABLE tallies DROP scored, DROP pictured;
        ALTER TABLE post_history DROP text_only CASCADE, DROP change CASCADE;
        DROP TABLE search_entries, search_links, search_backlog;
        DROP INDEX post_reports_by_age, rulings_by_any_case, rulings_audits;
        CREATE INDEX analyses_words ON analyses (id);
        UPDATE memesift_schema SET version_num = '0011'""")
    upgrade = command.upgrade
    with pytest.MonkeyPatch.context() as patched:
        patched.setattr(command, "upgrade", lambda settings, _: upgrade(settings, "0012"))
        schema.migrate(busy.database)
    assert (busy.sql(sums), measured(busy)) == before


def test_the_command_writes_the_transparency_report(busy, store_url, tmp_path):
    out = tmp_path / "figures.csv"
    succeed(tmp_path, "report", "--transparency", "--out", out, database_url=store_url)
    assert figures(out.read_text())["removals"] == "5"
    assert "takes no PATH" in run(tmp_path, "report", "--transparency", tmp_path).stderr


@pytest.mark.parametrize(
    ("role", "width", "scheme"),
    [("viewer", 375, "dark"), ("moderator", 1280, "light"), ("admin", 1280, "dark")],
)
def test_each_role_can_choose_a_period_and_download_the_report(busy, team, role, width, scheme):
    backdate(busy, 24 * 40)
    day = (datetime.now(UTC) - timedelta(40)).date()
    page = open_as(team, role, width, scheme)
    for address in ("/trends", "/transparency"):
        page.goto(address)
        assert figure(page, "Posts") == "0"
        page.get_by_label("From", exact=True).fill(str(day - timedelta(1)))
        page.get_by_label("To", exact=True).fill(str(day))
        page.get_by_role("button", name="Show", exact=True).click()
        expect(page.locator(".covered")).to_contain_text(f"to {day} UTC")
        assert figure(page, "Posts") == "11"
        may_export = address == "/trends" and role != "viewer"
        assert page.get_by_role("link", name="as xlsx").count() == 2 * may_export
        if role != "admin":  # whose page is the moderator's
            page.get_by_text("Show as a table").first.click()
            check_page(page, width)
    assert (figure(page, "Removals"), figure(page, "Appeals")) == ("5", "3")
    for name, words in (("CSV", "removals_automated,,,2"), ("a report", "40% automated")):
        with page.expect_download() as download:
            page.get_by_role("link", name=name, exact=True).click()
        assert words in download.value.path().read_text()
    assert page.goto("/transparency?since=2027-02-02&until=2027-02-01").status == 400
    expect(page.locator("main")).to_contain_text("because it ends on 2027-02-01")


def test_the_logs_filter_ignores_case(site, team):
    for id_, who in (("a", "Émile"), ("b", "bob")):
        site.post(id_)
        site.remove(id_, who=who)
    page = team.open("ann", "/log")
    page.get_by_label("moderator").fill("éMILE")
    page.keyboard.press("Enter")
    expect(page.locator("tbody td:nth-child(2)")).to_have_text(["Émile"])
