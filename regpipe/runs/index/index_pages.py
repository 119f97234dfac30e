"""The index and summary pages, drawn."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from regpipe.charts.spec import Axis, Chart, Intervals, Panel
from regpipe.formula import INTERCEPT
from regpipe.report.content import Column, Data, Figure, Report, Table
from regpipe.report.render.pages import to_html
from regpipe.runs.index.row import IndexRow
from regpipe.text import Link, Text, code

MOST_DRAWN = 60  # Data files.
MOST_TERMS = 8


def across_studies(lines: Sequence[IndexRow]) -> str:
    names = [_link(line, line.title or line.name) for line in lines]
    studies = {"total": len(lines), "table": _table("Study", names, lines)}
    sections = _attention(lines) | {"studies": studies}
    return to_html(Report("", sections, date=_date(lines), layout="regpipe/index/studies.html.j2"))


def across_data(study: str, lines: Sequence[IndexRow]) -> str:
    names = [_link(line, line.name) for line in lines]
    files = {"total": len(lines), "table": _table("Data", names, lines)}
    sections = _attention(lines) | {"files": files}
    if votes := Counter(line.formula for line in lines if line.formula):
        formula, count = votes.most_common(1)[0]
        sections["across"] = {"formula": formula, "votes": count} | _coefficients(formula, lines)
    title = next((line.title for line in lines if line.title), study)
    return to_html(Report(title, sections, date=_date(lines), layout="regpipe/index/files.html.j2"))


def _date(lines: Sequence[IndexRow]) -> str:
    latest = max((line.time for line in lines), default="")
    return latest and f"Latest results: {latest} UTC"


def _link(line: IndexRow, text: str) -> Text:
    return Link(text, line.link) if line.link else text


def _attention(lines: Sequence[IndexRow]) -> dict[str, Data]:
    found = [
        {
            "level": "problem" if line.problems else "look",
            "name": _link(line, line.name),
            "reasons": line.problems or (*line.flags, *line.doubts),
        }
        for line in lines
        if line.problems or line.flags or line.doubts
    ]
    return {"attention": {"lines": found}} if found else {}


def _table(heading: str, names: Sequence[Text], lines: Sequence[IndexRow]) -> Table:
    columns = [
        Column(heading, names, "text"),
        Column("Status", [line.status for line in lines], "text"),
        Column("Rows", [line.rows for line in lines], "count"),
        Column("Chosen model", [line.model or "" for line in lines], "text"),
        Column("Adjusted R²", [line.adj_r2 for line in lines], decimals=3, higher_is_better=True),
        Column("Run on", [line.time.partition(" ")[0] for line in lines], "centred"),
    ]
    if any(line.pdf for line in lines):
        links = [Link("PDF", line.pdf) if line.pdf else "" for line in lines]
        columns.append(Column("To print", links, "text"))
    return Table("runs", columns, sortable=True)


def _coefficients(formula: str, lines: Sequence[IndexRow]) -> Data:
    """Show one model in every file, whether or not it won there."""
    fits = {line.name: found for line in lines if (found := dict(line.estimates).get(formula))}
    terms = list(dict.fromkeys(term for fit in fits.values() for term in fit))
    shown = sorted(terms, key=lambda term: term == INTERCEPT)[:MOST_TERMS]
    values = {
        term: np.array([fit.get(term, [None] * 3) for fit in fits.values()], dtype=float).T
        for term in terms
        if term in shown
    }
    columns = [Column("Data", list(fits), "text")]
    columns += [Column(code(term), v[0]) for term, v in values.items()]
    about = {"shown": len(shown), "terms": len(terms)}
    table, figure = Table("coefficients", columns, about, sortable=True), None
    if values and 1 < len(fits) <= MOST_DRAWN:
        files = Axis(categories=list(fits))
        panels = [Panel([Intervals(*v)], Axis(), files, term) for term, v in values.items()]
        figure = Figure("coefficients", Chart(panels, columns=2))
    return {"table": table if values else None, "figure": figure}
