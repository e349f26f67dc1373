"""Decode pictures and clips, and hash them."""
