"""A post: everything that is kept of one id."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal, NamedTuple

from memesift_core.frozen import Frozen
from memesift_workers.domain.ordering import OrderCursor
from memesift_workers.domain.policy.facts import Context, Facts
from memesift_workers.domain.policy.policy import Fired
from memesift_workers.domain.statements import Circumstances, Source
from memesift_workers.domain.verdicts import (
    Finding,
    ImageFinding,
    Reason,
    ReportOutcome,
    Verdict,
)

BankAction = Literal["review", "remove", "none"]
Gone = Literal["erased", "pruned"]

# Stands for a card that holds one post alone. The store names it after the post's key.
OWN_CARD = "own"

# The fields of a finding that describe one picture. With several, they are the leading picture's.
PICTURE_FIELDS = ("image_sha256", "caption", "unread_lines", "labels", "copy_group", "family")


class BankSettings(NamedTuple):
    action: BankAction = "review"
    sealed: bool = False
    category: str | None = None


class BankMatch(Frozen):
    bank: str
    action: BankAction
    sealed: bool
    added_at: datetime
    category: str | None = None

    @property
    def holds(self) -> bool:
        """Tell whether the match beats an allow, so that only an admin can override it."""
        return self.action == "remove" or (self.sealed and self.action == "review")


class Removal(Frozen):
    """Why an earlier edition of a post was removed. It keeps none of the post's content."""

    source: Source
    code: str
    decisions: tuple[int, ...] = ()
    """The decisions that removed it. It ends when all of them are undone."""
    automatic: bool = False
    """Whether a rule or a bank removed it. Then only a decision on the edited post ends it."""
    circumstances: Circumstances | None = None
    """It is None for a removal that is older than statements of reasons."""

    @classmethod
    def of(cls, finding: Finding, decisions: Sequence[int]) -> "Removal":
        codes = [reason.code for reason in finding.reasons]
        code = "bank" if finding.source == "bank" else codes[0]
        return cls(
            source=finding.source,
            code=code,
            decisions=tuple(decisions),
            automatic=not decisions,
            circumstances=finding.statement.circumstances() if finding.statement else None,
        )

    def reason(self) -> Reason:
        ground = "matching a bank" if self.code == "bank" else self.code
        return Reason(code=self.code, message=f"It was removed for {ground}.")


class PictureState(Frozen):
    """What is kept of one of a post's `images`, besides what its verdict shows."""

    analysis_id: int | None = None
    context: Context | None = None
    fired: tuple[Fired, ...] = ()
    banks: tuple[BankMatch, ...] = ()


@dataclass(frozen=True)
class Post:
    """A post with its verdict.

    A post with `images` is judged as its `parts`. Its `analysis_id` and `context` are then those
    of its leading picture, and its `fired` and `banks` are those of all its pictures together.
    """

    id: str
    finding: Finding
    revision: int
    decided_at: datetime
    first_seen_at: datetime
    cursor: OrderCursor | None = None
    """How far the id's messages have got. It is None until a post or a delete has arrived."""
    text: str | None = None
    analysis_id: int | None = None
    edition: int = 0
    """A number that rises when the picture, the text or the channel changes."""
    context: Context | None = None
    fired: tuple[Fired, ...] = ()
    banks: tuple[BankMatch, ...] = ()
    audit: bool = False
    open_reports: tuple[str, ...] = ()
    card: str | None = None
    """The card on which the post waits in the queue, if it does."""
    urgency: float = 0
    held_removal: Removal | None = None
    """The removal that the post was under when it was last edited or deleted."""
    gone: Gone | None = None
    """Why only a marker is left of the post. A marker has no id."""
    pictures: tuple[PictureState, ...] = ()
    """One for each of the finding's `images`."""
    answered_reports: tuple[ReportOutcome, ...] = ()
    """The reports whose outcome this revision announces."""

    @property
    def is_text_only(self) -> bool:
        return self.finding.images == []

    @property
    def analysis_ids(self) -> set[int]:
        return {each.analysis_id for each in self.pictures or [self] if each.analysis_id}

    @property
    def copy_groups(self) -> set[int]:
        return {each.copy_group for each in self.finding.each_picture() if each.copy_group}

    @property
    def image_hashes(self) -> list[str | None]:
        return [each.image_sha256 for each in self.finding.each_picture()]

    @property
    def captions(self) -> str | None:
        """Return the caption, or those of all the `images` on a line each."""
        if not self.finding.images:
            return self.finding.caption
        return "\n".join(each.caption or "" for each in self.finding.images)

    def parts(self) -> list["Post"]:
        """Return the post once for each of its `images`, as if that were its only picture."""
        if not self.pictures:
            return [self]
        parts = []
        for image, state in zip(self.finding.images or (), self.pictures, strict=True):
            fields = {name: getattr(image, name) for name in (*PICTURE_FIELDS, "error")}
            fields |= {"images": None, "risk": state.context and state.context.risk}
            parts.append(replace(self.with_finding(**fields), pictures=(), **dict(state)))
        return parts

    def with_parts(self, parts: Sequence["Post"], leading: int | None = None) -> "Post":
        """Put a post together from its changed `parts`. By default the same picture leads."""
        if not self.pictures:
            return parts[0]
        if leading is None:
            leading = self.image_hashes.index(self.finding.image_sha256)
        images = [
            _image_of(part, old) for part, old in zip(parts, self.finding.images or (), strict=True)
        ]
        # Where a rule has fired on several pictures, the last in this order stands for them all.
        fired = sorted(
            (each for part in parts for each in part.fired),
            key=lambda each: (each.action == "remove", each.about_post),
        )
        risks = [part.context.risk for part in parts if part.context]
        risk = {name: max(each.get(name, 0) for each in risks) for one in risks for name in one}
        return replace(
            parts[leading].with_finding(images=images, error=self.finding.error, risk=risk or None),
            fired=tuple({each.rule: each for each in fired}.values()),
            banks=tuple(dict.fromkeys(each for part in parts for each in part.banks)),
            pictures=tuple(
                PictureState(**{name: getattr(part, name) for name in PictureState.model_fields})
                for part in parts
            ),
        )

    def map_parts(self, change: Callable[["Post"], "Post"]) -> "Post":
        """Change each part that could be judged."""
        if not self.context:
            return self
        return self.with_parts([change(part) if part.context else part for part in self.parts()])

    def verdict(self) -> Verdict:
        heading = {"id": self.id, "revision": self.revision, "decided_at": self.decided_at}
        fields = heading | dict(self.finding) | {"reports": list(self.answered_reports)}
        return Verdict.model_construct(**fields)  # type: ignore[arg-type]

    def facts(self) -> Facts:
        """Return what rules can ask about the post, or about one of its `parts`."""
        return Facts.of(self.context, self.finding, self.text, [each.bank for each in self.banks])

    def with_finding(self, **fields: object) -> "Post":
        """Return the post with these fields of its finding changed."""
        return replace(self, finding=self.finding.model_copy(update=fields))

    def with_revision(
        self,
        before: "Post | None",
        now: datetime,
        least: int = 1,
        answered: Sequence[ReportOutcome] = (),
    ) -> "Post":
        """Raise the revision if the finding or the text has changed, or reports are `answered`."""
        if before and not answered and (self.finding, self.text) == (before.finding, before.text):
            return self
        revision = max(self.revision + 1, least)
        return replace(self, revision=revision, decided_at=now, answered_reports=tuple(answered))


def _image_of(part: Post, old: ImageFinding) -> ImageFinding:
    fields = {name: getattr(part.finding, name) for name in PICTURE_FIELDS}
    return old.model_copy(update=fields | {"risk": part.context and part.context.picture_risk})
