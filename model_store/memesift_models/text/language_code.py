"""Name the language of a text, with Compact Language Detector 2."""

from collections.abc import Iterable

import pycld2
import regex

from memesift_models.text.folding import visible
from memesift_models.text.markup import without_html
from memesift_models.text.recent import for_recent_texts

_ENOUGH = 4_000
# The detector refuses control characters. Handles and links are in no language.
_NOT_WORDS = regex.compile(r"\p{C}|@\w+|https?://\S+")
# The detector has its own codes for these, for "unknown" and for "only the script is known".
_ISO_CODES = {"iw": "he", "jw": "jv", "un": None, "xx": None}


def first_language(texts: Iterable[str | None]) -> str | None:
    """Return the language of the first of these texts whose language can be told."""
    return next(filter(None, map(language_of, filter(None, texts))), None)


@for_recent_texts
def language_of(text: str) -> str | None:
    """Return the ISO 639-1 code of the language that a text starts in, or None if in doubt."""
    words = _NOT_WORDS.sub(" ", visible(without_html(text[:_ENOUGH])))
    is_reliable, _, languages = pycld2.detect(words, isPlainText=True)
    code = languages[0][1].partition("-")[0]
    return _ISO_CODES.get(code, code) if is_reliable and len(code) == 2 else None
