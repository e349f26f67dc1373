"""The verdict, as the topic, `scan` and SQL give it."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, computed_field

from memesift_core.errors import Rejected
from memesift_workers.domain.events import Echoed, clean

Action = Literal["allow", "review", "remove"]


class Reason(BaseModel):
    code: str
    rule: str | None = None
    message: str


class Error(BaseModel):
    code: str
    message: str
    retryable: bool


class Finding(Echoed):
    """All that a verdict says of an item. A change to any of it is a new revision."""

    source: Literal["policy", "bank", "moderator", "group"] = "policy"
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


class _Heading(BaseModel):
    schema_version: Literal[1] = Field(default=1, serialization_alias="schema")
    id: str
    revision: int
    decided_at: datetime


class Verdict(Finding, _Heading):
    model_config = ConfigDict(serialize_by_alias=True)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def flagged(self) -> bool:
        return self.action != "allow"


DELETED = Finding(status="deleted", action="allow")


def rejected(error: Rejected, **known: Any) -> Finding:
    """What could not be read is never allowed."""
    message = clean(error.message)
    return Finding(
        status="rejected",
        error=Error(code=error.code, message=message, retryable=error.retryable),
        action="review",
        reasons=[Reason(code=error.code, message=message)],
        **known,
    )
