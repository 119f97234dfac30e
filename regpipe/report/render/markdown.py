"""The author's Markdown as HTML, with its mathematics, images, and captioned tables and figures."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token
from markupsafe import Markup, escape

from regpipe.errors import Faults, InputError
from regpipe.report.render.images import Picture
from regpipe.report.render.markers import MARKER
from regpipe.report.render.mathematics.dollars import dollars, with_values
from regpipe.text import abridged, printable

# The most that one text may hold. A few loops could otherwise keep a machine busy for hours.
LIMITS = {
    "pieces of markup and letters of formulas": 100_000,
    "images": 500,
    "pixels of images": 1_000_000_000,
    "bytes of images": 100_000_000,
}
_PIECES, _IMAGES, _PIXELS, _BYTES = LIMITS
_PAGE = 470, 600  # The most room for an image, in points.
_CAPTION = re.compile(r"Table:\s+")
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).use(dollars)


def _require_within(what: str, amount: int) -> None:
    if amount > LIMITS[what]:
        raise InputError(f"it has over {LIMITS[what]:,} {what}, which is the limit.")


def _stop_early(state: StateBlock, *_: object) -> bool:
    """Count while parsing too, since a table's rows are filled up with cells that nobody typed."""
    _require_within(_PIECES, len(state.tokens))
    return False


_PARSER.block.ruler.before("math", "limit", _stop_early)


@dataclass
class Markdown:
    """Sets Markdown, and collects its faults. A faulty formula or image is set as plain text.

    `picture` reads the image at an address, or gives None to show its description instead. `where`
    gives the file and line that hold a piece of the source. `values` replace their markers. Other
    markers stay in the HTML, and those in `blocks` are moved out of their paragraphs.
    """

    picture: Callable[[str], Picture | None] = lambda _: None
    where: Callable[[str], str] = lambda _: "Markdown"
    values: Mapping[str, str] = field(default_factory=dict)
    blocks: set[str] = field(default_factory=set)
    faults: Faults = field(default_factory=Faults)
    headings: dict[str, str] = field(default_factory=dict)  # The top ones' HTML, by anchor.
    _used: Counter[str] = field(default_factory=Counter)

    def text(self, source: str, top: int = 3) -> str:
        """Set paragraphs. The highest of its headings is of the level `top`."""
        tokens = _PARSER.parse(printable(source))
        self._count(_PIECES, len(tokens))
        for place, token in enumerate(tokens):
            if token.type == "inline":
                self._inline(token, tokens[place - 1])
            else:
                token.content = self._filled(token.content)
                token.info = ""
        self._level_headings(tokens, top)
        _caption_tables(tokens)
        return re.sub(r"<p>\s*</p>\n?", "", _rendered(tokens))

    def line(self, source: str) -> str:
        """Set a caption or a title."""
        (token,) = _PARSER.parseInline(printable(source))
        self._inline(token, token)
        return _rendered([token])

    def _count(self, what: str, amount: int) -> None:
        self._used[what] += amount
        _require_within(what, self._used[what])

    def _level_headings(self, tokens: Sequence[Token], top: int) -> None:
        levels = sorted({token.tag for token in tokens if token.type == "heading_open"})
        for place, token in enumerate(tokens):
            if token.type in ("heading_open", "heading_close"):
                token.tag = f"h{min(top + levels.index(token.tag), 4)}"
            if token.type == "heading_open" and token.tag == "h2":
                words = self._words(tokens[place + 1].content).lower()
                anchor = "-".join(re.findall(r"\w+", words))
                if anchor in self.headings:
                    anchor += f"-{len(self.headings) + 1}"
                token.attrs["id"] = anchor
                # It becomes a link in the contents, which can hold no other.
                self.headings[anchor] = re.sub(r"</?a\b[^>]*>", "", _rendered([tokens[place + 1]]))

    def _inline(self, token: Token, opening: Token) -> None:
        children, in_paragraph = token.children or [], opening.type == "paragraph_open"
        is_figure = in_paragraph and [child.type for child in children] == ["image"]
        formulas = (child.content for child in children if child.type == "math")
        self._count(_PIECES, len(children) + sum(len(self._words(tex)) for tex in formulas))
        for child in children:
            if child.type == "math":
                _replace(child, self._formula(child))
            elif child.type == "image":
                _replace(child, self._image(child, opening if is_figure else None))
            elif child.type == "link_open":
                self._address(str(child.attrs["href"]))
                child.attrs = {key: self._words(str(value)) for key, value in child.attrs.items()}
            elif in_paragraph and child.type == "text" and not child.level:
                ends = ("", "") if opening.hidden else ("</p>", "<p>")
                pieces = (
                    piece.join(ends) if piece in self.blocks else escape(self._filled(piece))
                    for piece in re.split(f"({MARKER.pattern})", child.content)
                )
                _replace(child, "".join(pieces))
            else:
                child.content = self._filled(child.content)

    def _filled(self, text: str) -> str:
        for marker in MARKER.findall(text):
            if marker in self.blocks:
                self.faults.add(
                    self.where(marker),
                    "a table, a figure or a section needs a line of its own. Do not indent it, or "
                    "put it in a heading, a caption, a cell or a style.",
                )
        return MARKER.sub(lambda marker: self.values.get(marker[0], marker[0]), text)

    def _words(self, text: str) -> str:
        return MARKER.sub(lambda marker: self.values.get(marker[0], ""), text)

    def _address(self, address: str) -> str | None:
        if marker := MARKER.search(unquote(address)):
            self.faults.add(self.where(marker[0]), "a value cannot be part of an address.")
        return None if marker else address

    def _formula(self, token: Token) -> str:
        from regpipe.report.render.mathematics.svg import typeset

        try:
            return typeset(with_values(token.content, self.values), token.markup == "$$")
        except InputError as error:
            shown = abridged(" ".join(self._words(token.content).split()), 80)
            self.faults.add(
                self.where(token.content),
                f"in the formula ${shown}$, {error} For a dollar sign, write \\$.",
            )
            return escape(f"{token.markup}{token.content}{token.markup}")

    def _image(self, token: Token, paragraph: Token | None) -> str:
        """Set an image. One that is a `paragraph` by itself is a figure, with a caption."""
        address, picture = self._address(str(token.attrs["src"])), None
        self._count(_IMAGES, 1)
        if address is not None:
            with self.faults.at(self.where(unquote(address))):
                picture = self.picture(address)
        alt = self._words("".join(child.content for child in token.children or ())).strip()
        if picture is None:
            return escape(alt)
        self._count(_PIXELS, picture.pixels)
        self._count(_BYTES, len(picture.uri))
        width = min(picture.width, _PAGE[0])
        if share := re.fullmatch(r"(100|[1-9][0-9]?)%", str(token.attrs.get("title"))):
            width = _PAGE[0] * int(share[1]) / 100
        width = min(width, _PAGE[1] * picture.width / picture.height)
        image = Markup(
            '<img class="own" src="{0}" alt="{1}" width="{2:.1f}" height="{3:.1f}" '
            'style="--share: {4:.1f}%; --width: {2:.1f}pt; --height: {3:.1f}pt">'
        ).format(
            picture.uri,
            alt or "Image",
            width,
            width * picture.height / picture.width,
            100 * width / _PAGE[0],
        )
        if paragraph is None or not token.children:
            return image
        caption = f'<rp-caption of="figure">{self.line(token.content)}</rp-caption>'
        figure = f'<figure>{image}<figcaption class="caption">{caption}</figcaption></figure>'
        return figure if paragraph.hidden else f"</p>{figure}<p>"


def _caption_tables(tokens: list[Token]) -> None:
    """Make a paragraph that starts with "Table:" the caption of the table above or below it."""
    start = 0
    for place, token in enumerate(list(tokens)):
        if token.type == "table_open":
            start = place
        if token.type != "table_close":
            continue
        above, below = tokens[max(start - 3, 0) : start], tokens[place + 1 : place + 4]
        caption = _take_caption(above) or _take_caption(below)
        tokens[start] = Token("html_block", "", 0)
        tokens[start].content = f'<div class="table own">{caption}<div class="scroll"><table>\n'
        tokens[place] = Token("html_block", "", 0, content="</table></div></div>\n")


def _take_caption(paragraph: Sequence[Token]) -> str:
    if [token.type for token in paragraph[:2]] != ["paragraph_open", "inline"]:
        return ""
    html = _rendered(paragraph[1:2])
    if not (start := _CAPTION.match(html)):
        return ""
    paragraph[1].children = []
    return f'<p class="caption"><rp-caption of="table">{html[start.end() :]}</rp-caption></p>'


def _replace(token: Token, html: str) -> None:
    token.type, token.content, token.children = "html_inline", str(html), None


def _rendered(tokens: Sequence[Token]) -> str:
    environment: dict[str, Any] = {}
    return str(_PARSER.renderer.render(tokens, _PARSER.options, environment))
