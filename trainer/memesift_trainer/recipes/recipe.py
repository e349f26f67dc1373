"""Load a recipe: a network's design, and the stages in which it learns from which data."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, PositiveInt, ValidationError, field_validator, model_validator

from memesift_core.errors import UserError, first_problem
from memesift_core.frozen import Frozen
from memesift_core.toml_file import parse_toml, read_toml
from memesift_models.bundles.manifest import Credit, Design, Head, Thresholds

SHIPPED = Path(__file__).parent


class Made(Frozen):
    """A source's `made` table, which asks for synthetic rows.

    If the source has no table, the rows are sentences from the grammar. If it has one, they are
    memes drawn on its pictures, whose words are painted out first.
    """

    count: int
    captions: tuple[Literal["sentence", "own", "other"], ...] = ("sentence",)
    """One meme is drawn for each entry.

    Its caption is a generated sentence, the picture's original caption with its labels, or the
    caption of another picture.
    """
    kinds: tuple[str, ...] = ()
    """The grammar's kinds of sentence to draw from. By default, all of them."""
    edits: int = 0
    """The most repost edits, such as a crop or a watermark, that each meme gets."""


class Source(Frozen):
    """Where a stage gets labelled rows.

    A label is a class's name or its index. For a risk it is 0 or 1.
    """

    table: str = ""
    made: Made | None = None
    labels: dict[str, str] = {}
    """For each head, the column that holds its labels."""
    presume: dict[str, str] = {}
    """For each head, the label of every row for which the table has none."""
    only: dict[str, str] | None = None
    """Keep only the labels that are keys here, and rename them to the values."""
    read_captions: bool = False
    """Whether to use our OCR's caption instead of the table's, except on a thumbnail."""
    longest: PositiveInt | None = None
    """Leave out training rows with more words than this."""
    rows: PositiveInt | None = None
    """How many of the source's rows each epoch draws. By default, all of them."""
    weight: float = Field(1, gt=0)

    @property
    def is_synthetic(self) -> bool:
        return self.made is not None

    @property
    def name(self) -> str:
        path = Path(self.table)
        return (path.parent.name if path.stem == "labels" else path.stem) or "own"

    @property
    def heads(self) -> list[str]:
        return [*self.labels, *self.presume]


class Stage(Frozen):
    """One run of the training loop, on some sources."""

    sources: tuple[Source, ...] = Field(min_length=1)
    tunes: tuple[Literal["picture", "text", "emotion"], ...] = ()
    """The encoders that learn beside the heads. The rest are frozen, and their output cached."""
    epochs: PositiveInt
    batch: PositiveInt = 32
    learning_rate: float = Field(gt=0)
    optimiser: Literal["adam", "adamax", "sgd"] = "adam"
    weight_decay: float = Field(0, ge=0)
    penalty: float = Field(0, ge=0)
    """The strength of the penalty on the squares of the heads' weights.

    If the recipe has `start_from`, it is on the squares of their change instead.
    """
    loss: Literal["cross_entropy", "focal", "online_smoothing"] = "cross_entropy"
    smoothing: float = Field(0, ge=0, lt=1)
    balance: Literal["none", "weights", "oversample"] = "none"
    blending: Literal["none", "original", "paper"] = "none"
    """How offline gradient blending weighs the three branches' losses."""
    noise: Literal["none", "captions", "slips"] = "none"
    """What is done to training text.

    "captions" makes it look like a caption, and "slips" also adds OCR noise.
    """
    encoder_dropout: bool = True
    picture_side: PositiveInt | None = None
    """The side at which a ViT is tuned, where the pictures are smaller than the recipe's."""
    folds: int = Field(0, ge=0)
    """If set, score by cross-validation and learn from every row. No encoder may be tuned."""
    seed: int | None = None

    @property
    def heads(self) -> list[str]:
        return list(dict.fromkeys(head for source in self.sources for head in source.heads))

    @model_validator(mode="after")
    def _check_folds(self) -> Self:
        if self.folds == 1 or (self.folds and self.tunes):
            raise ValueError("`folds` must be 2 or more, in a stage that tunes no encoder")
        return self


class HeadRecipe(Head):
    """A head, with the keys that only training uses."""

    without_words: str | None = None
    """The label of a picture with no caption, for a head that reads words alone."""
    serve: bool = True

    def head(self) -> Head:
        """Return the head as a manifest states it."""
        return Head(**self.model_dump(include=set(Head.model_fields)))


class Recipe(Design):
    name: str = Field(pattern=r"^[\w.-]+$")
    about: str = ""
    seed: int = 0
    heads: tuple[HeadRecipe, ...]
    stages: dict[str, Stage]
    thresholds: Thresholds = Thresholds()
    template_source: Source | None = None
    """Memes that share pictures, from which the template projection learns."""
    regression_sources: tuple[Source, ...] = ()
    """Memes that no stage learns from.

    Their vectors ship with the bundle, to check a retraining.
    """
    word_vectors: str = ""
    """The first embeddings of a text reader that is trained from scratch.

    They come from a GloVe file in the data folder, or from a model's embeddings.
    """
    stand_ins: dict[str, str] = {}
    """A substitute for each of the named weights that may be unavailable. Its use is reported."""
    start_from: str = ""
    """The bundle to start from: a folder, or `default`.

    Heads that no stage trains keep its weights.
    """
    for_own_data: str = ""
    """The recipe to use instead, on a folder that holds one table of the user's."""
    credits: tuple[Credit, ...] = ()
    known_failures: tuple[str, ...] = ()

    @field_validator("heads", mode="before")
    @classmethod
    def _by_name(cls, heads: Any) -> Any:
        if isinstance(heads, dict):
            return [{"name": k, **v} if isinstance(v, dict) else v for k, v in heads.items()]
        return heads

    @model_validator(mode="after")
    def _every_head_learns(self) -> Self:
        names = {head.name for head in self.heads}
        trained_heads = {head for stage in self.stages.values() for head in stage.heads}
        if unknown := trained_heads - names:
            raise ValueError(f"a stage labels `{min(unknown)}`, which is not one of the heads")
        if not self.start_from and (idle := names - trained_heads):
            raise ValueError(f"no stage trains the head `{min(idle)}`")
        tuned = {f"{part}." for stage in self.stages.values() for part in stage.tunes}
        if not self.start_from and (raw := set(self.encoders.untrained_parts[1:]) - tuned):
            raise ValueError(
                f"the {min(raw)[:-1]} encoder starts from nothing, and no stage tunes it"
            )
        return self


def shipped_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.rglob("*.toml"))}


def load_recipe(name_or_path: str, changes: Sequence[str] = ()) -> Recipe:
    """Load a shipped recipe or a recipe file. Raises `UserError` if it is missing or invalid.

    Each of `changes` is a line of TOML that overrides it, such as `stages.main.epochs = 3`.
    """
    path = _locate(name_or_path, Path())
    values = {"name": path.stem, **_read(path, ())}
    for change in changes:
        values = _merged(values, parse_toml(change, f"--set {change}"))
    try:
        return Recipe.model_validate(values)
    except ValidationError as error:
        raise UserError(f"{path}: {first_problem(error)}") from None


def _locate(name: str, folder: Path) -> Path:
    shipped = shipped_recipes()
    if name not in shipped and not (folder / name).is_file():
        raise UserError(f"{name} is neither a recipe file nor one of {', '.join(shipped)}.")
    return shipped.get(name, folder / name).resolve()


def _read(path: Path, children: tuple[Path, ...]) -> dict[str, Any]:
    if path in children:
        raise UserError(f"{path} extends itself.")
    values = read_toml(path)
    if parent := values.pop("extends", None):
        inherited = _read(_locate(str(parent), path.parent), (*children, path))
        inherited.pop("for_own_data", None)
        return _merged(inherited, values)
    return values


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Merge TOML tables key by key. `false` in a table's place removes that table."""
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(base.get(key), dict) and value is False:
            del merged[key]
        elif isinstance(base.get(key), dict) and isinstance(value, dict):
            merged[key] = _merged(base[key], value)
        else:
            merged[key] = value
    return merged
