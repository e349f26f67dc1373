"""Keep what the pages for administration need."""

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    pass
