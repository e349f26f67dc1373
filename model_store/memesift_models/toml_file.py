"""Read the TOML files that users write."""

import tomllib
from pathlib import Path
from typing import Any

from memesift_models.errors import UserError


def read_toml(path: Path) -> dict[str, Any]:
    """Raises `UserError`, naming the file and the cause."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path} is not valid TOML: {error}.") from None
