"""The policy: a pure function from facts to an action and its reasons."""

import hashlib
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from memesift_models.captions import letters
from memesift_models.errors import UserError, first_problem
from memesift_models.toml_file import read_toml
from memesift_workers.verdict import Action, Reason

TEST_FLAG = "MEMESIFT TEST FLAG"

_Threshold = Annotated[float, Field(ge=0, le=1, strict=True)]
_MEANINGS = {"hate": "an attack on a protected group", "abuse": "insults or threats"}


@dataclass(frozen=True)
class Facts:
    caption: str
    risk: Mapping[str, float]
    """Of the picture and its caption."""
    text: str
    text_risk: Mapping[str, float]
    """Of the post's own words."""
    unread: bool
    partial: bool


class _Thresholds(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    hate: _Threshold
    abuse: _Threshold
    harm: _Threshold


class Policy(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    review: _Thresholds

    @classmethod
    def load(cls, path: Path) -> "Policy":
        """Raises `UserError`, naming the file and the cause."""
        try:
            return cls.model_validate(read_toml(path))
        except ValidationError as error:
            raise UserError(f"{path}: {first_problem(error)}") from None

    @cached_property
    def version(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:12]

    def decide(self, facts: Facts) -> tuple[Action, list[Reason]]:
        reasons = [
            *self._check_words("meme", facts.caption, facts.risk),
            *self._check_words("post's text", facts.text, facts.text_risk),
        ]
        if facts.unread:
            message = "The picture holds words that could not be read."
            reasons.append(_reason("unreadable_text", message))
        if facts.partial:
            reasons.append(_reason("partly_read", "Only part of the picture could be read."))
        return "review" if reasons else "allow", reasons

    def _check_words(self, part: str, words: str, risk: Mapping[str, float]) -> Iterator[Reason]:
        for name, threshold in self.review:
            if risk.get(name, 0) > threshold:
                yield _reason(
                    name,
                    f"The {part} scores {risk[name]:.2f} for {_MEANINGS.get(name, name)}, "
                    f"above {threshold:g}.",
                )
        bare = letters(words)
        if letters(TEST_FLAG) in bare:
            yield _reason("test_flag", f"The {part} holds the test phrase.")
        if _has_other_script(bare):
            yield _reason("unsupported_script", f"The {part} is in a script that is not judged.")


def _has_other_script(bare: str) -> bool:
    """More than an emoticon's or a formula's odd letter."""
    if bare.isascii():
        return False
    other = sum(char.isalpha() and "LATIN" not in unicodedata.name(char, "") for char in bare)
    return other >= 3 or other >= max(2, 0.3 * len(bare))


def _reason(code: str, message: str) -> Reason:
    return Reason(code=code, rule=code, message=message)
