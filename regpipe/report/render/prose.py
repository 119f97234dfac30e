"""Running text and the author's Markdown, as HTML in which their words are only words."""

import re
from html import unescape
from typing import cast, get_args
from urllib.parse import quote

from markupsafe import Markup, escape

from regpipe.text import Link, Reference, Span, Style, Tex, Text, printable

_LONG_WORD = re.compile(r"\w{25,}")
_SPANS = {tag: Markup(f"<{tag}>{{}}</{tag}>") for tag in get_args(Style)}
_TAG = re.compile(r"(<[^<>]*>)")
_STYLE = re.compile(f"<(/?)({'|'.join(_SPANS)})>")
_FORMULA = re.compile(
    r'<span class="math[ a-z]*" data-tex="([^"<>]*)">(?:[^<]++|<(?!/?span))*+</span>'
)
_DEEPEST = 20  # Styles within styles. A template could open enough to overflow the stack.


def inline(text: Text, *, styled: bool = False) -> Markup:
    """Set running text. A reference becomes a placeholder, until the page is numbered."""
    match text:
        case Markup():
            return text
        case tuple():
            return Markup().join(inline(part, styled=styled) for part in text)
        case Span():
            return _SPANS[text.style].format(inline(text.content, styled=True))
        case Link():
            # Quoting turns "javascript:" and its kin into the names of files.
            path = quote(text.path).lstrip("/")
            return Markup('<a href="{}">{}</a>').format(path, inline(text.content))
        case Reference():
            return Markup('<rp-see key="{}">').format(text.key)
    safe = str(escape(printable(str(text))))
    if styled:  # Inside a style, a <wbr> makes WeasyPrint break the following word anywhere.
        return Markup(safe)
    # A long name that must be broken reads best when broken after an underscore.
    return Markup(_LONG_WORD.sub(lambda word: word[0].replace("_", "_<wbr>"), safe))


class Rendered(Markup):
    """An author's text that is HTML already."""


def markdown(source: str) -> Markup:
    """Set Markdown, with its headings below the report's own and its images as their alt text."""
    if isinstance(source, Rendered):
        return Markup(source)
    from regpipe.report.render.markdown import Markdown

    return Markup(Markdown().text(str(source)))


def from_html(html: str) -> Text:
    """Read running text back from a page, with its styles and without any other tag."""
    stack: list[list[Text]] = [[]]
    html = _FORMULA.sub(lambda found: f'<tex="{found[1]}">', html)
    for piece in _TAG.split(re.sub(r"\s+", " ", html, flags=re.ASCII).strip(" ")):
        style = _STYLE.fullmatch(piece)
        if style and not style[1] and len(stack) < _DEEPEST:
            stack.append([])
        elif style and style[1] and len(stack) > 1:
            content = tuple(stack.pop())
            stack[-1].append(Span(cast(Style, style[2]), content))
        elif piece.startswith('<tex="'):
            stack[-1].append(Tex(unescape(piece[6:-2])))
        elif not piece.startswith("<"):
            stack[-1].append(unescape(piece))
    return tuple(map(tuple, stack))
