"""Define the manifest, in which a bundle describes its network, its scores and its files."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from memesift_core.frozen import Frozen

TEMPLATE_WIDTH = 256
RISKS = ("hate", "abuse", "harm")


class Head(Frozen):
    """A label, whose classes' scores sum to one, or a risk, which is one score."""

    name: str = Field(pattern=r"^[a-z_]+$")
    reads: Literal["words", "picture", "picture_and_words", "emotion_view"]
    classes: tuple[str, ...] = ()
    fusion: str | None = None
    """Without one, the head reads the encoders' vectors side by side."""
    layers: tuple[PositiveInt, ...] = ()
    """The widths of its own hidden layers."""

    @property
    def is_risk(self) -> bool:
        return not self.classes

    @property
    def width(self) -> int:
        return len(self.classes) or 1

    @property
    def names(self) -> tuple[str, ...]:
        """What an example's label may be."""
        return self.classes or ("0", "1")


class Fusion(Frozen):
    """How the encoders' outputs become what a head reads. `_layers` are dense layers' widths."""

    kind: Literal["concatenate", "gated", "late", "cross_attention", "co_attention"] = "concatenate"
    shared: bool = False
    """Its heads share its weights, as in multitask learning. Otherwise each has a copy."""
    standardise: bool = False
    picture_layers: tuple[PositiveInt, ...] = ()
    text_layers: tuple[PositiveInt, ...] = ()
    shared_layer: PositiveInt | None = None
    """One layer that both sides pass through."""
    width: PositiveInt = 256
    """Of the gate or the attention."""
    joint_layers: tuple[PositiveInt, ...] = ()
    emotion: Literal["none", "gate", "concatenate"] = "none"
    """How attention merges the emotion view with the picture's patches."""
    branches: bool = False
    """Each side also has a classifier of its own, for its own loss."""
    dropout: float = Field(0, ge=0, lt=1)


class PictureEncoder(Frozen):
    picture: str = ""
    """A name on the Hugging Face hub, a folder, `alexnet`, or nothing."""
    picture_side: int = Field(32, gt=0)
    picture_layers: tuple[PositiveInt, ...] = ()
    """Transformer layers whose mean states follow the picture's vector."""
    picture_grid: int = Field(0, ge=0)
    """Patch states follow too, pooled to this many a side."""
    emotion_layers: int = Field(0, ge=0)
    """A second ViT gives an emotion view. It owns this many top layers and shares the rest."""

    @property
    def fingerprint(self) -> str:
        """Picture vectors can be compared only when they share this."""
        return f"{self.picture}@{self.picture_side}:pooled"


class Encoders(PictureEncoder):
    text: str
    """A name on the Hugging Face hub, or a folder. It always gives the tokenizer."""
    text_window: int = Field(ge=16)
    text_reader: Literal["transformer", "lstm", "bilstm", "cnn", "cnn_lstm"] = "transformer"
    text_pooling: Literal["mean", "first"] = "mean"
    text_tokens: int = Field(0, ge=0)
    """This many tokens' states follow the text's vector."""
    embedding_width: PositiveInt = 100
    lstm_width: PositiveInt = 128
    lstm_layers: PositiveInt = 1
    mends_spelling: bool = False
    """It learned from words that `spelling.mend` had been over."""

    @property
    def untrained_parts(self) -> tuple[str, ...]:
        """How the names begin of the weights that no base encoder supplies."""
        scratch = {
            "picture.": self.picture == "alexnet",
            "text.": self.text_reader != "transformer",
        }
        return ("heads.", *(name for name, untrained in scratch.items() if untrained))

    def picture_part(self) -> PictureEncoder:
        return PictureEncoder(**self.model_dump(include=set(PictureEncoder.model_fields)))


class Thresholds(Frozen):
    """Least cosines."""

    copy_group: float = 0.9
    """Between the picture vectors of copies that have few words or none."""
    family: float = 0.75
    """Between a picture's template vector and its family's."""


class Credit(Frozen):
    data: str
    source: str
    terms: str


class Design(Frozen):
    """The shape of a network."""

    encoders: Encoders
    fusions: dict[str, Fusion] = {}
    heads: tuple[Head, ...]
    template: str | None = None
    """Names the projection that gives template vectors. Only like-named ones compare."""

    def fusion_of(self, head: Head) -> Fusion:
        return self.fusions[head.fusion] if head.fusion else Fusion()

    @property
    def has_emotion_view(self) -> bool:
        return any(self.fusion_of(head).emotion != "none" for head in self.heads)

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        encoders = self.encoders
        for head in self.heads:
            if head.fusion and head.fusion not in self.fusions:
                raise ValueError(f"`{head.name}` names a fusion, {head.fusion}, that is not there")
            fusion = self.fusion_of(head)
            if head.reads != "words" and not encoders.picture:
                raise ValueError(f"`{head.name}` reads pictures, so it needs a picture encoder")
            if fusion.kind != "concatenate" and head.reads != "picture_and_words":
                raise ValueError(f"`{head.name}` reads one side only, so it has nothing to fuse")
            if "attention" in fusion.kind and not (encoders.picture_grid and encoders.text_tokens):
                raise ValueError("attention needs the encoders' `picture_grid` and `text_tokens`")
        return self


class Manifest(Design):
    format: Literal[2] = 2
    version: str
    recipe: str
    about: str = ""
    vector_widths: tuple[int, int]
    """Of the picture's and the text's vectors, where more follows them in a tower's row."""
    thresholds: Thresholds
    scores: dict[str, float] = {}
    credits: tuple[Credit, ...] = ()
    known_failures: tuple[str, ...] = ()
    weights_sha256: str
    files: dict[Annotated[str, Field(pattern=r"^\w+\.safetensors$")], str] = {}
    """The checksum of each further file."""
    base: str | None = None
    """Of a retrained bundle: the version whose network and scores it adjusts."""
    frame_side: int | None = None
    """Where frames must come larger than the picture encoder's, for a bundle served beside."""

    @property
    def side(self) -> int:
        return self.frame_side or self.encoders.picture_side

    @property
    def base_version(self) -> str:
        return self.base or self.version

    @property
    def template_name(self) -> str:
        return self.template or "sketch"

    @property
    def network_key(self) -> str:
        return self.model_dump_json(include={*Design.model_fields, "weights_sha256"})
