"""A page's blocks as Word's paragraphs and tables, each in a named style."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby, zip_longest
from xml.etree.ElementTree import Element

from docx.oxml.ns import qn
from docx.parts.document import DocumentPart

from regpipe.frozen import frozen
from regpipe.report.export.word import equations
from regpipe.report.export.word.markup import Xml, element, field, paragraph, run
from regpipe.report.export.word.pictures import Pictures
from regpipe.report.export.word.running_text import Content, RunningText, classes, contents
from regpipe.report.export.word.tables import table

_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_BLOCKS = {
    *_HEADINGS, "address", "article", "aside", "blockquote", "caption", "dd", "details", "div",
    "dl", "dt", "figcaption", "figure", "footer", "header", "hr", "li", "main", "nav", "ol", "p",
    "pre", "section", "summary", "table", "ul",
}  # fmt: skip
# The style in templates/word/styles.xml.j2 for a class or a tag. The first that matches counts.
_STYLES = {
    ".caption": "Caption", "figcaption": "Caption", "caption": "Caption", ".footnote": "TableNote",
    ".subtitle": "Subtitle", ".byline": "Author", ".lead": "Lead", ".small": "Note",
    ".warning": "Warning", ".callout": "Callout", ".verdict": "Verdict", "blockquote": "Quote",
    "figure": "Figure", ".equation": "Equation", "dd": "ListContinue",
}  # fmt: skip
_BULLETS, _NUMBERS = 1, 2  # The lists that templates/word/numbering.xml.j2 defines.
_DEEPEST_LIST = 8


@frozen
class _Setting:
    """What a block takes over from those around it."""

    style: str = "BodyText"
    runs: tuple[str, ...] = ()
    depth: int = 0  # Of lists.


class Body:
    """Converts one page. `room` is the width and the height, in points, that a picture may fill."""

    def __init__(self, page: Element, part: DocumentPart, room: tuple[float, float]) -> None:
        self._page, self._part, self._width = page, part, room[0]
        self._text = RunningText(page, part, Pictures(part, room))
        title = page.find(".//h1")
        headings = [node for node in page.iter() if node.tag in _HEADINGS and node is not title]
        tags = sorted({node.tag for node in headings})
        self._headings = {node: f"Heading{tags.index(node.tag) + 1}" for node in headings}
        if title is not None:
            self._headings[title] = "Title"

    def blocks(self) -> list[Xml]:
        made = self._inside(self._page.findall("body")[0], _Setting())
        spaced = []
        for block, following in zip_longest(made, made[1:]):
            spaced.append(block)
            if following is not None and following.tag == qn("w:tbl") and _is(block, "Caption"):
                block.pPr.keepNext_val = True
            # Word joins tables that touch, and leaves no space below one.
            if block.tag == qn("w:tbl") and not _is(following, "TableNote"):
                spaced.append(paragraph("TableEnd"))
        return spaced

    def _inside(self, node: Element, setting: _Setting) -> list[Xml]:
        made: list[Xml] = []
        for is_block, group in groupby(contents(node), _is_block):
            if is_block:
                for child in group:
                    assert not isinstance(child, str)
                    made += self._block(child, setting)
            else:
                made += self._paragraph(group, setting)
        return made

    def _paragraph(self, content: Iterable[Content], setting: _Setting) -> list[Xml]:
        runs = self._text.runs(content, setting.runs)
        is_picture = len(runs) == 1 and runs[0].find(qn("w:drawing")) is not None
        if is_picture and setting.style == "BodyText":
            return [paragraph("Picture", *runs)]
        return [paragraph(setting.style, *runs)] if runs else []

    def _block(self, node: Element, setting: _Setting) -> list[Xml]:
        made = self._converted(node, setting)
        first = next((found for block in made for found in block.iter(qn("w:p"))), None)
        if first is not None:
            first[1:1] = self._text.bookmark(node)
        return made

    def _converted(self, node: Element, setting: _Setting) -> list[Xml]:
        marks = {node.tag, *(f".{name}" for name in classes(node))}
        if ".math" in marks:
            return _displayed(equations.from_tex(node.get("data-tex", "")))
        if ".fitted" in marks:
            return _displayed(equations.from_styled(node))
        if [classes(child) for child in node] == [["name"], ["value"]]:
            name, value = (self._text.runs(contents(child)) for child in node)
            return [paragraph("Fact", *name, run(element("w:tab")), *value)]
        match node.tag:
            case "table":
                captions = [b for c in node.findall("caption") for b in self._block(c, setting)]
                return captions + table(node, self._width, self._cell)
            case "ul" | "ol":
                return self._list(node, setting)
            case "nav":
                return self._contents(node)
            case "pre":
                lines = "".join(node.itertext()).expandtabs(4).rstrip("\n").split("\n")
                return [paragraph("SourceCode", run(line)) for line in lines]
            case "hr":
                return [paragraph("Rule")]
        named = next((style for mark, style in _STYLES.items() if mark in marks), setting.style)
        bold = ("strong",) if marks & {"dt", ".label"} else ()
        style = self._headings.get(node, named)
        return self._inside(node, replace(setting, style=style, runs=setting.runs + bold))

    def _cell(self, node: Element, style: str, runs: tuple[str, ...]) -> list[Xml]:
        return self._inside(node, _Setting(style, runs))

    def _list(self, node: Element, setting: _Setting) -> list[Xml]:
        level, number, style = min(setting.depth, _DEEPEST_LIST), _BULLETS, "ListBullet"
        if node.tag == "ol":  # Each has a numbering of its own, so that it starts anew.
            numbering = self._part.numbering_part.element.add_num(_NUMBERS)
            numbering.add_lvlOverride(level).add_startOverride(_start(node.get("start")))
            number, style = numbering.numId, "ListNumber"
        made: list[Xml] = []
        for item in node.findall("li"):
            blocks = self._block(item, replace(setting, style="ListContinue", depth=level + 1))
            if not (blocks and _is(blocks[0], "ListContinue")):
                blocks.insert(0, paragraph(style))
            blocks[0].style = style
            place = element("w:ilvl", val=level), element("w:numId", val=number)
            blocks[0].pPr.append(element("w:numPr", *place))
            made += blocks
        return made

    def _contents(self, node: Element) -> list[Xml]:
        """Make a field that Word can update. It has no page numbers, which only Word can know."""
        heading = [self._text.runs(contents(label)) for label in node.findall("p")]
        entries = [paragraph("TOC1", *self._text.runs([link])) for link in node.iter("a")]
        if entries:
            *opening, end = field(r'TOC \o "1-1" \h \n')
            entries[0][1:1] = opening
            entries[-1].append(end)
        return [*(paragraph("TOCHeading", *runs) for runs in heading), *entries]


def _is_block(node: Content) -> bool:
    if isinstance(node, str):
        return False
    if "math" in classes(node):
        return "display" in classes(node)
    return node.tag in _BLOCKS or "fitted" in classes(node) or any(map(_is_block, node))


def _is(block: Xml | None, style: str) -> bool:
    return block is not None and block.tag == qn("w:p") and block.style == style


def _displayed(equation: Xml) -> list[Xml]:
    return [paragraph("Equation", element("m:oMathPara", equation))]


def _start(stated: str | None) -> int:
    return int(stated) if stated and stated.isdecimal() and len(stated) < 10 else 1
