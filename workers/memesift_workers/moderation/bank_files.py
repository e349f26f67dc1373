"""PDQ lists in ThreatExchange's forms."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal

from memesift_core.errors import UserError
from memesift_core.table_file import as_cell, csv_rows
from memesift_models.media.pdq import LEAST_QUALITY

Form = Literal["text", "csv", "json"]

MAX_NOTE = 500

_HASH = re.compile(r"(?:0x)?([0-9a-f]{64})", re.IGNORECASE)
_HASH_COLUMNS = (
    "hash",
    "pdq",
    "pdq_hash",
    "indicator",
    "raw_indicator",
    "td_raw_indicator",
    "signal",
    "signal_str",
)
_TYPE_COLUMNS = ("type", "signal_type", "indicator_type", "td_indicator_type")
_NOTE_COLUMNS = ("note", "description", "td_description", "filename", "file", "image", "name")
_OPINION_COLUMNS = ("status", "td_status", "category")
_HARMLESS = ("NON_MALICIOUS", "NEGATIVE_CLASS")
# `threatexchange dataset -P` prints the category after the collaboration's quoted name, if any.
_PRINTED_OPINION = re.compile(
    rf"""[0-9a-f]{{64}}(?:\s+(?:'[^']*'|"[^"]*"))?[\s,;|"]+({"|".join(_HARMLESS)})(?![^\s,;|"])""",
    re.IGNORECASE,
)
_PDQ_TYPES = ("pdq", "hash_pdq", "pdqf", "")
_OTHER_TYPES = re.compile(
    r"(?:hash_)?(?:\w*md5|\w*sha\w+|tmk\w*|vpdq|pdq_ocr|url|uri|raw_text)\b", re.I
)


class HashList:
    """The live PDQ hashes of a list, and counts of the entries that were passed over.

    A deletion cancels the entries before it. A hash that one partner calls harmless and another
    does not is disputed, and is kept. Raises `UserError`, naming the line of a bad entry.
    """

    def __init__(self, text: str, name: str) -> None:
        self.notes: dict[bytes, str | None] = {}
        self.other_kinds = self.low_quality = self.repeated = 0
        marked: set[bytes] = set()
        for where, fields in _entries(text, name):
            value, kind, note = (
                next((str(fields[c]).strip() for c in columns if fields.get(c)), "")
                for columns in (_HASH_COLUMNS, _TYPE_COLUMNS, _NOTE_COLUMNS)
            )
            if kind.lower() not in _PDQ_TYPES:
                self.other_kinds += 1
            elif not (found := _HASH.fullmatch(value)):
                raise UserError(f"{name}, {where}: a PDQ hash is 64 hexadecimal digits.")
            elif _is_deleted(fields):
                marked.add(bits := bytes.fromhex(found[1]))
                self.notes.pop(bits, None)
            elif _is_harmless(fields):
                marked.add(bytes.fromhex(found[1]))
            elif _is_poor(bits := bytes.fromhex(found[1]), str(fields.get("quality", ""))):
                self.low_quality += 1
            else:
                self.repeated += bits in self.notes
                self.notes[bits] = note[:MAX_NOTE].replace("\0", "") or None
        self.withdrawn = len(marked - self.notes.keys())
        if not (self.notes or self.low_quality or self.withdrawn):
            raise UserError(" ".join([f"{name} holds no PDQ hashes.", *self.skipped()]))

    @property
    def passed_over(self) -> dict[str, int]:
        """Count what was passed over, by its cause."""
        return {
            "not PDQ": self.other_kinds,
            "of low quality": self.low_quality,
            "deleted or marked harmless": self.withdrawn,
        }

    def skipped(self) -> list[str]:
        """Return a sentence with the count for each kind of entry that gave no hash."""
        counts = self.passed_over | {"repeated": self.repeated}
        return [f"Passed over as {cause}: {count:,}." for cause, count in counts.items() if count]


def write_list(entries: Iterable[tuple[bytes, str | None]], form: Form) -> Iterator[str]:
    if form == "text":
        yield from (f"pdq {bits.hex()}\n" for bits, _ in entries)
    elif form == "json":
        data = [{"type": "HASH_PDQ", "indicator": h.hex(), "description": n} for h, n in entries]
        yield json.dumps({"data": data}, indent=1) + "\n"
    else:
        file = io.StringIO()
        rows = (("HASH_PDQ", bits.hex(), as_cell(note or "")) for bits, note in entries)
        csv.writer(file).writerows(
            [("td_indicator_type", "td_raw_indicator", "td_description"), *rows]
        )
        yield file.getvalue()


def _is_deleted(fields: dict[str, Any]) -> bool:
    return str(fields.get("should_delete")).lower() in ("true", "1")


def _is_harmless(fields: dict[str, Any]) -> bool:
    """Tell whether every opinion on a hash, its own or its descriptors', calls it harmless."""
    descriptors = fields.get("descriptors")
    if isinstance(descriptors, dict):
        descriptors = descriptors.get("data")
    harmless = [
        any(str(each.get(column)).upper() in _HARMLESS for column in _OPINION_COLUMNS)
        for each in (descriptors if isinstance(descriptors, list) and descriptors else [fields])
        if isinstance(each, dict)
    ]
    return bool(harmless) and all(harmless)


def _is_poor(bits: bytes, quality: str) -> bool:
    """Half of a real hash's bits are set. A flat picture's may be all alike."""
    stated = re.fullmatch(r"(\d+)(?:[.,]\d*)?", quality.strip())
    return (
        bool(stated and int(stated[1]) < LEAST_QUALITY)
        or not 96 <= int.from_bytes(bits).bit_count() <= 160
    )


def _entries(text: str, name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    start = text[:100_000].lstrip()
    if start.startswith(("{", "[")):
        return _json_entries(text, name)
    heading = start[: found.start()].rpartition("\n")[0] if (found := _HASH.search(start)) else ""
    cells = {
        cell.strip("\"' \r").lower().replace(" ", "_") for cell in re.split("[,;\t|\n]", heading)
    }
    if cells & set(_HASH_COLUMNS):
        return ((f"line {line}", row) for line, row in csv_rows(name, text, _HASH_COLUMNS))
    return _line_entries(text)


def _line_entries(text: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """`HASH`, `pdq HASH`, and from Meta's hashers `HASH,QUALITY,FILE` and `hash=HASH,...`."""
    begun = False
    for number, line in enumerate(io.StringIO(text, newline=None), start=1):
        cells = [cell for cell in re.split(r"[\s,;|\"']+", line) if cell]
        is_title = not begun and not re.search(r"[0-9a-fA-F]{16}", line)
        if not cells or cells[0].startswith("#") or is_title:
            continue
        begun, kind = True, ""
        if cells[0].lower() in _PDQ_TYPES or _OTHER_TYPES.match(cells[0]):
            kind, *cells = [*cells, ""] if len(cells) == 1 else cells
        if "=" in cells[0]:
            fields = dict(cell.partition("=")[::2] for cell in cells)
        else:
            has_quality = len(cells) > 1 and cells[1].isdecimal() and int(cells[1][:9]) <= 100
            fields = {"hash": cells[0], "note": " ".join(cells[1 + has_quality :])}
            fields["quality"] = cells[1] if has_quality else ""
            if opinion := _PRINTED_OPINION.search(line):
                fields["category"] = opinion[1]
        yield f"line {number}", fields | {"type": kind}


def _json_entries(text: str, name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    try:
        try:
            whole = json.loads(text)
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise
            whole = [json.loads(line) for line in text.split("\n") if line.strip()]
    except (ValueError, RecursionError) as error:
        raise UserError(f"{name} is not valid JSON: {error}.") from None
    entries = whole.get("data", [whole]) if isinstance(whole, dict) else whole
    for number, entry in enumerate(entries if isinstance(entries, list) else [entries], start=1):
        fields = (
            {k.lower(): v for k, v in entry.items()} if isinstance(entry, dict) else {"hash": entry}
        )
        if isinstance(inner := fields.pop("indicator", None), dict):  # a descriptor holds one
            yield f"entry {number}", fields | inner
        else:
            yield f"entry {number}", fields | {"indicator": inner}
