"""One table of a report or for a paper, as numbers or as a file."""

from pathlib import Path
from typing import Any

import pandas as pd

from regpipe.api import AnyPath
from regpipe.errors import InputError, require_known
from regpipe.report import outline
from regpipe.report.export import table_files
from regpipe.report.paper.section import BUILDERS, with_options
from regpipe.report.render.pages import to_tables
from regpipe.report.render.table_layout import raw
from regpipe.report.writers import render_report
from regpipe.result import StudyResult
from regpipe.runs.execute import explained
from regpipe.study.pipeline import formats_of
from regpipe.text import plain

_SUFFIXES = (".docx", ".xlsx", ".tex", ".md", ".csv", ".html")


class PaperTable:
    """A table for a paper. It prints as Markdown, with its caption and its note."""

    def __init__(self, result: StudyResult, name: str, options: dict[str, Any]) -> None:
        require_known(name, BUILDERS, "table")
        self._table = with_options(name, result, **options)
        self._report = outline.page_of(result, {"tables": {name: self._table}})

    def to_frame(self) -> pd.DataFrame:
        """Return its numbers in full, one in each cell, under the headings of its CSV file."""
        columns = self._table.numbers or self._table.columns
        headings = [plain(table_files.full_heading(column)) for column in columns]
        rows = zip(*map(raw, columns), strict=True)
        return pd.DataFrame([[None if v == "" else v for v in r] for r in rows], columns=headings)

    def save(self, path: AnyPath) -> None:
        """Write it to a file that ends in .docx, .xlsx, .tex, .md, .csv or .html."""
        file = Path(path)
        if (suffix := file.suffix.lower()) not in _SUFFIXES:
            raise InputError(f"{file}: end the name in one of {', '.join(_SUFFIXES)}.")
        files, _ = render_report(self._report, formats_of(suffix[1:]))
        with explained(file):
            file.write_bytes(*files.values())

    def __repr__(self) -> str:
        return table_files.to_markdown(*to_tables(self._report).values())

    _repr_markdown_ = __repr__
