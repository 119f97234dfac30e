"""A report made ready for templates: numbered, formatted and drawn.

No array or chart reaches a template, since their methods could write files from the sandbox.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from string import ascii_uppercase
from textwrap import shorten

from regpipe.charts.spec import Chart
from regpipe.report import content
from regpipe.report.content import Block, Report
from regpipe.report.render import table_layout
from regpipe.text import Text, printable


@dataclass(frozen=True, slots=True)
class Image:
    uri: str
    percent: float  # Of the text's width.
    width: float  # In points.
    height: float


@dataclass(frozen=True, slots=True)
class Figure:
    anchor: str
    label: str
    caption: Text
    alt: str
    images: Sequence[Image]  # On paper, one for each strip between which a page may break.


@dataclass(frozen=True, slots=True)
class Table:
    anchor: str
    label: str
    caption: Text
    grids: Sequence[table_layout.Grid]
    highlight: int | None
    footnote: Text
    sortable: bool


@dataclass(frozen=True, slots=True)
class Subsection:
    heading: Text
    blocks: Sequence[object]
    folded: bool


@dataclass(frozen=True, slots=True)
class Section:
    key: str
    number: str  # "2", "B", or "" for the answer.
    heading: str
    blocks: Sequence[object]
    appendix: bool


@dataclass(frozen=True, slots=True)
class View:
    """`targets` gives the anchor and the label of everything that `see` can point to."""

    title: str
    running_title: str
    subtitle: str
    author: str
    byline: Sequence[str]
    paper: str
    sections: Sequence[Section]
    targets: dict[str, tuple[str, str]]


def view(report: Report, draw: Callable[[Chart], Sequence[Image]], *, paged: bool) -> View:
    """Prepare a report for paper (`paged`) or for a screen."""
    table_names, figure_names = enumerate(report.tables(), 1), enumerate(report.figures(), 1)
    table_targets: dict[str, tuple[str, str]] = {}
    figure_targets: dict[str, tuple[str, str]] = {}

    def prepare(block: Block) -> object:
        match block:
            case content.Table():
                number, name = next(table_names)
                target = f"table-{name}", f"Table\N{NO-BREAK SPACE}{number}"
                table_targets.setdefault(block.key, target)
                grids = table_layout.grids(block, split=paged)
                sortable = block.sortable and not paged
                return Table(
                    *target, block.caption, grids, block.highlight, block.footnote, sortable
                )
            case content.Figure():
                number, name = next(figure_names)
                target = f"figure-{name}", f"Figure\N{NO-BREAK SPACE}{number}"
                figure_targets.setdefault(block.key, target)
                return Figure(*target, block.caption, printable(block.alt), draw(block.chart))
            case content.Subsection():
                blocks = [prepare(inner) for inner in block.blocks]
                return Subsection(block.heading, blocks, block.folded and not paged)
        return block

    numbers, letters = map(str, count(1)), iter(ascii_uppercase)
    sections = [
        Section(part.key, "", part.heading, [*map(prepare, part.blocks)], part.appendix)
        for part in report.sections
    ]
    if len(sections) > 1:
        sections = [
            part
            if part.key == "answer"
            else replace(part, number=next(letters if part.appendix else numbers))
            for part in sections
        ]
    section_targets = {part.key: (part.key, _label(part)) for part in sections}
    title = printable(report.title)
    return View(
        title,
        title if len(title) <= 80 else shorten(title, 80, placeholder="…"),
        report.subtitle,
        printable(report.author),
        [part for part in (report.author, report.course, report.date) if part],
        report.paper,
        sections,
        section_targets | figure_targets | table_targets,
    )


def _label(section: Section) -> str:
    kind = "Appendix" if section.appendix else "Section"
    return f"{kind}\N{NO-BREAK SPACE}{section.number}" if section.number else section.heading
