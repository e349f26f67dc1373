"""The message and verdict contract, on the real servers."""

from datetime import datetime

import pytest
from PIL import Image

from memesift import samples
from tests.harness import run, scan
from tests.pictures import DATA, b64, encode, meme, needs_data


def test_a_verdict_has_every_field_and_equals_its_row(stack):
    echoed = {"post_id": "p1", "author": "ann", "channel": "cats", "meta": {"n": [1, "é"]}}
    fields = {"id": "whole", "image_base64": b64(meme("WHEN THE BUILD", "IS GREEN")), **echoed}
    stack.send(None, fields | {"created_at": "2027-01-02T09:30:00Z"})
    verdict = stack.verdicts.last("whole")
    expected = {"schema": 1, "revision": 1, "source": "policy", "status": "ok", "error": None}
    expected |= {"action": "allow", "flagged": False, "reasons": [], **echoed}
    assert expected.items() <= verdict.items()
    assert verdict["caption"] == "WHEN THE BUILD IS GREEN"
    assert set(verdict["risk"]) == {"hate", "abuse", "harm"}
    assert len(verdict["labels"]) == 7
    for label in verdict["labels"].values():
        assert sum(label["scores"].values()) == pytest.approx(1, abs=0.01)
    times = {name: datetime.fromisoformat(verdict[name]) for name in ("decided_at", "created_at")}
    assert verdict.pop("reports") == []
    assert stack.sql("SELECT * FROM memes WHERE id = 'whole'") == [verdict | times | {"text": None}]


def test_bad_input_is_rejected_and_its_batch_goes_on(stack):
    before = stack.metric("memesift_rejections_total")
    bad = {
        "invalid_json": b'{"id": oops',
        "not_a_picture": b"hello",
        "too_large": b"\xff\xd8" + bytes(20_000_000),
        "no_picture": b'{"author": "ann"}',
    }
    for code, value in bad.items():
        stack.send(code, value)
    odd = {"text": "a\0b\ud800", "meta": {"\0": float("nan")}, "image_base64": b64(meme("FINE"))}
    stack.send("beside", odd)
    assert stack.verdicts.last("beside")["meta"] == {"\ufffd": None}
    for code, value in bad.items():
        verdict, notice = stack.verdicts.last(code), stack.dead.last(code)
        assert (verdict["status"], verdict["action"], verdict["risk"]) == (
            "rejected",
            "review",
            None,
        )
        assert verdict["error"]["code"] == code and notice["error"] == verdict["error"]
        [letter] = stack.sql('SELECT value, "offset" FROM dead_letters WHERE item_id = %s', code)
        assert (bytes(letter["value"]), letter["offset"]) == (value, notice["offset"])
    assert stack.metric("memesift_rejections_total") == before + len(bad)


def test_edits_deletes_and_replays(stack):
    first, second = meme("FIRST WORDS"), meme("SECOND WORDS")
    steps = [(first, 1), (first, 1), (second, 2), (first, 1), (None, 3), (second, 2), (first, 4)]
    start = int(datetime.now().timestamp() * 1000)
    for count, (value, time) in enumerate(steps, start=1):
        stack.send("life", value, timestamp_ms=start + time)
        stack.verdicts.last("life", count)
    for value, time in steps:
        stack.send("life in one batch", value, timestamp_ms=start + time)
    one, two, gone = (1, "FIRST WORDS"), (2, "SECOND WORDS"), (3, None)
    for verdicts in stack.verdicts.wait(["life", "life in one batch"], len(steps)).values():
        history = [(verdict["revision"], verdict["caption"]) for verdict in verdicts]
        assert history == [one, one, two, two, gone, gone, (4, "FIRST WORDS")]
        assert verdicts[0] == verdicts[1] and verdicts[4]["status"] == "deleted"


def test_a_posts_text_is_judged_beside_the_caption_and_reaches_no_copy(stack):
    picture = {"image_base64": b64(meme("GOOD MORNING")), "post_id": "p2"}
    stack.send("rude", picture | {"text": "shut up you stupid worthless idiot, you fucking moron"})
    stack.send("polite", picture | {"text": "have a good day"})
    rude, polite = stack.verdicts.last("rude"), stack.verdicts.last("polite")
    assert (rude["action"], polite["action"]) == ("review", "allow")
    assert rude["caption"] == "GOOD MORNING" and rude["copy_group"] == polite["copy_group"]
    assert stack.sql("SELECT action, pictures FROM posts WHERE post_id = 'p2'") == [
        {"action": "review", "pictures": 2}
    ]


def test_long_texts_go_to_the_models_apart(stack):
    picture = b64(meme("LONG POSTS"))
    stack.send("long-0", {"image_base64": picture})
    stack.verdicts.last("long-0")
    calls = stack.metric("memesift_step_seconds_count", step="models")
    for number in (1, 2, 3):
        stack.send("long-0", {"image_base64": picture, "text": f"{number}{' ' * 60_000}hello"})
    assert stack.verdicts.last("long-0", 4)["revision"] == 4
    assert stack.metric("memesift_step_seconds_count", step="models") == calls + 3


def test_the_test_phrase_and_a_report_reach_the_queue(stack):
    stack.send("flag", meme("MEMESIFT TEST FLAG"))
    stack.send("reported", meme("NICE WEATHER"))
    stack.send("reported", {"event": "report", "reason": "spam"})
    assert stack.verdicts.last("flag")["reasons"][0]["code"] == "test_flag"
    assert stack.verdicts.last("reported", 2)["revision"] == 2
    query = "SELECT id FROM flagged_memes WHERE pending AND id IN ('flag', 'reported') ORDER BY 1"
    assert stack.sql(query) == [{"id": "flag"}, {"id": "reported"}]
    assert {"reason": "spam"} in stack.sql("SELECT reason FROM reports")


def test_copies_and_families(stack):
    original = samples.meme(samples.robot, "I LOVE MONDAYS", "SO VERY MUCH")
    pictures = {
        "original": encode(original),
        "resaved": encode(original.resize((420, 420)), "JPEG", quality=60),
        "one word": meme("I HATE MONDAYS", "SO VERY MUCH", samples.robot),
        "other scene": meme("I LOVE MONDAYS", "SO VERY MUCH", samples.mountains),
        "blank": encode(Image.new("RGB", (1, 1))),
    }
    for name, picture in pictures.items():
        stack.send(name, picture)
        stack.verdicts.last(name)
    group, family = (
        {name: stack.verdicts.last(name)[field] for name in pictures}
        for field in ("copy_group", "family")
    )
    assert group["original"] == group["resaved"] and len(set(group.values())) == 4
    assert family["original"] == family["one word"] != family["other scene"]
    assert (group["blank"], family["blank"]) == (None, None)
    query = "SELECT size FROM meme_groups WHERE copy_group = %s"
    assert stack.sql(query, group["original"]) == [{"size": 2}]


def test_a_repost_runs_no_ocr_and_no_model(stack):
    picture = meme("SEEN BEFORE")
    stack.send("repost-0", picture)
    stack.verdicts.last("repost-0")

    def work():
        return [stack.metric("memesift_step_seconds_count", step=s) for s in ("ocr", "models")]

    before, stored = work(), stack.metric("memesift_verdicts_total")
    ids = [f"repost-{number}" for number in range(1, 201)]
    for each in ids:
        stack.send(each, picture)
    stack.verdicts.wait(ids)
    assert work() == before and min(before) > 0
    assert stack.metric("memesift_verdicts_total") == stored + 200
    assert stack.sql("SELECT count(*) FROM memes WHERE id LIKE 'repost-%'") == [{"count": 201}]


def test_send_takes_files_and_addresses(stack, web, tmp_path):
    web.pages["/a.png"] = (200, {}, meme("FROM THE WEB"))
    (tmp_path / "no-suffix").write_bytes(meme("FROM A FILE"))
    (tmp_path / "notes.txt").write_text("not a picture")
    result = run(stack.home, "send", tmp_path, f"{web.url}/a.png", f"{web.url}/gone.png")
    assert "Sent 3 of 3" in result.stdout and "not pictures: 1" in result.stderr
    assert stack.verdicts.last(str(tmp_path / "no-suffix"))["caption"] == "FROM A FILE"
    assert stack.verdicts.last(f"{web.url}/a.png")["caption"] == "FROM THE WEB"
    assert "404" in stack.verdicts.last(f"{web.url}/gone.png")["error"]["message"]


@pytest.mark.parametrize("source", ["samples", pytest.param("metmeme", marks=needs_data)])
def test_scan_and_the_stream_agree(stack, tmp_path, source):
    real = source == "metmeme"
    files = (
        sorted((DATA / source / "images").iterdir())[:30]
        if real
        else samples.draw_samples(tmp_path)
    )
    assert run(stack.home, "send", *files).returncode == 0
    scanned = scan(tmp_path / "empty home", *files)
    assert len(scanned) == len(files)
    for id_, ours in scanned.items():
        theirs = stack.verdicts.last(id_)
        assert (ours["caption"], ours["action"]) == (theirs["caption"], theirs["action"])
        assert ours["risk"] == pytest.approx(theirs["risk"], abs=0.01)


def test_scanned_rows_stay_out_of_the_live_views(stack, tmp_path):
    file = tmp_path / "flag.png"
    file.write_bytes(meme("MEMESIFT TEST FLAG", "SCANNED"))
    [verdict] = scan(stack.home, file).values()
    counts = {
        view: stack.sql(f"SELECT count(*) FROM {view} WHERE copy_group = %s", verdict["copy_group"])
        for view in ("scanned_memes", "memes", "flagged_memes", "meme_groups", "decisions")
    }
    assert [rows[0]["count"] for rows in counts.values()] == [1, 0, 0, 0, 0]
    stack.send("after the scan", None)
    stack.verdicts.last("after the scan")
    assert str(file) not in stack.verdicts.by_id and stack.status()["ready"]
