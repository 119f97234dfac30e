"""Find the table among rows of text: its header, its columns and its first row of data."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise, takewhile
from typing import NamedTuple

from regpipe.data.arrow import texts
from regpipe.data.formats.footers import footer_start
from regpipe.data.parsing.cells import number
from regpipe.data.parsing.numbers import GAP_WORDS
from regpipe.data.scan import ROW_NAMES, Batch, name_columns, quoted
from regpipe.errors import InputError, listing
from regpipe.frozen import frozen
from regpipe.study.data_keys import Format

SAMPLE_ROWS = 300
MOST_COLUMNS = 100_000

_VALUE = re.compile(r"[-+−(<>~$€£¥ ]*[.,]?\d[-+\d.,/: '’\u00a0\u202feETZ]*([%)$€£]|[AP]M)?")
# A number, unlike the digits in m2, s^-1 and 1/s.
_FIGURE = re.compile(r"(?<![\w^/-])\d(?!/[^\W\d])|^[-+]\d")
_PHRASE = re.compile(r"[^\W\d]{3}.*\s[^\W\d]{2}", re.DOTALL)  # Such as "Rate from 1 to 5".
_UNIT = re.compile(
    r"[(\[].*[)\]]|.*[%$€£°µ²³/].*|[kmc]?[gml][23]?|[sh]|pp[mb]|mph|usd|eur|ft|feet|in|inches|lbs?"
    r"|sec|min|(second|minute|hour|day|week|month|year|met(er|re)|mile|dollar|unit)s|percent",
    re.IGNORECASE,
)


class Row(NamedTuple):
    line: int
    cells: list[str]  # Stripped.
    breaks: int = 0  # Line ends inside its quotes.


@frozen
class Layout:
    columns: dict[str, int]  # Each name's position in a row of data.
    width: int  # The number of fields in a usual row.
    above: int  # The number of rows above the header.
    start: int  # The position of the first row after the header and any units.
    names_guessed: bool
    notes: tuple[str, ...]
    warnings: dict[str, str]


def usual_width(rows: Iterable[Row]) -> int:
    """Return the row width that accounts for most cells, so that prose cannot outvote a table."""
    widths = Counter(len(row.cells) for row in rows if any(row.cells))
    return max(widths, key=lambda width: (widths[width] * width, widths[width]), default=0)


def find_layout(name: str, rows: Sequence[Row], options: Format, prose: bool = False) -> Layout:
    """Return the layout that the first rows show. With `prose`, a row may be a split sentence."""
    if (width := usual_width(rows)) > MOST_COLUMNS:
        raise InputError(
            f"{name} has {width:,} columns; the limit is {MOST_COLUMNS:,}. Export just those "
            "that the study needs."
        )
    sample = _Sample([row for row in rows if any(row.cells)], prose)
    if not sample.rows:
        raise InputError(f"{name} is empty.")
    top = 0 if options.skip is not None or options.range else sample.header(options.header or 0)
    if options.header == 0:
        top = top if options.skip is not None else sample.first_full()
        header, units, line = [""] * sample.width, [], sample.rows[top].line - 1
    else:
        line, header, _ = sample.rows[top]
        below = sample.rows[top + 1 :]
        if options.header:
            units = below[: options.header - 1]
        else:
            units = sample.more_header(below[:3])
            if sample.is_data(header) and not _could_be_names(header):
                raise InputError(
                    f"{name}:{line}: found data, with no row of {sample.width} column names above "
                    "it. Add a header or, under `data`, set `header: 0` to call the columns V1, "
                    "V2 and so on. If these numbers are the names, set `header: 1`."
                )
    header = header[1:] if prose and header[0] == "#" else header
    # R's write.table gives the row names no heading. Some exports end only data rows with a comma.
    names_guessed = len(header) == sample.width - 1 and sample.width - 1 in sample.used
    header = ["", *header] if names_guessed else header
    header += [""] * (sample.width - len(header))
    kept, beside = sample.columns(header, top)
    row_names = kept[:1] if options.header != 0 and not header[kept[0]] and len(kept) > 1 else []
    kept = kept[len(row_names) :]
    names, warnings = name_columns(re.sub("^'(.*)'$", r"\1", header[i]) for i in kept)
    columns = {ROW_NAMES: row_names[0]} if row_names else {}
    columns |= zip(names, kept, strict=True)

    notes = [f"The header is on line {line}."] if top and options.header != 0 else []
    notes += ["The first column has no name, and labels the rows."] if row_names else []
    notes += [f"Line {row.line} is not data: {_shown(row)}." for row in units]
    if beside:
        notes.append(f"The cells beside the table are left out: {listing(map(quoted, beside))}.")
    last = units[-1].line if units else line
    start = sum(row.line <= last for row in rows)
    return Layout(columns, sample.width, top, start, names_guessed, tuple(notes), warnings)


class _Sample:
    """The first rows that are not blank, and what their later half says about each column."""

    def __init__(self, rows: list[Row], prose: bool) -> None:
        self.rows, self.prose, self.width = rows, prose, usual_width(rows)
        fitting = [row.cells for row in rows if len(row.cells) == self.width]
        self.body = list(zip(*fitting[len(fitting) // 2 :], strict=True))
        filled = [[cell for cell in column if cell] for column in self.body]
        most = max(map(len, filled), default=0)
        self.used = {i for i, cells in enumerate(filled) if 2 * len(cells) >= most}
        self.last_used = max(self.used, default=0)
        present = {i: [cell for cell in filled[i][:40] if not _is_gap(cell)] for i in self.used}
        self.numeric = {
            i for i, cells in present.items() if 2 * sum(map(_is_value, cells)) > len(cells)
        }

    def _aligned(self, cells: list[str]) -> list[str]:
        """Return a row padded to the usual width, or [] if it cannot be the header."""
        if self.prose and cells[0] == "#":
            cells = cells[1:]
        if len(cells) == self.width - 1 and self.width - 1 in self.used:
            return ["", *cells] if self.width > 2 else []
        if any(cells[self.width :]) and self.prose:
            return []
        return cells + [""] * (self.width - len(cells)) if len(cells) > self.last_used else []

    def _names(self, cells: list[str]) -> int:
        aligned = self._aligned(cells)
        return len({aligned[i] for i in self.used} - {""}) if aligned else 0

    def _is_full(self, cells: list[str]) -> bool:
        return 2 * self._names(cells) > len(self.used)

    def _is_heading(self, cells: list[str]) -> bool:
        aligned = self._aligned(cells)
        if not self._is_full(cells):
            return False
        words = sum(not (_is_value(aligned[i]) or _is_gap(aligned[i])) for i in self.numeric)
        return 2 * words > len(self.numeric)

    def is_data(self, cells: list[str]) -> bool:
        values = sum(_is_value(cell) for i, cell in enumerate(cells) if i in self.numeric)
        return len(cells) == self.width and 2 * values > len(self.numeric)

    def more_header(self, rows: list[Row]) -> list[Row]:
        """Return those of the rows below the names that hold units, questions or metadata."""
        # Survey tools end the header with a row of JSON, whatever the answers look like.
        for index, row in enumerate(rows):
            if all(cell.startswith('{"') for cell in row.cells if cell):
                return rows[: index + 1]
        return list(takewhile(lambda row: self._is_units(row.cells), rows))

    def _is_units(self, cells: list[str]) -> bool:
        if re.fullmatch(r"[-=:+]+", "".join(cells)):  # A rule, or a dash for each unit.
            return True
        words = {cell for i, cell in enumerate(cells) if i in self.numeric and not _is_gap(cell)}
        # One word could be a slip in the first row of data, which must be reported and not skipped.
        figures = any(_FIGURE.search(word) and not _PHRASE.search(word) for word in words)
        if figures or not (len(words) > 1 or any(map(_UNIT.fullmatch, words))):
            return False
        pairs = enumerate(zip(cells, self.body, strict=False))
        return not any(c and column.count(c) > 1 for i, (c, column) in pairs if not _is_gap(c))

    def first_full(self) -> int:
        return next((i for i, row in enumerate(self.rows) if self._is_full(row.cells)), 0)

    def header(self, height: int) -> int:
        """Return the position of the row of names, among the rows of words just above the data.

        That is the first of the last `height` rows if the study gives one, or else the fullest.
        """
        headings: list[int] = []
        data = 0
        for index, (line, cells, _) in enumerate(self.rows):
            if headings and data and cells == self.rows[headings[-1]].cells:
                break  # Two files were joined, and the repeat is reported as a bad cell.
            if self._is_heading(cells):
                above = self.rows[headings[-1]] if headings else None
                apart = above and line - above.line - above.breaks > 1
                headings, data = [index] if apart else [*headings, index], 0
            elif self.is_data(cells) and (data := data + 1) >= (3 if headings else 6):
                break
        else:
            # In a very short table, words below the data are a footer.
            first = next((i for i, row in enumerate(self.rows) if self._is_heading(row.cells)), 0)
            headings = [first] if headings and not data else headings
        if not headings:
            return self.first_full()
        if headings[2:] and self.rows[headings[-1]].cells[0].startswith('{"'):
            height = height or 3  # A survey tool's names, questions and JSON.
        if 1 < height <= len(headings):
            return headings[-height]
        # A sentence, or a pair such as "Author,Ann", can fill a row too, so then prefer the last.
        if self.prose or len(self.used) == len(self.numeric) == 2:
            headings.reverse()

        def preference(index: int) -> tuple[bool, int]:
            cells = [cell for cell in self.rows[index].cells if cell]
            units = 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in cells) >= len(cells)
            names = 0 if self.prose else self._names(self.rows[index].cells)
            return not units or index == min(headings), names

        return max(headings, key=preference)

    def columns(self, header: list[str], top: int) -> tuple[list[int], list[str]]:
        """Return the table's columns, and the headings of other cells beyond a blank column."""
        real = [i for i, name in enumerate(header) if name or i in self.used]
        runs = groupby(enumerate(real), key=lambda pair: pair[1] - pair[0])
        blocks = [[i for _, i in run] for _, run in runs]
        rows = [row.cells for row in self.rows[top + 1 :]]

        def height(block: list[int]) -> int:
            return sum(any(cells[block[0] : block[-1] + 1]) for cells in rows)

        tallest = max(map(height, blocks))
        named = any(header)
        kept = [
            i
            for block in blocks
            if height(block) >= 0.9 * tallest and (any(header[i] for i in block) or not named)
            for i in block
        ] or real
        return kept, [header[i] for i in sorted(set(real) - set(kept)) if header[i]]


def _could_be_names(cells: list[str]) -> bool:
    """Return whether the numbers among these cells are whole and rising, as years are."""
    figures = [cell for cell in cells if number(cell) is not None]
    return all(map(str.isdecimal, figures)) and all(int(a) < int(b) for a, b in pairwise(figures))


def _is_value(cell: str) -> bool:
    return bool(_VALUE.fullmatch(cell))


def _is_gap(cell: str) -> bool:
    return not cell or cell.lower() in GAP_WORDS


def _shown(row: Row) -> str:
    return quoted(", ".join(cell for cell in row.cells if cell))


def table_cells(row: Row, layout: Layout) -> list[str]:
    return [row.cells[i] if i < len(row.cells) else "" for i in layout.columns.values()]


def cut_footer(rows: list[Row], layout: Layout, options: Format) -> tuple[list[Row], list[str]]:
    """Return a table's last rows without their footer, and notes on what was left out."""
    cells = [table_cells(row, layout) for row in rows]
    if options.footer is None:
        end = footer_start(cells, len(layout.columns))
    else:
        filled = [0, *(i + 1 for i in range(len(rows)) if any(cells[i]))]
        end = filled[max(0, len(filled) - 1 - options.footer)]
    dropped = [Row(row.line, cells[i]) for i, row in enumerate(rows) if i >= end and any(cells[i])]
    notes = [f"Line {row.line} is not data: {_shown(row)}." for row in dropped[:5]]
    if len(dropped) > 5:
        notes.append(f"Nor are the lines from there to line {dropped[-1].line}.")
    return rows[:end], notes


def as_batch(
    rows: list[Row], layout: Layout, names: Sequence[str], share: float, notes: Sequence[str] = ()
) -> Batch:
    kept = [(row.line, cells) for row in rows if any(cells := table_cells(row, layout))]
    order = {name: position for position, name in enumerate(layout.columns)}
    columns = {name: texts([cells[order[name]] for _, cells in kept]) for name in names}
    return Batch(len(kept), columns, [line for line, _ in kept], share, tuple(notes))
