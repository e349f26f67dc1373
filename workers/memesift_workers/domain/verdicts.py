"""Define the verdict, as it appears on the topic, in the output of `scan` and in SQL."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, computed_field

from memesift_core.errors import Rejected
from memesift_workers.domain.messages import Echoed, clean
from memesift_workers.domain.statements import Source, Statement

Action = Literal["allow", "review", "remove"]


class Reason(BaseModel):
    """One reason for a verdict's action: a code for programs and a message for people."""

    code: str
    rule: str | None = None
    message: str


class Error(BaseModel):
    """Why a message was rejected. If `retryable` is true, sending it again may succeed."""

    code: str
    message: str
    retryable: bool

    @classmethod
    def of(cls, error: Rejected) -> "Error":
        return cls(code=error.code, message=clean(error.message), retryable=error.retryable)


class ImageFinding(BaseModel):
    """What was found in one of a post's pictures. One that could not be read has only `error`."""

    error: Error | None = None
    image_sha256: str | None = None
    caption: str | None = None
    unread_lines: int | None = None
    labels: dict[str, Any] | None = None
    risk: dict[str, float] | None = None
    reasons: list[Reason] = Field(default_factory=list)
    copy_group: int | None = None
    family: int | None = None


class ReportOutcome(BaseModel):
    """A report or an appeal that a decision has answered. `outcome` is that decision's action."""

    report: int
    kind: Literal["report", "appeal"]
    reporter: str | None
    meta: Any
    outcome: Literal["allow", "remove"]
    decision: int


class Finding(Echoed):
    """The content of a verdict: the action for a post, and the scores and reasons behind it.

    A change to any of these fields is published as a new revision of the verdict.
    """

    source: Source = "policy"
    status: Literal["ok", "deleted", "rejected"]
    error: Error | None = None
    image_sha256: str | None = None
    caption: str | None = None
    unread_lines: int | None = None
    labels: dict[str, Any] | None = None
    risk: dict[str, float] | None = None
    action: Action
    reasons: list[Reason] = Field(default_factory=list)
    copy_group: int | None = None
    family: int | None = None
    model_version: str | None = None
    policy_version: str | None = None
    images: list[ImageFinding] | None = None
    language: str | None = None
    statement: Statement | None = None

    def each_picture(self) -> Sequence["ImageFinding | Finding"]:
        """Return the `images`, or else this finding, which has the same fields."""
        return self.images or (self,)


class _Heading(BaseModel):
    """The fields that identify a verdict, which come first in its JSON."""

    schema_version: Literal[1] = Field(default=1, serialization_alias="schema")
    id: str
    revision: int
    decided_at: datetime


class Verdict(Finding, _Heading):
    """The moderation result for one post, as published on `memes.verdicts`.

    `action` says what to do with the post. A post may get several verdicts, and a verdict may be
    delivered twice: for each `id`, keep the one with the highest `revision`.
    """

    model_config = ConfigDict(serialize_by_alias=True)

    reports: list[ReportOutcome] = Field(default_factory=list)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def flagged(self) -> bool:
        return self.action != "allow"

    def without_content(self) -> "Verdict":
        """Return the verdict with its action and its reasons' codes, and nothing of its post."""
        kept = self.model_dump(
            include={"id", "revision", "decided_at", "source", "status", "action"}
        )
        reasons = [each.model_copy(update={"message": ""}) for each in self.reasons]
        error = self.error and self.error.model_copy(update={"message": ""})
        return Verdict(**kept, reasons=reasons, error=error)


DELETED = Finding(status="deleted", action="allow")


def rejected(cause: Rejected | Error, **known: Any) -> Finding:
    """Build the finding for an unreadable message, which is sent to review and never allowed."""
    error = Error.of(cause) if isinstance(cause, Rejected) else cause
    reasons = [Reason(code=error.code, message=error.message)]
    return Finding(status="rejected", error=error, action="review", reasons=reasons, **known)
