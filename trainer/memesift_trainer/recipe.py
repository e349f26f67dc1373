"""A recipe: the encoders and heads of a bundle, and the data that each head learns from."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from memesift_models.errors import UserError, first_problem
from memesift_models.manifest import Credit, Encoders, Head, Thresholds
from memesift_models.toml_file import read_toml

_SHIPPED = Path(__file__).parent / "recipes"


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Source(_Part):
    """A CSV table with `text`, and with `image` where the head reads pictures.

    A label is a class's name or its position; for a risk it is 0 or 1.
    """

    table: str
    column: str = "label"
    presume: str | None = None
    """The label of every row, for a table that has none."""
    only: dict[str, str] | None = None
    """Keep the rows with these labels, and relabel them."""


class HeadRecipe(Head):
    sources: tuple[Source, ...] = Field(min_length=1)
    without_words: str | None = None
    """The label of a picture with no caption, for a head that reads words alone."""

    balanced: bool = False
    """Weigh rare classes as much as common ones, for a head that reads the picture too."""

    def __hash__(self) -> int:
        return hash(self.name)

    def head(self) -> Head:
        return Head(name=self.name, reads=self.reads, classes=self.classes)


class Tuning(_Part):
    epochs: int = Field(gt=0)
    batch: int = Field(gt=0)
    learning_rate: float = Field(gt=0)


class Recipe(_Part):
    name: str
    seed: int = 0
    encoders: Encoders
    thresholds: Thresholds
    tuning: Tuning
    heads: tuple[HeadRecipe, ...]
    credits: tuple[Credit, ...] = ()


def load_recipe(name_or_path: str) -> Recipe:
    shipped = {path.stem: path for path in _SHIPPED.glob("*.toml")}
    path = shipped.get(name_or_path, Path(name_or_path))
    try:
        return Recipe.model_validate({"name": path.stem, **read_toml(path)})
    except ValidationError as error:
        raise UserError(f"{path}: {first_problem(error)}") from None
