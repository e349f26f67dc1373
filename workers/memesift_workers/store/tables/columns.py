"""The metadata that holds every table, and the kinds of column that they share."""

from sqlalchemy import (
    BigInteger,
    Column,
    DateTime,
    Identity,
    MetaData,
    text,
)
from sqlalchemy.dialects.postgresql import JSONB

metadata = MetaData()

JSON = JSONB(none_as_null=True)
TIME = DateTime(timezone=True)
NOW, CLOCK = text("now()"), text("clock_timestamp()")


def serial() -> Column[int]:
    return Column("id", BigInteger, Identity(always=True), primary_key=True)
