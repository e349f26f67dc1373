import base64
import hashlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memesift_workers.domain.events import KafkaRecord, parse
from memesift_workers.domain.messages import MAX_PICTURE_BYTES, MAX_TEXT, Message, as_time
from tests.pictures import b64

PICTURE = b"\x89PNG\xfb\xff\xfe" * 30


def event(value, key=b"key"):
    value = json.dumps(value).encode() if isinstance(value, dict) else value
    return parse(KafkaRecord("memes.incoming", 3, 17, 1000, key, value))


@pytest.mark.parametrize("schema_id", [1, 10, 123, 100_042])
def test_json_in_confluents_framing_is_read(schema_id):
    header = b"\0" + schema_id.to_bytes(4)
    framed = event(value := header + json.dumps({"id": "a", "image_base64": b64(PICTURE)}).encode())
    assert (framed.id, framed.pictures, framed.error) == ("a", (PICTURE,), None)
    assert framed.digest == hashlib.sha256(value).hexdigest()[:32]  # as SQL computes it
    assert event(header + b'{"id": oops').error.code == "invalid_json"


@pytest.mark.parametrize(
    "start",
    [
        b"\0\0\0\x18ftypmp42",
        b"\0\0\0\x1cftypavif",
        b"\0\0\0{ftypheic",
        b"\0\0\0\x0cJXL \r\n\x87\n",
        b"\0\0\0\x08wide",
        b"\0\0\1\0\1\0{{",
    ],
)
def test_a_file_that_starts_with_a_zero_is_still_a_picture(start):
    assert event(start + PICTURE).pictures == (start + PICTURE,)


def test_the_id_is_the_field_then_the_key_then_the_position():
    assert event({"id": 42, "image_base64": b64(PICTURE)}).id == "42"
    assert event(PICTURE).id == "key"
    assert event(PICTURE, key=None).id == "memes.incoming:3:17"
    assert event(PICTURE, key=b"\xff").id != event(PICTURE, key=b"\xfe").id


@pytest.mark.parametrize(
    "spelling",
    [
        b64(PICTURE),
        f"data:image/png;base64,{b64(PICTURE)}",
        base64.encodebytes(PICTURE).decode(),
        base64.urlsafe_b64encode(PICTURE).decode().rstrip("="),
    ],
)
def test_base64_as_producers_write_it(spelling):
    value = b"\xef\xbb\xbf\n " + json.dumps({"image_base64": spelling, "other": 1}).encode()
    assert event(value).pictures == (PICTURE,)


@pytest.mark.parametrize("time", ["2027-01-02T10:30:00+01:00", "2027-01-02 09:30", 1798882200000])
def test_times_as_producers_write_them(time):
    parsed = event({"image_url": "http://x", "created_at": time}).message.created_at
    assert parsed == time and as_time(parsed).isoformat() == "2027-01-02T09:30:00+00:00"


@pytest.mark.parametrize(
    ("value", "code", "names"),
    [
        (b'{"id": ', "invalid_json", "not valid JSON"),
        (b"[" * 100_000, "invalid_json", "not valid JSON"),
        (b"[1]", "invalid_message", "list"),
        ({"author": "ann"}, "no_picture", "image_url"),
        ({"image_base64": "not base64!"}, "invalid_base64", "image_base64"),
        ({"image_base64": 7}, "invalid_base64", "image_base64"),
        ({"event": "destroy"}, "invalid_message", "`event`"),
        ({"version": "soon"}, "invalid_message", "`version`"),
        ({"created_at": "01/02/2027"}, "invalid_message", "`created_at`"),
        ({"text": "x" * (MAX_TEXT + 1)}, "invalid_message", "`text`"),
        ({"meta": json.loads("[" * 40 + "]" * 40)}, "invalid_message", "`meta`"),
        (b"x" * (MAX_PICTURE_BYTES + 1), "too_large", "20,000,000"),
    ],
    ids=range(12),
)
def test_bad_input_names_its_cause(value, code, names):
    error = event(value).error
    assert error.code == code and names in error.message


def test_a_key_too_long_for_an_id_is_rejected_under_its_position():
    parsed = event(PICTURE, key=b"k" * 5000)
    assert (parsed.id, parsed.error.code) == ("memes.incoming:3:17", "invalid_message")


def test_a_faulty_message_keeps_its_id_and_does_not_delete():
    parsed = event({"id": "a", "post_id": "p", "event": "delete", "version": []})
    assert (parsed.id, parsed.message.post_id, parsed.message.event) == ("a", "p", "post")
    assert parsed.error


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(codec=None)),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)
FIELDS = st.sampled_from([*Message.model_fields, "image_base64", "images"])


@given(st.binary() | st.dictionaries(FIELDS, ANY_JSON), st.none() | st.binary())
def test_anything_parses_to_what_postgres_can_store(value, key):
    parsed = event(value, key)
    stored = json.dumps(
        [parsed.id, parsed.message.model_dump()], ensure_ascii=False, allow_nan=False
    )
    assert parsed.id and b"\\u0000" not in stored.encode()
