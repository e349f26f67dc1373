"""Alembic's entry point. `schema.migrate` hands it a connection and the version table's name."""

from alembic import context

context.configure(**context.config.attributes)
context.run_migrations()
