"""Delimited text. pyarrow parses regular blocks; the ends and untidy blocks go row by row."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import pyarrow as pa
from pyarrow import csv

from regpipe.data.arrow import is_finite
from regpipe.data.formats.header import (
    SAMPLE_ROWS,
    Layout,
    Row,
    as_batch,
    cut_footer,
    find_layout,
    usual_width,
)
from regpipe.data.formats.lines import Block, TextFile, decode, open_text, split
from regpipe.data.parsing.numbers import decimal_of
from regpipe.data.scan import Batch, Jobs, Scan, quoted
from regpipe.errors import InputError
from regpipe.frozen import frozen
from regpipe.study.data_keys import Format

# In order of preference: a file of semicolons often has as many commas in every line.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "pipes", ",": "commas", " ": "spaces"}
# Each column has a cost in every block, so a wider or a longer file gets larger blocks.
_WIDE_COLUMNS, _LONG_BYTES = 64, 150_000_000
_ENCODINGS = {"cp1252": "Windows-1252"}
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n|$)")
_BARE = re.compile(r"-?\d*+\.?\d*+([eE][-+]?\d+)?|NA")
# HTML, XML, JSON, PDF, a key in PEM, or bytes that are not text.
_NO_TABLE = re.compile(
    r'\s*(<[!?a-zA-Z][^,;\t]*>|\{\s*"|\[\s*[\[{]|%PDF|-+ ?BEGIN )|(.*?\0){8}', re.DOTALL
)
_SETTING = re.compile(r"\s*(export )?[A-Za-z_][\w.-]* ?=|\[[^,;\t]*\]$")
_YAML = re.compile(r"\s*(- )?[A-Za-z_][\w./-]*:(\s|$)|\s*- |---$")


def open_delimited(path: Path, name: str, options: Format, na_is_gap: bool) -> Scan:
    file = open_text(path, name, options.encoding)
    head = _head(file, options.skip or 0)
    if _NO_TABLE.match(head[:200]) or _is_settings(head):
        # The message shows none of the content, which may be private.
        raise InputError(
            f"{name} is not a table of text. Export the data as CSV, Excel or Parquet."
            + (" If it is UTF-16, set `encoding: utf-16-le` under `data`." if "\0" in head else "")
        )

    first = 1 + (options.skip or 0)

    def sample(separator: str) -> list[Row]:
        rows: list[Row] = []
        with suppress(InputError):  # The sample may end inside quotes. Parsing reports real faults.
            rows.extend(split(head, first, separator, options.unwrap, name))
        return rows

    hint = re.match(r'"?sep=([\t!-~])"?[\r\n]', head)
    separator = options.separator or (hint and hint[1])
    separator = separator or _choose(name, {s: sample(s) for s in _SEPARATORS}, options)
    rows = sample(separator) or list(split(head, first, separator, options.unwrap, name))
    layout = find_layout(name, rows, options, prose=separator == " ")
    start = rows[layout.start].line if layout.start < len(rows) else rows[-1].line + 1
    if layout.names_guessed and separator == ",":
        _refuse_split_numbers(name, head, rows[layout.start :])
    cells = (cell for row in rows[layout.start :] for cell in row.cells)
    decimal = options.decimal or decimal_of(cells, separator)
    parser = _Parser(file, separator, layout, start, options, na_is_gap, rows[layout.start :])
    how = (
        f"Read as {_ENCODINGS.get(file.encoding, file.encoding.upper())} text, with fields "
        f"separated by {_SEPARATORS.get(separator, quoted(separator))}."
    )
    return Scan(
        name,
        tuple(layout.columns),
        parser.jobs,
        notes=(how, *layout.notes),
        decimal=decimal,
        warnings=layout.warnings,
        has_nulls=options.has_nulls,
        may_hold_totals=options.footer is None,
        names_guessed=layout.names_guessed,
        float_jobs=parser.jobs if decimal in (".", "unknown") else None,
    )


def _is_settings(head: str) -> bool:
    """Are all lines YAML, or the first and most others NAME=value, as in .env and .ini files?"""
    lines = [line for line in head.splitlines() if line.strip() and not line.startswith("#")]
    if lines and all(map(_YAML.match, lines)):  # Not just most: a table may have such a preamble.
        return True
    settings = [bool(_SETTING.match(line)) for line in lines]
    return any(settings[:1]) and 2 * sum(settings) > len(settings) and lines[0][:4] != "sep="


def _refuse_split_numbers(name: str, head: str, rows: list[Row]) -> None:
    """Refuse what look like row names but may be the first half of an unquoted 1,5 or 1,200."""
    firsts = [row.cells[0] for row in rows if any(row.cells)]
    counting = firsts == [str(number) for number in range(1, len(firsts) + 1)]
    if (
        not counting
        and not re.search(r'[\r\n]"', head)
        and all(c.lstrip("-$").isdigit() for c in firsts)
    ):
        raise InputError(
            f"{name}:{rows[0].line}: the header is one name short. Add the missing name or, if a "
            "number holds a comma, put quotes around it."
        )


def _head(file: TextFile, skip: int) -> str:
    """Return the first lines: enough to judge by, and fewer where they are very long."""
    blocks = file.blocks(1 / 8)  # They seldom need more, and a full block takes longer.
    lines = (line[0] for block in blocks for line in _LINE.finditer(block.content))
    kept: list[bytes] = []
    size = 0
    for line in islice(filter(None, lines), skip, skip + SAMPLE_ROWS):
        kept.append(line)
        size += len(line)
        if size > 200_000 and len(kept) > 20:
            break
    return b"".join(kept).decode(errors="replace")


def _choose(name: str, samples: dict[str, list[Row]], options: Format) -> str:
    """Return the separator that leaves the fewest lines outside the table."""
    widths = {separator: usual_width(rows) for separator, rows in samples.items()}
    left_out: dict[str, int] = {}
    for separator, rows in samples.items():
        width = widths[separator]
        if width < 2 or sum(len(row.cells) == width for row in rows) < min(2, len(rows)):
            continue
        layout = find_layout(name, rows, options.model_copy(update={"header": 1}), separator == " ")
        header = rows[layout.start - 1].cells
        if separator == " " and left_out and any(re.search(r"\w[,;|]|^[,;|]", c) for c in header):
            continue
        odd = [row for row in rows[layout.start :] if any(row.cells) and len(row.cells) != width]
        unread = len(samples["\t"]) - len(rows)
        headless = abs(len(header) - width) > 1 or len(header) < 2
        left_out[separator] = layout.above + len(odd) + max(unread, 0) + 2 * headless
    lines = [row.cells[0] for row in samples[","] if len(row.cells) == 1 and row.cells[0]]
    if widths[","] == 1 and len(lines) > 1 and not options.unwrap:
        wrapped = all(len(row.cells) < 2 for row in samples[";"] + samples["\t"])
        if wrapped and any(all(mark in line for line in lines) for mark in ",;\t"):
            raise InputError(
                f"{name}: each line is in quotes as a whole, so it reads as one column. Under "
                "`data`, set `unwrap: true` to split the lines, or `separator: comma` to keep them."
            )
    return min(left_out, key=left_out.__getitem__, default=",")


def _single_spaced(content: bytes) -> bytes:
    content = content.replace(b"\t", b" ")
    while b"  " in content:
        content = content.replace(b"  ", b" ")
    for end in (b"\n", b"\r"):
        content = content.replace(b" " + end, end).replace(end + b" ", end)
    return content.removeprefix(b" ")


@frozen
class _Parser:
    file: TextFile
    separator: str
    layout: Layout
    first: int  # The line on which the data starts.
    options: Format
    na_is_gap: bool
    sample: Sequence[Row]

    def jobs(self, names: Sequence[str], numbers: Collection[str] = ()) -> Jobs:
        floats = [name for name in numbers if self._has_fractions(name)]
        return (partial(self._parse, block, names, floats) for block in self._data_blocks())

    def _has_fractions(self, name: str) -> bool:
        """Tell whether a column starts with bare numbers, not all whole, and so is no code."""
        field = self.layout.columns[name]
        cells = {row.cells[field] for row in self.sample[:100] if field < len(row.cells)}
        return any("." in cell for cell in cells) and all(map(_BARE.fullmatch, cells))

    def _data_blocks(self) -> Iterator[Block]:
        is_large = self.layout.width > _WIDE_COLUMNS or self.file.path.stat().st_size > _LONG_BYTES
        for block in self.file.blocks(2 if is_large else 1):
            if (above := min(self.first - block.line, block.lines + 1)) > 0:
                *_, line = islice(_LINE.finditer(block.content), above)
                content = block.content[line.end() :]
                block = replace(block, content=content, line=self.first, lines=block.lines - above)
            if block.content:
                yield block

    def _parse(self, block: Block, names: Sequence[str], floats: Sequence[str]) -> Batch:
        if not block.last:
            batch = self._regular(block, names, floats) if floats else None
            if batch := batch or self._regular(block, names, ()):
                return batch
        text = decode(block, self.file.name)
        rows = list(split(text, block.line, self.separator, self.options.unwrap, self.file.name))
        notes: list[str] = []
        if block.last:
            self._check_end(rows, text)
            rows, notes = cut_footer(rows, self.layout, self.options)
        rows = [row for row in rows if self._is_data(row)]
        return as_batch(rows, self.layout, names, block.share, notes)

    def _regular(self, block: Block, names: Sequence[str], floats: Sequence[str]) -> Batch | None:
        """Parse a block in which every line is one full row. Return None for any other."""
        content, layout = block.content, self.layout
        if self.options.unwrap or max(layout.columns.values()) >= layout.width:
            return None
        if self.separator == " ":
            content = _single_spaced(content)
            if b'"' in content and content != block.content:  # Spaces in quotes must stay.
                return None
        elif b'"' in content and f'{self.separator} "'.encode() in content:
            return None
        # One column at least, or there would be nothing to count the rows by.
        fields = [str(layout.columns[name]) for name in names or list(layout.columns)[:1]]
        types = dict.fromkeys(fields, pa.string())
        types |= {str(layout.columns[name]): pa.float64() for name in floats}
        try:
            table = csv.read_csv(
                pa.py_buffer(content),
                csv.ReadOptions(
                    use_threads=False,
                    block_size=len(content) + 1,
                    column_names=[str(field) for field in range(layout.width)],
                ),
                csv.ParseOptions(delimiter=self.separator),
                csv.ConvertOptions(
                    column_types=types,
                    include_columns=fields,
                    null_values=["", "NA" if self.na_is_gap else "", *self.options.missing],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid:
            return None
        if table.num_rows != block.lines or any(c.num_chunks != 1 for c in table.columns):
            return None
        if all(column.null_count for column in table.columns) and self._has_blank_row(content):
            return None
        cells = {name: table[str(layout.columns[name])].chunk(0) for name in names}
        if not all(is_finite(cells[name]) for name in floats):
            return None  # Notes and messages quote NaN and Infinity as they are written.
        return Batch(block.lines, cells, range(block.line, block.line + block.lines), block.share)

    def _has_blank_row(self, content: bytes) -> bool:
        blank = rb'[\r\n][" %s]+[\r\n]' % re.escape(self.separator.encode())
        return bool(re.search(blank, b"\n" + content))

    def _check_end(self, rows: list[Row], text: str) -> None:
        line, cells, _ = rows[-1]
        follows_data = len(rows) < 2 or len(rows[-2].cells) == self.layout.width
        short = any(cells) and len(cells) <= max(self.layout.columns.values())
        cut = short and follows_data and text[-1] not in "\r\n`\x1a" and not self.options.footer
        if cut or text.endswith("\0\0"):
            raise InputError(
                f"{self.file.name}:{line}: the file stops in the middle of a row, so it was cut "
                "short or is still being written. Run again once it is whole. If that line is a "
                "note, set `footer: 1` under `data`."
            )

    def _is_data(self, row: Row) -> bool:
        """Return False for a blank line or a comment. Refuse a row of the wrong length."""
        cells, width = row.cells, self.layout.width
        if not any(cells) or (len(cells) != width and re.match(r"#(\W|$)", cells[0])):
            return False
        needed = max(self.layout.columns.values()) + 1
        if len(cells) < min(needed, width) and not self.options.fill:
            fix = "Correct the line or, if only its last values are missing, set `fill: true`"
        elif len(cells) > max(width, needed) and any(cells[needed:]):
            fix = "Put quotes around any value that holds the separator, or set `separator`"
        else:
            return True
        raise InputError(
            f"{self.file.name}:{row.line}: found {len(cells)} "
            f"{'field' if len(cells) == 1 else 'fields'} where the table has {needed}. "
            f"{fix} under `data`."
        )
