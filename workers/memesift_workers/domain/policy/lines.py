"""Name the line of a key in a policy file, since the TOML parser keeps no line numbers."""

import tomllib
from collections.abc import Iterator, Sequence
from typing import Any

from memesift_core.errors import UserError


def error_at(source: str, name: str, keys: Sequence[object], cause: str) -> UserError:
    """Build an error that names the line of a key, or of its table if the key is missing."""
    wanted = list(map(str, keys))
    depths = ((_depth(content, wanted), -line) for line, content in _statements(source))
    return UserError(f"{name}, line {-max(depths, default=(0, -1))[1]}: {cause}")


def _statements(source: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield the first line of each heading and assignment, and what it alone would define."""
    heading, lines, first = "", [], 1
    for number, line in enumerate(source.split("\n"), 1):
        lines.append(f"{line}\n")
        if number > first and not any(end in line for end in ('"""', "'''", "]", "}")):
            continue
        text = "".join(lines)
        is_heading = text.lstrip().startswith("[")
        try:
            content = tomllib.loads(text if is_heading else heading + text)
        except tomllib.TOMLDecodeError:
            continue  # the value goes on in the next line
        yield first, content
        heading, lines, first = text if is_heading else heading, [], number + 1


def _depth(content: Any, keys: Sequence[str]) -> int:
    """Count how many of the keys lead into nested tables. A rule's own keys may be in any case."""
    for depth, key in enumerate(keys):
        if not isinstance(content, dict):
            return depth
        table = {name.lower(): value for name, value in content.items()} if depth == 2 else content
        if key not in table:
            return depth
        content = table[key]
    return len(keys)
