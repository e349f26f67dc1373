"""Define the facts about a post that a policy's rules can refer to."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from memesift_core.frozen import Frozen
from memesift_core.toml_file import read_toml
from memesift_models.bundles.manifest import RISKS
from memesift_models.text.captions import letters
from memesift_models.text.contacts import emails, links, phones
from memesift_models.text.language_code import first_language
from memesift_models.text.languages import has_other_language, has_other_script

TEST_FLAG = "MEMESIFT TEST FLAG"

_TEST_LETTERS = letters(TEST_FLAG)


class ListMatches(Frozen):
    """The names of the word lists that match, by where their terms were found."""

    caption: tuple[str, ...] = ()
    margin: tuple[str, ...] = ()
    qr: tuple[str, ...] = ()
    text: tuple[str, ...] = ()


class Context(Frozen):
    """The facts that a verdict does not show, as they were when the meme was judged."""

    meme_risk: dict[str, float] = {}
    margin: str = ""
    """The words of a watermark or of a screenshot's interface."""
    margin_risk: dict[str, float] = {}
    text_risk: dict[str, float] = {}
    joint_risk: dict[str, float] = {}
    """The scores of the text and the captions read together, where far above those of each."""
    text_only: bool = False
    blank_labels: dict[str, list[str]] = {}
    """The labels that need a picture, with their classes, if the post has none."""
    unread: bool = False
    partial: bool = False
    group_size: int = 0
    group_growth: int = 0
    author_removals: int = 0
    qr: tuple[str, ...] = ()
    """What the picture's QR codes say. Copies may differ in them, as in their margins."""
    lists: ListMatches = ListMatches()

    @property
    def picture_risk(self) -> dict[str, float]:
        """Return each risk's higher score, of the meme and its margin."""
        return {k: max(v, self.margin_risk.get(k, 0)) for k, v in self.meme_risk.items()}

    @property
    def risk(self) -> dict[str, float]:
        """Return each risk's highest score, among the picture, the text and both together."""
        others = (self.margin_risk, self.text_risk, self.joint_risk)
        return {k: max(v, *(each.get(k, 0) for each in others)) for k, v in self.meme_risk.items()}


@dataclass(frozen=True)
class Facts:
    """Everything about one post that rules are evaluated on."""

    context: Context
    caption: str = ""
    text: str = ""
    author: str = ""
    channel: str = ""
    labels: dict[str, Any] = field(default_factory=dict)
    banks: tuple[str, ...] = ()
    meta: Any = None

    @classmethod
    def of(
        cls, context: Context | None, finding: Any, text: str | None, banks: list[str]
    ) -> "Facts":
        """Gather a post's facts. `finding` is its `Finding`, or a row with the same fields."""
        words = (finding.caption, text, finding.author, finding.channel)
        caption, text, author, channel = (each or "" for each in words)
        context = context or Context()
        labels = _blank(context.blank_labels) | (finding.labels or {})
        return cls(context, caption, text, author, channel, labels, tuple(banks), finding.meta)

    def variables(self) -> dict[str, Any]:
        """Return the facts under the names that rules use. A risk that the bundle lacks is 0."""
        context, words = self.context, list(filter(None, (self.caption, self.text)))
        sources = [*filter(None, (self.text, self.caption)), *context.qr]
        risks = {
            "risk": context.risk,
            "meme_risk": context.meme_risk,
            "text_risk": context.text_risk,
        }
        return {
            **{
                f"{kind}.{name}": scores.get(name, 0.0)
                for kind, scores in risks.items()
                for name in RISKS
            },
            "risks": risks["risk"],
            "labels": {name: each["label"] for name, each in self.labels.items()},
            "scores": {name: each["scores"] for name, each in self.labels.items()},
            "caption": self.caption,
            "text": self.text,
            "author": self.author,
            "channel": self.channel,
            "meta": _for_cel(self.meta) if isinstance(self.meta, dict) else {},
            "language": first_language((self.text, self.caption)) or "",
            "links": _found(links, sources),
            "qr": list(context.qr),
            "emails": _found(emails, sources),
            "phones": _found(phones, sources),
            "lists": sorted({name for _, names in context.lists for name in names}),
            "banks": list(self.banks),
            "group.size": context.group_size,
            "group.growth": context.group_growth,
            "author_removals": context.author_removals,
            "unread": context.unread,
            "partial": context.partial,
            "other_script": any(map(has_other_script, words)),
            "other_language": any(map(has_other_language, words)),
            "test_phrase": any(_TEST_LETTERS in letters(each) for each in words),
        }

    def without_meme(self) -> "Facts":
        """Return the facts still to judge after a moderator allows the post's copy group.

        That covers the picture and its caption, or the text if the post has no picture.
        """
        facts = self.without_text() if self.context.text_only else self
        about_post = {"margin_risk", "text_risk", "joint_risk", "author_removals", "qr"}
        kept = facts.context.model_dump(include=about_post)
        kept["lists"] = facts.context.lists.model_copy(update={"caption": ()})
        context = Context(meme_risk=dict.fromkeys(self.context.meme_risk, 0.0), **kept)
        labels = _blank({name: each["scores"] for name, each in self.labels.items()})
        return replace(facts, context=context, caption=self.context.margin, labels=labels, banks=())

    def without_text(self) -> "Facts":
        """Return the facts as they would be if the post had no text."""
        lists = self.context.lists.model_copy(update={"text": ()})
        context = self.context.model_copy(
            update={"text_risk": {}, "joint_risk": {}, "lists": lists}
        )
        return replace(self, context=context, text="")

    def with_lists(self, lists: ListMatches) -> "Facts":
        return replace(self, context=self.context.model_copy(update={"lists": lists}))

    def without_joint_reading(self) -> "Facts":
        return replace(self, context=self.context.model_copy(update={"joint_risk": {}}))


@cache
def fact_notes() -> list[tuple[list[str], str]]:
    """Return the name of every fact, those of one kind together, with a sentence on them."""
    notes = read_toml(Path(__file__).with_name("fact_notes.toml"))
    kinds: dict[str, list[str]] = {}
    for name in Facts(Context()).variables():
        kinds.setdefault(name if name in notes else name.partition(".")[0], []).append(name)
    return [(names, notes.get(kind, "")) for kind, names in kinds.items()]


def _found(find: Callable[[str], list[str]], texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(each for text in texts for each in find(text)))


def _for_cel(value: Any) -> Any:
    """Turn integers beyond 64 bits into floats, or CEL would refuse the whole map."""
    match value:
        case dict():
            return {key: _for_cel(each) for key, each in value.items()}
        case list():
            return list(map(_for_cel, value))
        case int() if not -(2**63) <= value < 2**63:
            return float(str(value))  # beyond a float's range this gives infinity, not an error
    return value


def _blank(classes: Mapping[str, Iterable[str]]) -> dict[str, Any]:
    """Return labels that say nothing, so that a rule which asks about them does not fail."""
    return {
        name: {"label": "", "scores": dict.fromkeys(each, 0.0)} for name, each in classes.items()
    }
