"""A policy's categories and its words for authors, from which statements of reasons are written."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, StringConstraints

from memesift_core.errors import UserError
from memesift_core.frozen import Frozen
from memesift_core.toml_file import read_toml
from memesift_workers.domain.messages import clean
from memesift_workers.domain.statements import Circumstances, Ground, Source, Statement

Phrase = Literal[
    "removed", "terms", "law", "by_moderator", "by_group", "by_rule", "by_bank", "detected",
    "reported", "unreported", "picture", "edited", "appeal_refused", "appeal",
]  # fmt: skip

_ENGLISH = "en"
_DECIDED_BY: dict[Source, Phrase] = {
    "moderator": "by_moderator",
    "group": "by_group",
    "policy": "by_rule",
    "bank": "by_bank",
}
# A moderator's category becomes the code of a reason, so it must not be one that memesift gives.
_RESERVED = {"bank", "variant_of_removed", "reported", "appealed", "edited", "appeal_refused"}
_RESERVED |= {"removal_cap", "rule_failed"}


def is_language(code: str) -> bool:
    """Tell whether this is an ISO 639-1 code, as a verdict's `language` is."""
    if code == _ENGLISH:
        return True
    import langcodes  # slow to import, and most policies have no translations

    return len(code) == 2 and code.islower() and langcodes.tag_is_valid(code)


def _language(code: str) -> str:
    if not is_language(code):
        raise ValueError("a language is an ISO 639-1 code in small letters, such as en or de")
    return code


def _unreserved(name: str) -> str:
    if name in _RESERVED:
        raise ValueError("memesift uses this name as the code of a reason, so choose another")
    return name


_Language = Annotated[str, AfterValidator(_language)]
_Name = Annotated[str, Field(pattern=r"^[\w-]{1,40}$"), AfterValidator(_unreserved)]
_Words = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=2_000),
    AfterValidator(clean),
]


class Category(Frozen):
    """A ground for removal: the clause that it rests on, and what the author is told."""

    clause: _Words
    words: dict[_Language, _Words] = Field(min_length=1)
    ground: Ground = "terms"
    url: Annotated[str, Field(pattern=r"^https?://[!-~]+$", max_length=2_000)] | None = None


class Wording(Frozen):
    """The `categories` and `statements` of a policy file. The defaults fill in what it lacks."""

    categories: dict[_Name, Category] = Field({}, max_length=100)
    statements: dict[_Language, dict[Phrase, _Words]] = {}

    @property
    def every_category(self) -> dict[str, Category]:
        """Return the built-in categories and then the team's own, in the order of their keys."""
        return _defaults().categories | self.categories

    def require_category(self, name: str) -> None:
        """Raise `UserError` unless there is such a category."""
        if name not in self.every_category:
            known = ", ".join(self.every_category)
            raise UserError(f"The policy has no category `{name}`. It has {known}.")

    def statement(self, case: Circumstances, language: str | None) -> Statement:
        """Write a statement, each part of it in `language` where the team has given that."""
        categories = self.every_category
        category = categories.get(case.category, categories["other"])
        used = next(e for e in (language, _ENGLISH, *category.words) if e in category.words)
        phrases = dict(_defaults().statements[_ENGLISH])
        for each in (_ENGLISH, used, language):
            phrases |= self.statements.get(each or "", {})
        facts = " ".join(_facts(case, phrases))
        clause = " ".join(filter(None, (phrases[category.ground], category.clause, category.url)))
        paragraphs = (phrases["removed"], category.words[used], clause, facts, phrases["appeal"])
        return Statement(
            **dict(case),
            **category.model_dump(include={"ground", "clause", "url"}),
            explanation=category.words[used],
            facts=facts,
            appeal=phrases["appeal"],
            language=used,
            text="\n\n".join(paragraphs),
        )


def _facts(case: Circumstances, phrases: Mapping[Phrase, str]) -> list[str]:
    applies: dict[Phrase, bool] = {
        "detected": case.source == "moderator" and case.detected_automatically,
        _DECIDED_BY[case.source]: True,
        "picture": case.image is not None,
        "reported" if case.reported else "unreported": True,
        "edited": case.edited,
        "appeal_refused": case.appeal_refused,
    }
    number = str((case.image or 0) + 1)
    return [phrases[name].replace("{number}", number) for name, is_so in applies.items() if is_so]


@cache
def _defaults() -> Wording:
    return Wording.model_validate(read_toml(Path(__file__).with_name("default_wording.toml")))
