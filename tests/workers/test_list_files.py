import pytest

from memesift_core.errors import UserError
from memesift_workers.moderation.list_files import MAX_FILE_BYTES, read_list
from memesift_workers.moderation.word_lists import MAX_TERMS

TERMS = ["no way, loser", "word", "спам", "#tag"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "# ours\r\n\r\n no way, loser  # why\r\nword\r\n#\r\nспам\r\n\u200b\r\n#tag"),
        ("a", "Terms\rno way, loser\rword\rспам\r#tag\r"),
        ("a.txt", "Kind\tTerm\nx\tno way, loser\nx\tword\nx\tспам\nx\t#tag\n"),
        ("a.csv", '"no way, loser"\nword\nспам\n#tag\n'),
        ("a.csv", "no way, loser\nword\nспам\n#tag\n"),
        ("a.csv", 'sep=,\n"no way, loser",1\nword,2\n,\nспам\n#tag,4\n'),
        ("a.CSV", "Our list;\n;\nid;Bad word\n1;no way, loser\n2;word\n;\n3;спам\n4;#tag\n"),
        ("a.tsv", "\tno way, loser\t1\n\tword\t2\n\tспам\t\n\t#tag\t4\n"),
        ("a.txt", '"no way, loser", word, спам, #tag\n'),
        ("a.json", '["no way, loser", "word", "спам", "", "#tag"]'),
    ],
)
def test_a_list_is_read_however_it_was_saved(name, text, encoding):
    assert read_list(text.encode(encoding), name).terms == TERMS


def test_the_column_can_be_named():
    assert read_list(b"Nr,Das Wort\n1,spam\n", "a.csv", "das wort").terms == ["spam"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", b"# nothing\n\n", "no terms"),
        ("a.csv", b"", "no terms"),
        ("a.csv", b"term,kind,note\n", "no terms"),
        ("a.txt", "café".encode("cp1252"), "Save it as UTF-8"),
        ("a.xlsx", b"PK\x03\x04", "Save the list as CSV"),
        ("a.csv", b"Nr,Wort\n1,spam\n2,eggs\n", "--column"),
        ("a.csv", b'spam\n"eggs\nham\n', "line 3"),
        ("a.json", b'{"spam": 1}', "array of strings"),
        pytest.param("a.txt", b"a\n" * (MAX_TERMS + 1), "at most 200,000 terms", id="long"),
        pytest.param("a.txt", b"a" * (MAX_FILE_BYTES + 1), "20,000,000 bytes", id="large"),
    ],
)
def test_a_refusal_names_its_cause(name, content, cause):
    with pytest.raises(UserError, match=cause):
        read_list(content, name)
