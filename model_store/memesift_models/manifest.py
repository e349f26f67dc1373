"""What a bundle says of itself."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Head(_Frozen):
    """A label, whose classes' scores sum to one, or a risk, which is one score."""

    name: str = Field(pattern=r"^[a-z_]+$")
    reads: Literal["words", "picture_and_words"]
    classes: tuple[str, ...] = ()

    @property
    def is_risk(self) -> bool:
        return not self.classes

    @property
    def width(self) -> int:
        return len(self.classes) or 1


class Encoders(_Frozen):
    """Each is a name on the Hugging Face hub, or a folder."""

    picture: str
    picture_side: int = Field(gt=0)
    text: str
    text_window: int = Field(ge=16)

    @property
    def fingerprint(self) -> str:
        """Picture vectors can be compared only when they share this."""
        return f"{self.picture}@{self.picture_side}:pooled"


class Thresholds(_Frozen):
    """The least cosine between a copy group's picture vectors, and between a family's sketches."""

    copy_group: float
    family: float


class Credit(_Frozen):
    data: str
    source: str
    terms: str


class Manifest(_Frozen):
    format: Literal[1] = 1
    version: str
    recipe: str
    encoders: Encoders
    heads: tuple[Head, ...]
    thresholds: Thresholds
    scores: dict[str, float] = {}
    credits: tuple[Credit, ...] = ()
    weights_sha256: str
