"""Read a table of examples, in the forms in which people save one."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

from memesift_core.errors import Rejected, UserError
from memesift_core.table_file import read_table
from memesift_models.media.decode import Picture

_IMAGE = (
    "image",
    "img",
    "picture",
    "file",
    "filename",
    "file_name",
    "image_name",
    "image_path",
    "path",
)
_TEXT = ("text", "caption", "text_corrected", "text_ocr", "ocr")
_TRAINING = ("", "train", "training")


@dataclass(frozen=True)
class Row:
    where: str
    """The row's file and line, for error messages."""
    text: str
    image: Path | None = None
    values: dict[str, str] = field(default_factory=dict)
    held_out: bool = False
    """Whether the row's `split` column says something other than `train`."""
    origin: Path | None = None
    """For a synthetic meme, the picture that it was drawn on."""

    def picture_bytes(self) -> bytes:
        if self.image is None:
            raise UserError(f"{self.where}: it names no picture in a column `image`.")
        try:
            return self.image.read_bytes()
        except OSError as error:
            raise UserError(f"{self.where}: cannot read {self.image}: {error.strerror}.") from None

    def frame(self) -> Image.Image:
        try:
            return next(iter(Picture(self.picture_bytes())))
        except Rejected as error:
            raise UserError(f"{self.where}: {self.image}: {error}") from None


def read_rows(path: Path) -> list[Row]:
    """Read a table's rows. Raises `UserError`, naming the line of a bad row."""
    rows = []
    for line, values in read_table(path, (_IMAGE[0], _TEXT[0], *_IMAGE, *_TEXT)):
        name, text = (next(filter(None, map(values.get, each)), "") for each in (_IMAGE, _TEXT))
        image = _find(path.parent, name) if name else None
        held_out = values.get("split", "").lower() not in _TRAINING
        rows.append(Row(f"{path}, line {line}", _storable(text), image, values, held_out))
    return rows


def _find(folder: Path, name: str) -> Path:
    places = [folder / inner / name.replace("\\", "/") for inner in ("", "images", "img")]
    return next((place for place in places if place.exists()), places[0])


def _storable(text: str) -> str:
    return re.sub("[\ud800-\udfff]", " ", text)
