"""Refuse a sheet in which a few cells span a vast area, before calamine makes room for it all."""

import re
from pathlib import Path
from string import ascii_uppercase
from xml.etree.ElementTree import fromstring
from xml.parsers import expat
from zipfile import ZipFile, is_zipfile

from regpipe.errors import InputError

MOST_CELLS = 10_000_000  # A sheet may span more if it has as many bytes, and so is no empty space.
_CALAMINE_CELLS = 100_000_000  # It refuses more by itself, so larger parts need no look.
_FILLED = re.compile(rb"""r=["']([A-Z]{1,3})(\d{1,9})["'][^<>]*+(?<!/)>(?!</)""")


def column_number(letters: str) -> int:
    """Return 1 for A, and 27 for AA."""
    return sum(26**i * (ascii_uppercase.index(c) + 1) for i, c in enumerate(reversed(letters)))


def check_extent(path: Path, name: str, title: str | None = None) -> None:
    """Check the sheet with this title or, given none, whatever is loaded on opening the file."""
    if not is_zipfile(path):
        return
    with ZipFile(path) as archive:
        if title is None:
            _check_ods(archive, name)
        else:
            _check_xlsx(archive, f"{name} [{title}]", title)


def _check_xlsx(archive: ZipFile, name: str, title: str) -> None:
    if not {"xl/workbook.xml", "xl/_rels/workbook.xml.rels"} <= set(archive.namelist()):
        return
    sheets = fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    ids = [v for s in sheets if s.get("name") == title for k, v in s.items() if k.endswith("}id")]
    links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = tuple(link.attrib["Target"].lstrip("/") for link in links if link.get("Id") in ids)
    for part in archive.infolist():
        if part.filename.endswith(targets) and part.file_size < _CALAMINE_CELLS:
            columns, rows = set[bytes](), set[bytes]()
            for cell in _FILLED.finditer(archive.read(part)):
                columns.add(cell[1])
                rows.add(cell[2])
            width = max((column_number(letters.decode()) for letters in columns), default=0)
            _check(name, max(map(int, rows), default=0), width, part.file_size)


def _check_ods(archive: ZipFile, name: str) -> None:
    if "content.xml" not in archive.namelist():
        return
    size = archive.getinfo("content.xml").file_size
    row = column = height = width = earlier = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, height, width, earlier
        if tag == "table:table":
            earlier += height * width
            row = height = width = 0
        elif tag == "table:table-row":
            row, column = row + int(attributes.get("table:number-rows-repeated", 1)), 0
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            column += int(attributes.get("table:number-columns-repeated", 1))
            if any(key.startswith("office:") or key == "table:formula" for key in attributes):
                height, width = row, max(width, column)
                _check(name, height, width, size, earlier)

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    with archive.open("content.xml") as content:
        parser.ParseFile(content)


def _check(name: str, rows: int, columns: int, size: int, earlier: int = 0) -> None:
    if earlier + rows * columns > max(MOST_CELLS, size):
        raise InputError(
            f"{name} has cells as far as row {rows:,} and column {columns:,}, and the limit for a "
            f"mostly empty workbook is {MOST_CELLS:,} cells. Delete what lies far from the table "
            "(Ctrl+End goes there), or export the table as CSV."
        )
