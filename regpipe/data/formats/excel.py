"""Excel and OpenDocument workbooks. Their cells are judged as a text file's would be."""

import zipfile
from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from pathlib import Path
from string import ascii_uppercase, digits

from python_calamine import (
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from regpipe.data.formats.header import SAMPLE_ROWS, Row, as_batch, cut_footer, find_layout
from regpipe.data.formats.lines import limit_growth
from regpipe.data.formats.sheet_extent import check_extent, column_number
from regpipe.data.parsing.times import duration_text
from regpipe.data.scan import Jobs, Scan, load_whole, quoted
from regpipe.errors import InputError, suggestion
from regpipe.study.data_keys import Format

MOST_MEGABYTES = 1000  # Unpacked.


def open_sheet(path: Path, name: str, options: Format) -> Scan:
    size = _unpacked_size(path, name)
    limit_growth(name, path.stat().st_size, size)
    with load_whole(name, "a workbook", size, MOST_MEGABYTES):
        check_extent(path, name)
        # calamine would trust a path's extension, and it looks at the content of an open file.
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheet, rows = _choose(book, path, name, options)
    name = f"{name} [{sheet}]"
    layout = find_layout(name, rows[:SAMPLE_ROWS], options)
    data, notes = cut_footer(rows[layout.start :], layout, options)

    def jobs(names: Sequence[str]) -> Jobs:
        yield partial(as_batch, data, layout, names, 1.0, notes)

    cells = f", cells {options.range}" if options.range else ""
    return Scan(
        name,
        tuple(layout.columns),
        jobs,
        notes=(f"Read from the sheet {quoted(sheet)}{cells}.", *layout.notes),
        warnings=layout.warnings,
        may_hold_totals=options.footer is None,
    )


def _unpacked_size(path: Path, name: str) -> int:
    try:
        with zipfile.ZipFile(path) as archive:
            if not any(entry.endswith((".xml", ".bin")) for entry in archive.namelist()):
                raise InputError(f"{name} is a zip archive. Unpack it, and name the file inside.")
            return sum(entry.file_size for entry in archive.infolist())
    except zipfile.BadZipFile:
        return path.stat().st_size


def _choose(
    book: CalamineWorkbook, path: Path, name: str, options: Format
) -> tuple[str, list[Row]]:
    def load(title: str) -> list[Row]:
        check_extent(path, name, title)
        return _rows(book, title, options)

    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    titles = [sheet.name for sheet in sheets]
    if options.sheet is not None:
        numbered = {str(number): title for number, title in enumerate(titles, 1)}
        title = (numbered | {title.strip(): title for title in titles}).get(options.sheet.strip())
        if title is None:
            hint = suggestion(options.sheet, titles)
            raise InputError(f"{name} has no sheet {quoted(options.sheet)}. {hint}")
        return title, load(title)
    # A cover page or a list of variables has few numbers, or none.
    fallback = None
    for title in (sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible):
        rows = load(title)
        wide = [row.cells for row in rows[:SAMPLE_ROWS] if sum(map(bool, row.cells)) > 1]
        numeric = sum(any(cell.lstrip("-")[:1].isdigit() for cell in cells) for cells in wide)
        if numeric >= 3 and 2 * numeric > len(wide):
            return title, rows
        if any(any(row.cells) for row in rows):
            fallback = fallback or (title, rows)
    if fallback is None:
        raise InputError(f"{name} is empty.")
    return fallback


def _rows(book: CalamineWorkbook, title: str, options: Format) -> list[Row]:
    try:
        sheet = book.get_sheet_by_name(title, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        sheet, merged = book.get_sheet_by_name(title, load_merged_cells=False), []
    grid = sheet.to_python(skip_empty_area=False)
    # A cell merged down a column, such as a group's name, belongs to each of those rows.
    for (first, column), (last, last_column) in merged:
        for cells in grid[first + 1 : last + 1] if column == last_column else ():
            cells[column : column + 1] = grid[first][column : column + 1]
    (left, top), (right, bottom) = map(_corner, (options.range or "A:ZZZ").split(":"))
    top = (top or 1) + (options.skip or 0)
    mark = options.decimal or "."
    blank = [cells.count("") == len(cells) for cells in grid]
    return [
        Row(line, [_text(cell, mark) for cell in cells[left - 1 : right]])
        for line, cells in enumerate(grid[top - 1 : bottom], top)
        if line == top or not (blank[line - 1] and blank[line - 2])  # One stands for a run.
    ]


def _corner(cell: str) -> tuple[int, int | None]:
    return column_number(cell.rstrip(digits)), int(cell.lstrip(ascii_uppercase) or 0) or None


def _text(cell: object, mark: str) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, timedelta):
        return duration_text(cell)
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", mark)
    return str(cell).strip()
