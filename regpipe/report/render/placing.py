"""Replace the placeholders that a template wrote with numbered tables, figures and references.

    <rp-table id="ID">The caption. <rp-footnote>The footnote.</rp-footnote></rp-table>
    <rp-figure id="ID">The caption. <rp-alt>The alt text.</rp-alt></rp-figure>
    <rp-caption of="table">The caption of the author's own table or figure.</rp-caption>
    <rp-see key="KEY">      " (Table 2)", or nothing if that is not shown
    <span class="pointer">  a sentence that is left out if nothing that it refers to is shown
    <rp-ref key="KEY">      "Table 2"
    <rp-label key="KEY">    In a caption: one more key for what it captions

Users' text is escaped before this, so only a template can write them.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from html import unescape
from typing import Any

from markupsafe import Markup, escape

from regpipe.frozen import frozen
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
_OWN = re.compile(r'<rp-caption of="(table|figure)">((?:[^<]++|<(?!/?rp-caption))*+)</rp-caption>')
_NUMBERED = re.compile(f"{_PLACED.pattern}|{_OWN.pattern}")
_REFERENCE = re.compile(r'<rp-(see|ref) key="([^"<>]*)">')
_POINTER = re.compile(r'<span class="pointer">((?:[^<]++|<(?!/?span))*+)</span>')
_EMPTY = re.compile(r"<p>\s*+</p>")
_LABEL = re.compile(r'\s?<rp-label key="([^"<>]*)">')


@frozen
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
    counts = Counter[str]()

    def numbered(kind: str, name: str | None, body: str) -> tuple[str, str]:
        """Return the anchor and the label of the next table or figure."""
        counts[kind] += 1
        target = f"{kind}-{name or f'-{counts[kind]}'}", _label(kind.title(), counts[kind])
        table_targets.update((unescape(key), target) for key in _LABEL.findall(body))
        return target

    def placed(match: re.Match[str]) -> str:
        if match[4]:
            anchor, label = numbered(match[4], None, match[5])
            return f'<strong id="{anchor}">{label}.</strong> {_LABEL.sub("", match[5])}'
        kind, name, (caption, note) = match[1], match[2], _wording(_LABEL.sub("", match[3]))
        if kind == "table" and (table := tables.pop(name, None)):
            target = numbered(kind, name, match[3])
            table_targets.setdefault(table.key, target)
            grids, sortable = table_layout.grids(table, split=paged), table.sortable and not paged
            leads = () if paged else table.targets
            return str(
                macros.table(*target, caption, note, grids, table.highlight, sortable, leads)
            )
        if kind == "figure" and (figure := figures.pop(name, None)):
            target = numbered(kind, name, match[3])
            figure_targets.setdefault(figure.key, target)
            return str(macros.figure(*target, caption, plain(from_html(note)), draw(figure)))
        return ""

    page = _NUMBERED.sub(placed, draft)
    targets = {key: (key, label) for key, label in sections.items()} | figure_targets
    targets |= table_targets

    def reference(match: re.Match[str]) -> str:
        target = targets.get(unescape(match[2]))
        if target and match[1] == "ref":
            return str(Markup('<a href="#{}">{}</a>').format(*target))
        return str(macros.reference(*target)) if target else ""

    def pointer(match: re.Match[str]) -> str:
        keys = {unescape(key) for _, key in _REFERENCE.findall(match[1])}
        return "" if keys and keys.isdisjoint(targets) else match[1]

    return _REFERENCE.sub(reference, _EMPTY.sub("", _POINTER.sub(pointer, page)))


def captioned(draft: str, tables: Mapping[str, Table]) -> dict[str, Table]:
    """Return the tables, with the captions and footnotes that the draft gives them."""
    found = dict(tables)
    for kind, name, body in reversed(_PLACED.findall(draft)):
        if kind == "table" and name in found:
            parts = _wording(without_advice(body))
            caption, footnote = (from_html(part) if part else "" for part in parts)
            found[name] = replace(found[name], caption=caption, footnote=footnote)
    return found


def placeholders(html: str) -> dict[tuple[str, str], str]:
    """Return the placeholder of each table and figure, by its kind and id."""
    return {(found[1], found[2]): found[0] for found in _PLACED.finditer(html)}


def without_captions(html: str) -> str:
    return _OWN.sub("", html)


def moved(
    html: str,
    ids: Mapping[tuple[str, str], str],
    prefix: str,
    caption: str | None = None,
    note: str | None = None,
    label: str = "",
) -> str:
    """Fit a piece of one page into another, where its keys have a `prefix`.

    Tables and figures get their new `ids`, or else are left out. A `caption` or a `note` replaces
    their own, and `label` is added to the caption.
    """

    def renamed(match: re.Match[str]) -> str:
        kind, (own_caption, own_note) = match[1], _wording(match[3])
        if (kind, match[2]) not in ids:
            return ""
        tag = "rp-footnote" if kind == "table" else "rp-alt"
        return (
            f'<rp-{kind} id="{ids[kind, match[2]]}">{own_caption if caption is None else caption}'
            f"{label}<{tag}>{own_note if note is None else note}</{tag}></rp-{kind}>"
        )

    return _PLACED.sub(renamed, html.replace('<rp-see key="', f'<rp-see key="{escape(prefix)}'))


def _wording(body: str) -> tuple[Markup, Markup]:
    """Split a placeholder's content into the caption, and the footnote or alt text."""
    caption, note, *_ = [*_NOTE.split(body), ""]
    return Markup(caption.strip()), Markup(note.strip())


def _label(kind: str, number: int) -> str:
    return f"{kind}\N{NO-BREAK SPACE}{number}"
