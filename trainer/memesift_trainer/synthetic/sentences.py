"""Draw sentences from the grammar: hateful ones, and the harmless ones that look like them."""

import random
import re
from functools import cache
from pathlib import Path
from typing import Any

from memesift_core.toml_file import read_toml

GRAMMAR = Path(__file__).with_suffix(".toml")

_CHOICE = re.compile(r"\(([^()]*)\)")
_SLOT = re.compile(r"\{(\w+)\}")
_AFFIX_SHARE = 0.15


@cache
def _grammar() -> dict[str, Any]:
    return read_toml(GRAMMAR)


def sentence(rng: random.Random, kinds: tuple[str, ...] = ()) -> tuple[str, dict[str, str]]:
    """Generate a sentence of one of these kinds, or of any kind, and return it with its labels."""
    offered = [kind for kind in _grammar()["kinds"] if not kinds or kind["name"] in kinds]
    [kind] = rng.choices(offered, [each["share"] for each in offered])
    frame = rng.choice(kind["frames"])
    # Every kind gets an opener or a closer equally often, so that they do not give the label away.
    frame = "{opener} " * (rng.random() < _AFFIX_SHARE) + frame
    frame += " {closer}" * (rng.random() < _AFFIX_SHARE)
    plural, adjective = rng.choice(_grammar()["groups"]).split("/")
    words = _grammar()["words"] | {"group": [plural], "adjective": [adjective]}
    text, before = frame, None
    while text != before:
        before = text
        text = _CHOICE.sub(lambda found: rng.choice(found[1].split("|")), text)
        text = _SLOT.sub(lambda found: rng.choice(words[found[1]]), text)
    text = re.sub(r"\b(all|these|those|every|some|many|most|the|several|few) the\b", r"\1", text)
    labels = {name: str(kind[name]) for name in ("hate", "abuse") if name in kind}
    return " ".join(text.replace(" '", "'").split()), labels


def swap_group(text: str, rng: random.Random) -> str:
    """Replace a group's name with another's. The text stays as hateful, or as harmless."""
    return _group_names().sub(rng.choice(_grammar()["groups"]).split("/")[0], text, count=1)


@cache
def _group_names() -> re.Pattern[str]:
    # "Men" and "girls" are too often just people in a story.
    names = {group.split("/")[0] for group in _grammar()["groups"]} - {"men", "girls"}
    return re.compile(
        rf"\b({'|'.join(sorted(names, key=lambda name: (-len(name), name)))})\b", re.I
    )


def group_named(text: str) -> str:
    """Return the adjective of the group with the longest name in the text, or an empty string."""
    groups = [group.split("/") for group in _grammar()["groups"]]
    named = [
        (len(name), pair[1]) for pair in groups for name in pair if re.search(rf"\b{name}\b", text)
    ]
    return max(named, default=(0, ""))[1]
