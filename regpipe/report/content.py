"""What a report says, as plain records: a `Report` of `Section`s of blocks.

Sections, tables and figures are numbered when the report is rendered. Their keys name anchors
and exported files, and `see(key)` points to them.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import Any, Literal, TypeAlias, TypeVar

from numpy.typing import NDArray

from regpipe.charts.spec import Chart
from regpipe.text import Text

Format: TypeAlias = Literal[
    "text", "code", "number", "each", "brief", "count", "percent", "p", "mark"
]
Keyed = TypeVar("Keyed", "Table", "Figure")


@dataclass(frozen=True, slots=True)
class Paragraph:
    """Running text. A `lead` paragraph is set larger, and a `small` one quieter."""

    text: Text
    style: Literal["normal", "lead", "small"] = "normal"


@dataclass(frozen=True, slots=True)
class Markdown:
    """The author's own words. Raw HTML stays text, and an image becomes its description."""

    source: str


@dataclass(frozen=True, slots=True)
class Bullets:
    items: Sequence[Text]


@dataclass(frozen=True, slots=True)
class Callout:
    """Paragraphs set apart. A note or a warning with no `heading` is headed by its kind."""

    kind: Literal["answer", "note", "warning"]
    paragraphs: Sequence[Text]
    heading: str = ""


@dataclass(frozen=True, slots=True)
class Verdict:
    """The outcome of one check, shown by a word, a sign and a colour. A run of them is a list."""

    level: Literal["fine", "look", "problem", "untested"]
    subject: Text
    reason: Text
    remedy: Text = ""


@dataclass(frozen=True, slots=True)
class Facts:
    """Pairs of name and value: one a line or, as a `strip`, up to six headline figures."""

    items: Sequence[tuple[Text, Text]]
    strip: bool = False


@dataclass(frozen=True, slots=True)
class Equation:
    """`left` = `terms`. Each term carries its sign, as "− 0.10 × wind"; lines break between."""

    left: Text
    terms: Sequence[Text]


@dataclass(frozen=True, slots=True)
class Preformatted:
    """Text in a fixed-width face, with its line breaks. Long lines wrap."""

    text: str


@dataclass(frozen=True, slots=True, eq=False)
class Column:
    """Raw values, which exports keep in full, and how to show them. None and NaN show as a dash.

    text     `Text`                 each     numbers, each to `digits` significant figures
    code     fixed-width text       count    whole numbers
    mark     a dot for True         percent  shares: 0.29 shows as 29%
    p        p-values               number   numbers with shared decimals, chosen from `digits`
    brief    values of the data: as `each`, but 7 and not 7.00

    `decimals` fixes the decimals of a number or a percent. Text among numbers ("aliased", or ""
    for a blank) is shown as it is. Neighbours with the same `group` share a heading above theirs.
    """

    heading: Text
    values: Sequence[Any] | NDArray[Any]
    format: Format = "number"
    digits: int = 3
    decimals: int | None = None
    group: str = ""


@dataclass(frozen=True, slots=True, eq=False)
class Table:
    """Columns of equal length; `highlight` is a row's index.

    On paper, a table that is too wide continues below, repeating its columns up to the first
    one of text. Long headings over marks are turned upright.
    """

    key: str
    caption: Text
    columns: Sequence[Column]
    highlight: int | None = None
    footnote: Text = ""
    sortable: bool = False

    def __post_init__(self) -> None:
        if len({len(column.values) for column in self.columns}) != 1:
            raise ValueError(f"table '{self.key}' needs columns of one length")


@dataclass(frozen=True, slots=True, eq=False)
class Figure:
    """A chart with its caption. `alt` says what it shows, to someone who cannot see it."""

    key: str
    caption: Text
    alt: str
    chart: Chart


@dataclass(frozen=True, slots=True)
class Subsection:
    """A headed run of blocks. A `folded` one starts closed on screen, and is open on paper."""

    heading: Text
    blocks: Sequence["Block"]
    folded: bool = False


Block: TypeAlias = (
    Paragraph
    | Markdown
    | Bullets
    | Callout
    | Verdict
    | Facts
    | Equation
    | Preformatted
    | Table
    | Figure
    | Subsection
)


@dataclass(frozen=True, slots=True)
class Section:
    """A numbered section or, lettered and folded on screen, an appendix.

    `key` is also the template block that users override. The section keyed "answer" has no
    number and, when it is first, stands between the title and the contents.
    """

    key: str
    heading: str
    blocks: Sequence[Block]
    appendix: bool = False


@dataclass(frozen=True, slots=True)
class Report:
    """A title block and sections, in order. Contents appear from three sections on."""

    title: str
    sections: Sequence[Section]
    subtitle: str = ""
    author: str = ""
    course: str = ""
    date: str = ""
    paper: Literal["a4", "letter"] = "a4"

    def tables(self) -> dict[str, Table]:
        """List the tables in order, under distinct names that are safe as file names."""
        return _named([block for block in self.walk() if isinstance(block, Table)])

    def figures(self) -> dict[str, Figure]:
        """List the figures in order, under distinct names that are safe as file names."""
        return _named([block for block in self.walk() if isinstance(block, Figure)])

    def walk(self) -> Iterator[Block]:
        """Visit every block in reading order, those inside subsections included."""
        for section in self.sections:
            yield from _walk(section.blocks)


def _walk(blocks: Sequence[Block]) -> Iterator[Block]:
    for block in blocks:
        yield block
        if isinstance(block, Subsection):
            yield from _walk(block.blocks)


def _named(blocks: Sequence[Keyed]) -> dict[str, Keyed]:
    """Keys may hold a user's words, and some file systems ignore case."""
    named: dict[str, Keyed] = {}
    for block in blocks:
        stem = re.sub(r"\W+", "-", block.key.lower())[:60].strip("-") or "untitled"
        names = chain([stem], (f"{stem}-{repeat}" for repeat in count(2)))
        named[next(name for name in names if name not in named)] = block
    return named
