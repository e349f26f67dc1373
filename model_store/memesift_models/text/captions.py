"""Compare captions."""

import re
import unicodedata

_NOT_ALPHANUMERIC = re.compile("[^a-z0-9]+")


def letters(caption: str) -> str:
    """Strip a caption of the case, spacing and punctuation in which OCR's readings vary."""
    if caption.isascii():
        return _NOT_ALPHANUMERIC.sub("", caption.lower())
    folded = unicodedata.normalize("NFKC", caption).casefold()
    return "".join(char for char in folded if unicodedata.category(char)[0] in "LMN")
