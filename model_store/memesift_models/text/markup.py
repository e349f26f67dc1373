"""Take HTML and Markdown out of a text, so that the words are those that a reader sees."""

import html
import re

from markdown_it import MarkdownIt

_INLINE_TAGS = (
    "a|abbr|b|bdi|bdo|big|cite|code|del|dfn|em|font|i|ins|kbd|mark|q|s|samp|small|span|strike"
    "|strong|sub|sup|tt|u|var|wbr"
)
_BLOCK_TAGS = (
    "blockquote|br|center|dd|details|div|dl|dt|h[1-6]|hr|img|li|ol|p|pre|summary|table|tbody|td"
    "|th|thead|tr|ul"
)
# An HTML parser would take "<you fool>" for a tag, and hide words that most sites show.
_TAG = re.compile(
    rf"""</?(?:{_INLINE_TAGS}|(?P<block>{_BLOCK_TAGS}))
         (?P<attributes>(?:\s++[\w-]++\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'|[^\s"'<>]++))*+)\s*+/?>
        |<!--\s*+-->""",
    re.IGNORECASE | re.VERBOSE,
)
_ADDRESS = re.compile(r"""\s(?:href|src)\s*+=\s*+["']?([^\s"']+)""", re.IGNORECASE)
# `html.unescape` alone would also change the "&copy" of a link's "?a=1&copy=2".
_ENTITY = re.compile(r"&#?\w{1,32};")
_EMPHASIS = re.compile(r"[*_~`]")
_SPOILER = re.compile(r"\|\|([^|]++)\|\|")
_MARKDOWN = MarkdownIt("zero").enable(["backticks", "emphasis", "strikethrough"])


def without_html(text: str) -> str:
    """Remove the usual tags and decode entities. The addresses in tags move to the text's end."""
    addresses: list[str] = []

    def replace(tag: re.Match[str]) -> str:
        addresses.extend(_ADDRESS.findall(tag["attributes"] or ""))
        return " " if tag["block"] else ""

    text = _TAG.sub(replace, text)
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), " ".join([text, *addresses]))


def without_markdown(text: str) -> str:
    """Remove the marks of emphasis, code and spoilers. A mark without its partner stays."""
    text = _SPOILER.sub(r"\1", text)
    if not _EMPHASIS.search(text):
        return text
    [line] = _MARKDOWN.parseInline(text)
    return "".join(token.content for token in line.children or ())
