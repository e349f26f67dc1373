"""Read-only queries that join several tables, a module for each reader."""
