"""Postgres, the only store. Every function here blocks."""
