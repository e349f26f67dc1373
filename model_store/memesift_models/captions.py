"""Compare captions."""

import unicodedata


def letters(caption: str) -> str:
    """What is left of a caption without the case, spacing and punctuation that OCR varies in."""
    folded = unicodedata.normalize("NFKC", caption).casefold()
    return "".join(char for char in folded if unicodedata.category(char)[0] in "LMN")
