"""Alembic's entry point. `Database.migrate` hands it a connection."""

from alembic import context

from memesift_workers.store.database import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
