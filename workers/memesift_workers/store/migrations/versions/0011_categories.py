"""Keep the team's own categories, and statements of reasons."""

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    pass
