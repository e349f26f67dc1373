"""Define the base class of data that is read from files and from the store."""

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    """Makes a model immutable, and has it refuse unknown fields."""

    model_config = ConfigDict(frozen=True, extra="forbid")
