"""Read the captions that a table lacks, as the service would."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from importlib.metadata import version

from memesift_core.errors import Rejected, UserError
from memesift_core.hardware import cores
from memesift_models.ocr.preprocess import preprocess
from memesift_models.ocr.reader import Reader
from memesift_trainer.data.disk_cache import compute_cached, digest
from memesift_trainer.data.rows import Row

_THUMBNAIL = 200


def with_captions(rows: Sequence[Row], prefer_ours: bool) -> list[Row]:
    """Fill in missing captions by OCR. With `prefer_ours`, replace the table's captions too."""
    wanted = [row for row in rows if row.image and (prefer_ours or not row.text)]
    reader = version("rapidocr")
    keys = [digest("caption", reader, row.text, row.picture_bytes()) for row in wanted]
    with ThreadPoolExecutor(cores()) as threads:
        read = compute_cached(
            "Reading captions", keys, wanted, lambda some: list(threads.map(_read, some))
        )
    captions = {row.where: text.decode() for row, text in zip(wanted, read, strict=True)}
    return [replace(row, text=captions.get(row.where, row.text)) for row in rows]


def _read(row: Row) -> bytes:
    if row.text and min(row.frame().size) < _THUMBNAIL:
        return row.text.encode()
    try:
        return preprocess(row.picture_bytes(), _reader(), 1).caption.encode()
    except Rejected as error:
        raise UserError(f"{row.where}: {row.image}: {error}") from None


@cache
def _reader() -> Reader:
    from memesift_models.ocr.rapid import RapidReader

    return RapidReader()
