import pytest
from hypothesis import given
from hypothesis import strategies as st

from memesift_models.text.contacts import emails, links, phones
from memesift_models.text.folding import fold
from memesift_models.text.language_code import language_of
from memesift_models.text.terms import TermMatcher, spaced


@pytest.mark.parametrize(
    "text",
    [
        "  FREE \n\u00a0Crypto ",
        "frée crÿptø",
        "ｆｒｅｅ　ｃｒｙｐｔｏ",
        "𝖋𝖗𝖊𝖊 𝗰𝗿𝘆𝗽𝘁𝗼",
        "ⓕⓡⓔⓔ 🅒🅡🅨🅿🆃🅾",
        "ꜰʀᴇᴇ ᴄʀʏᴘᴛᴏ",
        "frее сrурtо",
        "FRΕΕ CRYРТО",
        "fr\u200bee cry\u00adpt\u2060o",
        "f\u0336r\u0336ee cr\u0316\u0301ypto",
        "fr**e**e ~~cr~~`y`||p||to",
        '<p>fr<i>e</i>e<br>cr<span class="a">y</span>pt&#111;</p>',
    ],
)
def test_a_disguise_folds_to_the_plain_words(text):
    assert fold(text) == "free crypto"


@pytest.mark.parametrize(
    "pair",
    [
        ("мой", "мои"),
        ("рот", "pot"),
        ("ok, это сор", "ok, это cop"),
        ("कम", "काम"),
        ("かき", "がき"),
        ("妈", "马"),
        ("حب", "جب"),
        ("👍", "👎"),
        ("yes!", "yes?"),
        ("so <you fool>", "so"),
        ('<a href="http://a.com">here</a>', '<a href="http://b.com">here</a>'),
    ],
)
def test_different_words_stay_different(pair):
    assert fold(pair[0]) != fold(pair[1])


def test_a_russian_word_with_latin_letters_folds_to_russian():
    assert fold("ты дypaк") == "ты дурак"


@pytest.mark.parametrize(
    ("term", "text", "matches"),
    [
        ("ass", "a classic passage", False),
        ("ass", "you ASS!", True),
        ("ass", "what_an_ass", True),
        ("ass", "ass2", False),
        ("free crypto", "get 𝖋𝖗𝖊𝖊\n  cr**y**pto", True),
        ("free crypto", "carefree crypto", False),
        ("free crypto", "free. Crypto is not", False),
        ("a$$", "an a$$.", True),
        ("spam.com", "see https://www.spam.com/x", True),
        ("spam.com", "see nospam.com", False),
        ("don't", "DON’T", True),
        ("nike", "Nike™ shoes", True),
        ("кот", "который", False),
        ("кот", "мой КОТ", True),
        ("कम", "कमी", False),
        ("赌博", "这是赌博网站", True),
        ("casino", "这是casino网站", True),
        ("バカ", "お前はﾊﾞｶだ", True),
        ("พนัน", "เว็บพนันออนไลน์", True),
        ("🖕", "bye🖕🏽", True),
        ("🇪🇸", "🇩🇪🇸🇪", False),
    ],
)
def test_a_term_matches_whole_words(term, text, matches):
    assert TermMatcher([spaced(term)]).matches(spaced(text)) is matches


def test_links_emails_and_phones_are_found_once_in_their_usual_form():
    text = (
        "See SPAM.example.COM/Ab, [this](https://a.io/x?a=1&copy=2) or <a href='http://b.xyz'>b</a>."
        " 请访问ｃ.ｃｎ谢谢 Write to Ann@Example.org or ann@example.org, not notes.txt."
        " Call (415) 555-2671, +1 415 555 2671, +49 30 123456 or 020 7946 0958 by 2020-01-02 12:30."
    )
    assert links(text) == [
        *("http://spam.example.com/Ab", "https://a.io/x?a=1&copy=2"),
        *("http://c.cn", "http://b.xyz"),
    ]
    assert emails(text) == ["ann@example.org"]
    assert phones(text) == ["+14155552671", "+4930123456", "+442079460958"]


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("WHEN THE BUILD IS GREEN AND YOU DO NOT KNOW WHY", "en"),
        ("Buenos días a todos,\x01 que tengan una linda semana", "es"),
        ("תודה רבה על העזרה, הכול עובד עכשיו", "he"),
        ("這是一個用繁體中文寫的句子", "zh"),
        ("12345 👍 https://example.com/the/quick/brown/fox", None),
        ("", None),
    ],
)
def test_the_language_is_an_iso_code_or_none(text, code):
    assert language_of(text) == code


@given(st.text() | st.text("<a href=>&#9;*_`|@.:/+1 \ufffe"))
def test_any_text_can_be_read(text):
    for read in (links, emails, phones, language_of):
        read(text)
    assert "\n" not in spaced(text) and "\0" not in spaced(text)
