"""What the templates are given: a `Report` of sections, each a mapping of data.

Tables and figures may stand anywhere in that data. A template gets only a name for each, and
places it with its caption. `render/placing.py` then numbers, lays out and draws them.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from itertools import chain, count
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from regpipe.charts.spec import Chart
from regpipe.frozen import frozen
from regpipe.text import Link, Reference, Span, Text

Format: TypeAlias = Literal[
    "text", "code", "number", "each", "brief", "count", "percent", "p", "mark", "centred"
]
RowStyle: TypeAlias = Literal["level", "continued", "ruled"]
Data: TypeAlias = dict[str, Any]
Keyed = TypeVar("Keyed", "Table", "Figure")


@frozen(eq=False)
class Column:
    """Raw values, which exports keep in full, and how to show them. None and NaN show as a dash.

    text     `Text`                 each     numbers, each to `digits` significant figures
    code     fixed-width text       count    whole numbers
    mark     a dot for True         percent  shares: 0.29 shows as 29%
    p        p-values               number   numbers with shared decimals, chosen from `digits`
    brief    values of the data: as `each`, but 7 and not 7.00
    centred  `Text` that holds numbers, such as "1.2 (0.3)"

    `decimals` fixes the decimals of a number or a percent. Text among numbers ("aliased", or ""
    for a blank) is shown as it is. Neighbours with the same `group` share a heading above theirs.
    """

    heading: Text
    values: Sequence[Any] | NDArray[Any]
    format: Format = "number"
    digits: int = 3
    decimals: int | None = None
    group: str = ""
    higher_is_better: bool = False  # A first click on its heading then sorts downwards.
    minor: bool = False  # A narrow screen hides it until the reader asks for all columns.
    attached: bool = False  # Where a wide table continues, it stays with the column before.


def interval_columns(ends: Sequence[Sequence[float]], group: str, digits: int = 3) -> list[Column]:
    """Return the columns Low and High under one heading. `ends` has a pair for each row."""
    return [
        Column(heading, [pair[side] for pair in ends], "each", digits, group=group)
        for side, heading in enumerate(("Low", "High"))
    ]


@frozen(eq=False)
class Table:
    """Columns of equal length. `about` is the data for its caption and footnote.

    `see(key)` points to it, and `highlight` is a row's index. On paper, a table that is too wide
    continues below, repeating its columns up to the first one of text. Long headings over marks
    are turned upright.

    `rows` styles some rows, by index: a `level` is indented, a `continued` row stays with the one
    above it, and a `ruled` one has a line above it. Where cells hold several numbers, `numbers` is
    the same table with one in each cell, for CSV files and workbooks.
    """

    key: str
    columns: Sequence[Column]
    about: Data = field(default_factory=dict)
    highlight: int | None = None
    sortable: bool = False
    targets: Sequence[str] = ()  # For each row, the id of what a click on it opens.
    rows: Mapping[int, RowStyle] = field(default_factory=dict)
    numbers: Sequence[Column] = ()
    caption: Text = ""  # For exports, these two are read back from the page.
    footnote: Text = ""

    def __post_init__(self) -> None:
        if len({len(column.values) for column in self.columns}) != 1:
            raise ValueError(f"table '{self.key}' needs columns of one length")


@frozen(eq=False)
class Figure:
    """A chart. `see(key)` points to it, and `about` is the data for its caption and alt text."""

    key: str
    chart: Chart
    about: Data = field(default_factory=dict)


class Report:
    """The data of one page, for the template `layout`. `sections` are by key, in order.

    The attribute `sections` holds only plain data, since an array's or a chart's methods could
    write files from a user's template. `tables` and `figures` hold what was taken out, under
    distinct names that are safe as file names. NaN becomes None, as in results.json.
    """

    def __init__(
        self,
        title: str,
        sections: Mapping[str, Data],
        *,
        author: str = "",
        course: str = "",
        date: str = "",
        paper: str = "a4",
        logo: Mapping[str, str | float] | None = None,
        level: str = "",
        imputations: int = 0,
        layout: str = "regpipe/report.html.j2",
    ) -> None:
        self.layout = layout
        self.front: Data = {
            "title": title,
            "author": author,
            "course": course,
            "date": date,
            "paper": paper,
            "logo": logo,
            "level": level,
            "imputations": imputations,
            "pdf": "",  # The file beside the page, once it is made.
        }
        self.tables: dict[str, Table] = {}
        self.figures: dict[str, Figure] = {}
        self.sections: dict[str, Data] = self._plain(sections)

    def add(self, item: Table | Figure, name: str) -> str:
        """Hold a table or a figure, and return its id, which is made from `name`."""
        if isinstance(item, Table):
            return _add(self.tables, item, name)
        return _add(self.figures, item, name)

    def _plain(self, value: object) -> Any:
        match value:
            case np.generic():
                return self._plain(value.item())
            case float() if math.isnan(value):
                return None
            case None | str() | int() | float() | Reference():
                return value
            case Mapping():
                return {self._plain(key): self._plain(item) for key, item in value.items()}
            case list() | tuple():
                return type(value)(map(self._plain, value))
            case Span() | Link():
                return replace(value, content=self._plain(value.content))
            case Table() | Figure():
                name = self.add(value, value.key)
                return self._plain({"id": name, "key": value.key} | value.about)
        raise TypeError(f"a template cannot be given a {type(value).__name__}")


def _add(named: dict[str, Keyed], item: Keyed, wanted: str) -> str:
    """Store it under a new name. Keys may hold a user's words, and some systems ignore case."""
    stem = re.sub(r"\W+", "-", wanted.lower())[:60].strip("-") or "untitled"
    names = chain([stem], (f"{stem}-{repeat}" for repeat in count(2)))
    name = next(name for name in names if name not in named)
    named[name] = item
    return name
