"""Define the manifest, in which a bundle describes its network, its scores and its files."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from memesift_core.frozen import Frozen
from memesift_models.bundles.pins import DEFAULT_PINS, Pin

TEMPLATE_WIDTH = 256
RISKS = ("hate", "abuse", "harm")

# A missing pin is not written out, as versions and cache keys are hashes of what is.
_StatedPin = Annotated[Pin | None, Field(exclude_if=lambda pin: pin is None)]


class Head(Frozen):
    """One output of the network: a label, whose classes' scores sum to one, or a single risk."""

    name: str = Field(pattern=r"^[a-z_]+$")
    reads: Literal["words", "picture", "picture_and_words", "emotion_view"]
    classes: tuple[str, ...] = ()
    fusion: str | None = None
    """The name of the head's fusion. Without one, it reads the encoders' vectors concatenated."""
    layers: tuple[PositiveInt, ...] = ()
    """The widths of the head's hidden layers."""

    @property
    def is_risk(self) -> bool:
        return not self.classes

    @property
    def width(self) -> int:
        return len(self.classes) or 1

    @property
    def names(self) -> tuple[str, ...]:
        """List the labels that a training example may have for this head."""
        return self.classes or ("0", "1")


class Fusion(Frozen):
    """How the encoders' outputs are merged into the vector that a head reads.

    Each field that ends in `_layers` lists the widths of dense layers.
    """

    kind: Literal["concatenate", "gated", "late", "cross_attention", "co_attention"] = "concatenate"
    shared: bool = False
    """Whether its heads share its weights, as in multitask learning, or each has a copy."""
    standardise: bool = False
    picture_layers: tuple[PositiveInt, ...] = ()
    text_layers: tuple[PositiveInt, ...] = ()
    shared_layer: PositiveInt | None = None
    """The width of one layer that both the picture and the text pass through."""
    width: PositiveInt = 256
    """The width of the gate or of the attention."""
    joint_layers: tuple[PositiveInt, ...] = ()
    emotion: Literal["none", "gate", "concatenate"] = "none"
    """How attention merges the emotion view with the picture's patches."""
    branches: bool = False
    """Whether the picture and the text each also have a classifier, with a separate loss."""
    dropout: float = Field(0, ge=0, lt=1)


class PictureEncoder(Frozen):
    """Which picture encoder a network uses, and what it outputs beside the picture's vector."""

    picture: str = ""
    """A name on the Hugging Face hub, a folder, `alexnet`, or nothing."""
    picture_pin: _StatedPin = None
    """The weights that `picture` must have. Without it, only a default encoder is checked."""
    picture_side: int = Field(32, gt=0)
    picture_layers: tuple[PositiveInt, ...] = ()
    """The transformer layers whose mean states are appended to the picture's vector."""
    picture_grid: int = Field(0, ge=0)
    """If above zero, patch states are appended too, pooled to a grid of this many a side."""
    emotion_layers: int = Field(0, ge=0)
    """If above zero, a second ViT gives an emotion view.

    It has separate copies of this many top layers, and shares the rest.
    """

    @property
    def picture_is_pretrained(self) -> bool:
        return self.picture not in ("", "alexnet")

    @property
    def fingerprint(self) -> str:
        """Identify the vector space. Picture vectors compare only when their fingerprints match."""
        name, pin = f"{self.picture}@{self.picture_side}:pooled", self.picture_pin
        default = DEFAULT_PINS.get(self.picture)
        if pin is None or (default and pin.sha256 == default.sha256):
            return name
        return f"{name}:{pin.sha256[:12]}"


class Encoders(PictureEncoder):
    """The picture encoder and the text encoder of a network."""

    text: str
    """A name on the Hugging Face hub, or a folder. It supplies the tokenizer of any reader."""
    text_pin: _StatedPin = None
    """The weights that `text` must have. Without it, only a default encoder is checked."""
    text_window: int = Field(ge=16)
    text_reader: Literal["transformer", "lstm", "bilstm", "cnn", "cnn_lstm"] = "transformer"
    text_pooling: Literal["mean", "first"] = "mean"
    text_tokens: int = Field(0, ge=0)
    """How many tokens' states are appended to the text's vector."""
    embedding_width: PositiveInt = 100
    lstm_width: PositiveInt = 128
    lstm_layers: PositiveInt = 1
    mends_spelling: bool = False
    """Whether the text encoder was trained on text corrected by `spelling.mend`."""

    @property
    def untrained_parts(self) -> tuple[str, ...]:
        """List the name prefixes of the weights that no pretrained encoder supplies."""
        scratch = {
            "picture.": self.picture == "alexnet",
            "text.": self.text_reader != "transformer",
        }
        return ("heads.", *(name for name, untrained in scratch.items() if untrained))

    def picture_part(self) -> PictureEncoder:
        return PictureEncoder(**self.model_dump(include=set(PictureEncoder.model_fields)))


class Thresholds(Frozen):
    """The least cosine similarities at which pictures are grouped."""

    copy_group: float = 0.9
    """The least similarity between the picture vectors of copies with few words or none."""
    family: float = 0.75
    """The least similarity between a picture's template vector and its family's."""


class Credit(Frozen):
    """A data set that a bundle learned from, with its source and terms."""

    data: str
    source: str
    terms: str


class Design(Frozen):
    """The architecture of a network, which a recipe and a manifest both state."""

    encoders: Encoders
    fusions: dict[str, Fusion] = {}
    heads: tuple[Head, ...]
    template: str | None = None
    """The name of the projection that gives template vectors.

    Two template vectors can be compared only if their projections have the same name.
    """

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
    """The contents of a bundle's `manifest.json`."""

    format: Literal[2] = 2
    version: str
    recipe: str
    about: str = ""
    vector_widths: tuple[int, int]
    """The widths of the picture's and the text's vectors. A tower's row may hold more."""
    thresholds: Thresholds
    scores: dict[str, float] = {}
    credits: tuple[Credit, ...] = ()
    known_failures: tuple[str, ...] = ()
    weights_sha256: str
    files: dict[Annotated[str, Field(pattern=r"^\w+\.safetensors$")], str] = {}
    """The checksum of each file other than the weights."""
    base: str | None = None
    """In a retrained bundle, the version whose network and scores it adjusts."""
    frame_side: int | None = None
    """The side of frames, where a bundle served with this one needs them larger."""

    @property
    def side(self) -> int:
        """Return the side, in pixels, of the square frames that callers must send."""
        return self.frame_side or self.encoders.picture_side

    @property
    def base_version(self) -> str:
        return self.base or self.version

    @property
    def template_name(self) -> str:
        """Name the space of the template vectors. Stores know the layout vector as "sketch"."""
        return self.template or "sketch"

    @property
    def network_key(self) -> str:
        """Identify the network. A retrained bundle has the same key as its base."""
        return self.model_dump_json(include={*Design.model_fields, "weights_sha256"})
