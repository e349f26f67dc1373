import csv
import json

import numpy as np
import pytest

from memesift import samples
from memesift_core.errors import UserError
from memesift_models.media.decode import Picture
from memesift_models.media.hamming import HammingIndex
from memesift_models.media.pdq import pdq, usable_hash
from memesift_workers.moderation.bank_files import HashList, write_list
from tests.harness import succeed
from tests.pictures import DATA, encode, needs_data, note, scenery

A, B = "f8f8f0cee0f4a84f06370a22038f63f0b36e2ed596621e1d33e6b39c4e9c9b22", "0f" * 32


@needs_data
def test_hashes_conform_to_the_reference():
    for row in csv.DictReader((DATA / "pdq/labels.csv").read_text().splitlines()):
        [frame] = Picture((DATA / "pdq" / row["image"]).read_bytes())
        assert (int(row["pdq"], 16) ^ int.from_bytes(pdq(frame).bits)).bit_count() <= 10


def test_a_flat_picture_has_no_hash():
    assert usable_hash(note("")) is None and usable_hash(samples.meme(samples.cat, "HI"))


def test_the_index_finds_exactly_what_a_scan_does():
    chance = np.random.default_rng(0)
    bits = chance.integers(2, size=256, dtype=np.uint8)
    flips = [chance.permutation(256) < count for count in [*range(40)] * 20]
    flips.append(np.isin(np.arange(256) % 16, (0, 1)) & (np.arange(256) > 0))  # evenly spread
    index = HammingIndex([np.packbits(bits ^ each).tobytes() for each in flips])
    found, distances = index.within(np.packbits(bits).tobytes())
    assert found.tolist() == [n for n, each in enumerate(flips) if each.sum() <= 31]
    assert distances.tolist() == [flips[n].sum() for n in found]
    packed = [np.packbits(bits ^ each).tobytes() for each in flips]
    near = HammingIndex([np.packbits(bits).tobytes()]).reached(b"".join(packed))
    assert np.flatnonzero(near).tolist() == found.tolist()
    assert index.reached(packed[0] + np.packbits(1 - bits).tobytes()).tolist() == [True, False]


@pytest.mark.parametrize(
    "text",
    [
        f"{A}\n{B}",
        f"# ours\r\npdq {A.upper()}\r\n\r\nvideo_md5 {'a' * 32}\r\npdq {B}\r\n",
        f"{A},100,a b.jpg\n{B},90,b.jpg\n{'3c' * 32},10,flat.jpg",
        f"hash={A},norm=128,quality=100,filename=a.jpg\nhash={B},quality=80",
        f"Our list\n\nTD_Raw_Indicator;td_indicator_type\n{A};HASH_PDQ\n;\n{B};HASH_PDQ\nx;URI",
        json.dumps({"data": [{"indicator": each, "type": "HASH_PDQ"} for each in (A, B)]}),
        "\n".join(json.dumps({"indicator": {"indicator": each}}) for each in (A, B)),
        *(
            "".join(write_list([(bytes.fromhex(A), "=1+1"), (bytes.fromhex(B), None)], form))
            for form in ("text", "csv", "json")
        ),
    ],
)
def test_lists_are_read_in_every_form(text):
    assert [bits.hex() for bits in HashList(text, "list").notes] == [A, B]


def test_a_bad_hash_is_named_with_its_line():
    with pytest.raises(UserError, match="list, line 3"):
        HashList(f"{A}\n\n{A[:-1]}", "list")


def test_a_bank_reaches_back_and_forward_and_a_sealed_one_keeps_no_preview(stack, tmp_path):
    picture = scenery(1, "IN THE BANK")
    picture.save(file := tmp_path / "banned.png")
    first = stack.post("banked-1", encode(picture))
    stack.decide("banked-1", "allow")
    previews = "SELECT count(*) FROM previews WHERE image_sha256 = %s"
    assert stack.sql(previews, first["image_sha256"]) == [{"count": 1}]

    succeed(stack.home, "bank", "add", "ours", file, "--action", "remove", "--sealed")
    reopened = stack.revision("banked-1", 3)
    later = stack.post("banked-2", encode(picture.resize((400, 400)), "JPEG"))
    assert (reopened["action"], reopened["source"]) == ("remove", "bank")
    assert (later["action"], later["source"], later["reasons"][0]["code"]) == (
        "remove",
        "bank",
        "bank",
    )
    for verdict in (first, later):
        assert stack.sql(previews, verdict["image_sha256"]) == [{"count": 0}]

    assert succeed(stack.home, "bank", "export", "ours") == f"pdq {pdq(picture).bits.hex()}\n"
    succeed(stack.home, "bank", "remove", "ours", "--all")
    assert stack.revision("banked-2", 2)["action"] == "allow"
