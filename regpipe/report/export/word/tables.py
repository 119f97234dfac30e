"""An HTML table as a Word table. The style `JournalTable` draws its three rules."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias
from xml.etree.ElementTree import Element

from docx.oxml.ns import qn

from regpipe.report.export.word.markup import TWIPS, Xml, element, paragraph
from regpipe.report.export.word.running_text import classes, contents, text_of

# Gives the blocks of a cell, from the cell, a paragraph style and the styles of its runs.
Fill: TypeAlias = Callable[[Element, str, tuple[str, ...]], list[Xml]]

MOST_COLUMNS = 63  # Word's limit.
UNBROKEN_ROWS = 30  # A table of no more rows stays on one page.
_ALIGNMENTS = {"number": "right", "mark": "center", "centred": "center"}


class _Cell(NamedTuple):
    node: Element | None  # None below a cell that spans rows.
    column: int
    span: int


def table(node: Element, room: float, fill: Fill) -> list[Xml]:
    """Return the w:tbl, or nothing if it has no cell. `room` is the text's width in points."""
    parts = [node, *(part for part in contents(node) if not isinstance(part, str))]
    rows = [(row, part.tag == "thead") for part in parts for row in part.findall("tr")]
    grid = list(_cells([row for row, _ in rows]))
    if not any(grid):
        return []
    widths = _widths(node, grid, room * TWIPS)
    made = element(
        "w:tbl",
        element(
            "w:tblPr",
            element("w:tblStyle", val="JournalTable"),
            element("w:tblW", w=sum(widths), type="dxa"),
            element("w:tblLayout", type="fixed"),
            element("w:tblLook", val="0600", firstRow=0, noHBand=1, noVBand=1),
        ),
        element("w:tblGrid", *(element("w:gridCol", w=width) for width in widths)),
    )
    style = "TableTextDense" if "dense" in classes(node) else "TableText"
    heads = sum(is_head for _, is_head in rows)
    for place, ((row, is_head), cells) in enumerate(zip(rows, grid, strict=True)):
        line = element("w:tr", _row_properties(row, is_head))
        bold = ("strong",) if is_head or "highlight" in classes(row) else ()
        below = classes(rows[place + 1][0]) if rows[place + 1 :] else []
        # The last rows stay with the note below them, and an estimate with its error.
        keep = len(rows) <= UNBROKEN_ROWS or place <= heads or place >= len(rows) - 2
        for cell in cells:
            is_group = is_head and cell.node is not None and cell.node.get("scope") == "colgroup"
            rules = {"top": "ruled" in classes(row), "bottom": is_group or place == heads - 1}
            blocks = [] if cell.node is None else fill(cell.node, style, bold)
            if not blocks or blocks[-1].tag != qn("w:p"):
                blocks.append(paragraph(style))
            for block in blocks:
                if block.tag == qn("w:p"):
                    _arrange(block.pPr, row, cell, keep or "continued" in below)
            line.append(element("w:tc", _cell_properties(cell, widths, rules, is_head), *blocks))
        if cells:
            made.append(line)
    return [made]


def _span(node: Element, name: str) -> int:
    return int(found[0]) if (found := re.match(r"[1-9]\d{0,3}", node.get(name, ""))) else 1


def _cells(rows: list[Element]) -> Iterator[list[_Cell]]:
    """Yield each row's cells with their columns, and a stand-in under any that spans rows."""
    covered: dict[tuple[int, int], int] = {}
    for place, row in enumerate(rows):
        cells, column, waiting = [], 0, [cell for cell in row if cell.tag in ("td", "th")]
        while (waiting or (place, column) in covered) and column < MOST_COLUMNS:
            if span := covered.get((place, column)):
                cells.append(_Cell(None, column, span))
            else:
                node = waiting.pop(0)
                span = min(_span(node, "colspan"), MOST_COLUMNS - column)
                covered |= {(place + n, column): span for n in range(1, _span(node, "rowspan"))}
                cells.append(_Cell(node, column, span))
            column += span
        yield cells


def _measure(node: Element, name: str) -> float:
    """Return the number that an element's style gives a property, or else 0."""
    found = re.search(rf"{name}: *(\d+\.?\d*)", node.get("style", ""))
    return float(found[1]) if found else 0


def _widths(node: Element, grid: list[list[_Cell]], room: float) -> list[int]:
    """Return the columns' widths in twips: as the page laid them out, or else by their text."""
    count = max(cell.column + cell.span for cells in grid for cell in cells)
    shares = [_measure(column, "width") for column in node.findall("colgroup/col")]
    total = room * min(_measure(node, "--share") or 100, 100) / 100
    if len(shares) != count or not all(shares):
        shares = [6.0] * count
        for cell in (cell for cells in grid for cell in cells if cell.span == 1):
            letters = 0 if cell.node is None else len(text_of(cell.node))
            shares[cell.column] = max(shares[cell.column], min(letters, 40) + 4)
        total = min(room, 5.5 * TWIPS * sum(shares))
    return [round(total * share / sum(shares)) for share in shares]


def _row_properties(row: Element, is_head: bool) -> Xml:
    ems = max((_measure(turned, "height") for turned in row.findall("th/div")), default=0)
    height = element("w:trHeight", val=round(ems * 9 * TWIPS), hRule="atLeast") if ems else None
    repeated = element("w:tblHeader") if is_head else None
    return element("w:trPr", element("w:cantSplit"), height, repeated)


def _cell_properties(cell: _Cell, widths: list[int], rules: dict[str, bool], is_head: bool) -> Xml:
    node = cell.node
    borders = [element(f"w:{side}", val="single", sz=4) for side, drawn in rules.items() if drawn]
    merged = "continue" if node is None else "restart" if _span(node, "rowspan") > 1 else None
    upright = node is not None and "upright" in classes(node)
    return element(
        "w:tcPr",
        element("w:tcW", w=sum(widths[cell.column : cell.column + cell.span]), type="dxa"),
        element("w:gridSpan", val=cell.span) if cell.span > 1 else None,
        element("w:vMerge", val=merged) if merged else None,
        element("w:tcBorders", *borders) if borders else None,
        element("w:textDirection", val="btLr") if upright else None,
        element("w:vAlign", val="center" if upright else "bottom") if is_head else None,
    )


def _arrange(properties: Xml, row: Element, cell: _Cell, keep: bool) -> None:
    """Align and indent one paragraph of a cell."""
    if keep:
        properties.keepNext_val = True
    if cell.node is None or properties.jc is not None:
        return
    if "level" in classes(row) and not cell.column:
        properties.get_or_add_ind().set(qn("w:left"), str(10 * TWIPS))
    stated = re.search(r"text-align: *(left|right|center)", cell.node.get("style", ""))
    by_class = next(filter(None, map(_ALIGNMENTS.get, classes(cell.node))), None)
    centred = "center" if cell.node.get("scope") == "colgroup" else None
    if side := stated[1] if stated else by_class or centred:
        properties.get_or_add_jc().set(qn("w:val"), side)
