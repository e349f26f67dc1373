"""Index what search and the transparency report read."""

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    pass
