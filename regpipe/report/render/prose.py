"""Running text and the author's Markdown, as HTML in which their words are only words."""

import re
from collections.abc import Mapping
from urllib.parse import quote

from markupsafe import Markup, escape

from regpipe.text import Link, Reference, Span, Text, printable

_LONG_WORD = re.compile(r"\w{25,}")
_SPANS = {tag: Markup(f"<{tag}>{{}}</{tag}>") for tag in ("em", "strong", "code", "sub", "sup")}


def inline(text: Text, targets: Mapping[str, tuple[str, str]], *, styled: bool = False) -> Markup:
    """Set running text. `targets` gives the anchor and the label for each key of the report."""
    match text:
        case tuple():
            return Markup().join(inline(part, targets, styled=styled) for part in text)
        case Span():
            return _SPANS[text.style].format(inline(text.content, targets, styled=True))
        case Link():
            # Quoting turns "javascript:" and its kin into the names of files.
            path = quote(text.path).lstrip("/")
            return Markup('<a href="{}">{}</a>').format(path, inline(text.content, targets))
        case Reference() if text.key in targets:
            return Markup(' (<a href="#{}">{}</a>)').format(*targets[text.key])
        case Reference():
            return Markup()
    safe = str(escape(printable(str(text))))
    if styled:  # Inside a style, a <wbr> makes WeasyPrint break the following word anywhere.
        return Markup(safe)
    # A long name that must be broken reads best when broken after an underscore.
    return Markup(_LONG_WORD.sub(lambda word: word[0].replace("_", "_<wbr>"), safe))


def markdown(source: str) -> Markup:
    """Set Markdown, with its headings below the report's own and its images as their alt text."""
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    tokens = parser.parse(printable(source))
    headings = [token for token in tokens if token.type in ("heading_open", "heading_close")]
    top = min((token.tag for token in headings), default="")
    for token in headings:
        token.tag = "h3" if token.tag == top else "h4"
    for token in tokens:
        for child in token.children or ():
            if child.type == "image":
                child.type = "text"
    return Markup(parser.renderer.render(tokens, parser.options, {}))
