"""Replace the placeholders that a template wrote with numbered tables, figures and references.

    <rp-table id="ID">The caption. <rp-footnote>The footnote.</rp-footnote></rp-table>
    <rp-figure id="ID">The caption. <rp-alt>The alt text.</rp-alt></rp-figure>
    <rp-see key="KEY">

Users' text is escaped before this, so only a template can write them.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from html import unescape
from typing import Any

from markupsafe import Markup

from regpipe.report.content import Figure, Report, Table
from regpipe.report.render import table_layout
from regpipe.report.render.advice import without_advice
from regpipe.report.render.environment import standard
from regpipe.report.render.prose import from_html
from regpipe.text import plain

# The possessive repeats keep the time linear, whatever a template leaves unclosed.
_PLACED = re.compile(
    r'<rp-(table|figure) id="([^"<>]*)">((?:[^<]++|<(?!/?rp-(?:table|figure)))*+)</rp-\1>'
)
_NOTE = re.compile(r"</?rp-(?:footnote|alt)>")
_REFERENCE = re.compile(r'<rp-see key="([^"<>]*)">')


@dataclass(frozen=True, slots=True)
class Image:
    uri: str
    percent: float  # Of the text's width.
    width: float  # In points.
    height: float
    tiles: Sequence[Sequence[Sequence[float]]] = ()  # The scene's: x, y, width and height.


def place(
    draft: str,
    report: Report,
    sections: Mapping[str, str],
    draw: Callable[[Figure], Sequence[Image]],
    *,
    paged: bool,
) -> str:
    """Finish a page. `sections` gives each numbered section's label, by its key.

    A table or a figure appears only where it is first placed, which bounds the page's size.
    """
    macros: Any = standard().get_template("regpipe/placed.html.j2").module
    tables, figures = dict(report.tables), dict(report.figures)
    table_targets: dict[str, tuple[str, str]] = {}
    figure_targets: dict[str, tuple[str, str]] = {}

    def placed(match: re.Match[str]) -> str:
        kind, name, (caption, note) = match[1], match[2], _wording(match[3])
        if kind == "table" and (table := tables.pop(name, None)):
            target = f"table-{name}", _label("Table", len(report.tables) - len(tables))
            table_targets.setdefault(table.key, target)
            grids, sortable = table_layout.grids(table, split=paged), table.sortable and not paged
            leads = () if paged else table.targets
            return str(
                macros.table(*target, caption, note, grids, table.highlight, sortable, leads)
            )
        if kind == "figure" and (figure := figures.pop(name, None)):
            target = f"figure-{name}", _label("Figure", len(report.figures) - len(figures))
            figure_targets.setdefault(figure.key, target)
            return str(macros.figure(*target, caption, plain(from_html(note)), draw(figure)))
        return ""

    page = _PLACED.sub(placed, draft)
    targets = {key: (key, label) for key, label in sections.items()} | figure_targets
    targets |= table_targets

    def reference(match: re.Match[str]) -> str:
        target = targets.get(unescape(match[1]))
        return str(macros.reference(*target)) if target else ""

    return _REFERENCE.sub(reference, page)


def captioned(draft: str, tables: Mapping[str, Table]) -> dict[str, Table]:
    """Return the tables, with the captions and footnotes that the draft gives them."""
    found = dict(tables)
    for kind, name, body in reversed(_PLACED.findall(draft)):
        if kind == "table" and name in found:
            parts = _wording(without_advice(body))
            caption, footnote = (from_html(part) if part else "" for part in parts)
            found[name] = replace(found[name], caption=caption, footnote=footnote)
    return found


def _wording(body: str) -> tuple[Markup, Markup]:
    """Split a placeholder's content into the caption, and the footnote or alt text."""
    caption, note, *_ = [*_NOTE.split(body), ""]
    return Markup(caption.strip()), Markup(note.strip())


def _label(kind: str, number: int) -> str:
    return f"{kind}\N{NO-BREAK SPACE}{number}"
