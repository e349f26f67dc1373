"""Read the text and TOML files that users write."""

import tomllib
from pathlib import Path
from typing import Any

from memesift_core.errors import UserError


def read_text(path: Path) -> str:
    """Read a UTF-8 file. Raises `UserError`, which names the file and the cause."""
    return as_text(read_bytes(path), str(path))


def read_bytes(path: Path, most: int = -1) -> bytes:
    """Read a file, or only its first `most` bytes. Raises `UserError`."""
    try:
        with path.open("rb") as file:
            return file.read(most)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None


def as_text(content: bytes, name: str, encoding: str = "utf-8-sig") -> str:
    """Decode text, dropping a byte order mark. `name` names the content in a `UserError`."""
    try:
        return content.decode(encoding)
    except UnicodeDecodeError:
        raise UserError(f"{name} is not UTF-8 text. Save it as UTF-8.") from None


def read_toml(path: Path) -> dict[str, Any]:
    return parse_toml(read_text(path), str(path))


def parse_toml(text: str, name: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{name} is not valid TOML: {error}.") from None
