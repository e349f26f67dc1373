"""The judge that stays loaded."""

import psutil
import pytest

import memesift
from tests.pictures import meme


def test_one_judge_takes_paths_bytes_and_text_and_outlives_its_process(
    stack, tmp_path, monkeypatch
):
    monkeypatch.setenv("MEMESIFT_HOME", str(stack.home))
    calm, flagged = meme("A CALM PICTURE"), tmp_path / "flag.png"
    flagged.write_bytes(meme("MEMESIFT TEST FLAG"))
    before = set(psutil.Process().children())
    with memesift.Judge() as judge:
        assert judge(calm).caption == "A CALM PICTURE"
        assert judge(text="shut up you stupid worthless idiot, you moron").flagged
        post = judge(calm, flagged, text="hello", author="ann")
        assert [bool(each.reasons) for each in post.images] == [False, True]
        assert [each.id for each in judge.scan(tmp_path)] == [str(flagged)]
        assert judge(b"junk").error.code == "not_a_picture"
        with pytest.raises(memesift.UserError, match="Pass words as `text=`"):
            judge("some words")
        with pytest.raises(memesift.UserError, match="no file or folder"):
            judge.scan(tmp_path / "missing")
        [process] = set(psutil.Process().children()) - before
        process.kill()
        with pytest.raises(memesift.Outage):
            judge(calm)
        assert not judge(text="what a fine morning").flagged
    assert set(psutil.Process().children()) == before
