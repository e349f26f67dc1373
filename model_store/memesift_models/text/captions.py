"""Compare captions."""

import re
import unicodedata

_NOT_ALPHANUMERIC = re.compile("[^a-z0-9]+")


def letters(caption: str) -> str:
    """What is left of a caption without the case, spacing and punctuation that OCR varies in."""
    if caption.isascii():
        return _NOT_ALPHANUMERIC.sub("", caption.lower())
    folded = unicodedata.normalize("NFKC", caption).casefold()
    return "".join(char for char in folded if unicodedata.category(char)[0] in "LMN")
