import random
from contextlib import closing

import pytest
from PIL import ImageDraw, ImageFont, ImageOps

from memesift import samples
from memesift_models.ocr.reader import Place, Reading
from memesift_trainer.synthetic import reposts
from memesift_trainer.synthetic.draw import font
from memesift_workers.domain.grouping.keys import asked_for, filed_under
from memesift_workers.domain.grouping.margins import Line, margin_words, sort_lines
from memesift_workers.domain.grouping.wording import Relation, relation
from memesift_workers.store.database import Database
from tests.harness import scan
from tests.pictures import scenery
from tests.site import Site

SAME, ADDS, DROPS, OTHER = Relation


@pytest.mark.parametrize(
    ("new", "old", "expected"),
    [
        ("WHENTHE BUlLD IS GREEN!!", "when the build is green", SAME),
        ("THE RERSONAL TRAINER", "THE PERSONAL TRAINER", SAME),
        ("I LOVE YOU imgflip.com", "I LOVE YOU", SAME),
        ("I HATE MONDAYS", "I LOVE MONDAYS", OTHER),
        ("YOU ARE NOT FUNNY", "YOU ARE NOW FUNNY", OTHER),
        ("ICANTGO OUT", "I CAN GO OUT", OTHER),
        ("SHE DID IT", "HE DID IT", OTHER),
        ("I HAVE 5 CATS", "I HAVE 6 CATS", OTHER),
        ("@ann is wrong", "@robert is wrong", OTHER),
        ("我爱你们", "我恨你们", OTHER),
        ("I DO NOT LIKE IT", "I DO LIKE IT", ADDS),
        ("GOOD MORNING", "GOOD MORNING TO NOBODY", DROPS),
        ("NO TEA YES COFFEE", "NO COFFEE YES TEA", OTHER),
    ],
)
def test_a_slip_is_forgiven_and_a_changed_word_is_not(new, old, expected):
    assert relation([Line(new)], [Line(old)]) is expected


@pytest.mark.parametrize(
    ("words", "marginal"),
    [
        ("@some_page", True),
        ("1,204 likes 88 comments", True),
        ("not", False),
        ("they should all go", False),
    ],
)
def test_small_words_in_a_corner_are_marginal_only_if_they_say_nothing(words, marginal):
    places = (Place(50, 20, 450, 70, 50), Place(330, 478, 497, 496, 18))
    lines = sort_lines(Reading(("GOOD MORNING", words), places=places), (500, 500))
    assert margin_words(lines) == words * marginal


@pytest.mark.parametrize("core", ["", "ohnoanyway", "onedoesnotsimplywalkintomordoronafriday" * 3])
def test_a_group_is_found_with_words_added(core):
    filed = set(filed_under(core, 7))
    assert filed & set(asked_for(core, [7]))
    assert filed & set(asked_for(f"youknowthat{core}butso", [7]))
    assert not filed & set(asked_for("somethingelseentirely", [8]))


@pytest.mark.slow
def test_reposts_join_and_other_jokes_do_not(tmp_path):
    original = ImageOps.expand(
        samples.meme(samples.cat, "I LOVE MY NEIGHBOURS", "ALL OF THEM"), 24, "#4f86b5"
    )
    added = original.copy()
    ImageDraw.Draw(added).text((40, 430), "and they can all get lost", "white", font(30))
    pictures = {edit.__name__: edit(original, random.Random(1)) for edit in reposts.EDITS}
    copies = ["original", *pictures]
    pictures |= {
        "original": original,
        "added": added,
        "changed": samples.meme(samples.cat, "I HATE MY NEIGHBOURS", "ALL OF THEM"),
        "elsewhere": samples.meme(samples.mountains, "I LOVE MY NEIGHBOURS", "ALL OF THEM"),
    }
    files = [tmp_path / f"{name}.jpg" for name in pictures]
    for file, picture in zip(files, pictures.values(), strict=True):
        picture.save(file)
    verdicts = dict(zip(pictures, scan(tmp_path / "home", *files).values(), strict=True))
    groups, families = (
        {k: v[field] for k, v in verdicts.items()} for field in ("copy_group", "family")
    )
    assert {groups[name] for name in copies} == {groups["original"]}, groups
    assert len(set(groups.values())) == 4
    assert [name for name in families if families[name] != families["original"]] == ["elsewhere"]


def test_a_caption_in_an_apps_own_words_is_no_frame():
    reading = Reading(("LIKE AND SHARE",), places=(Place(90, 12, 410, 44, 32),))
    assert margin_words(sort_lines(reading, (500, 500))) == ""


@pytest.mark.parametrize("words", ["Raus hier", "Geh weg", "xqzvt", "滚出去", "88", "kill @bob"])
def test_a_lone_short_caption_in_a_corner_is_no_watermark(words):
    [line] = sort_lines(Reading((words,), places=(Place(12, 10, 150, 40, 30),)), (500, 500))
    assert not line.marginal


@pytest.mark.parametrize(
    ("words", "marginal"),
    [("Raus hier", False), ("Raus", False), ("滚出我们的国家", False), ("lolzfactory", True)],
)
def test_small_words_beside_a_caption_are_marginal_only_if_they_look_like_a_name(words, marginal):
    places = (Place(50, 20, 450, 70, 50), Place(330, 478, 497, 496, 18))
    lines = sort_lines(Reading(("GOOD MORNING", words), places=places), (500, 500))
    assert lines[1].marginal == marginal


@pytest.mark.slow
def test_short_foreign_captions_on_one_template_are_other_memes(tmp_path, database):
    for number, words in enumerate(["Raus hier", "Guten Morgen", "Wo bleibt der Bus denn heute"]):
        picture = scenery(68)
        ImageDraw.Draw(picture).text(
            (16, 18),
            words,
            "white",
            ImageFont.load_default(32),
            stroke_width=2,
            stroke_fill="black",
        )
        picture.save(tmp_path / f"{number}.jpg")
    verdicts = scan(tmp_path / ".home", tmp_path, database_url=database).values()
    assert len({each["copy_group"] for each in verdicts}) == 3
    with closing(Database(database)) as store:
        assert Site(store).sql("SELECT * FROM variants") == []


@pytest.mark.parametrize(
    ("words", "marginal"),
    [
        ("memelord42 Follow", True),
        ("9:41 jokesdaily 87%", True),
        ("Raus now", False),
        ("Raus 88", False),
    ],
)
def test_a_header_as_tall_as_the_caption_is_marginal_only_if_it_holds_a_name(words, marginal):
    places = (Place(60, 12, 260, 34, 22), Place(50, 400, 450, 424, 24))
    lines = sort_lines(Reading((words, "GOOD MORNING"), places=places), (500, 500))
    assert [line.marginal for line in lines] == [marginal, False]
