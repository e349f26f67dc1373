"""The pipeline from a message to its committed verdict. Start at `pipeline.py`."""
