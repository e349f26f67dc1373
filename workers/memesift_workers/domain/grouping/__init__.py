"""The rules for what makes two memes copies. `ingest/group.py` applies them to a batch."""
