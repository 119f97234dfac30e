"""The index and summary pages, drawn."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from regpipe.charts.spec import Axis, Chart, Intervals, Panel
from regpipe.formatting import counted
from regpipe.formula.design import INTERCEPT
from regpipe.report.content import (
    Block,
    Column,
    Figure,
    Paragraph,
    Report,
    Section,
    Table,
    Verdict,
)
from regpipe.report.render.pages import to_html
from regpipe.runs.index.row import IndexRow
from regpipe.text import Link, Text, code

MOST_DRAWN = 60  # Data files.
MOST_TERMS = 8


def across_studies(lines: Sequence[IndexRow]) -> str:
    names = [_link(line, line.title or line.name) for line in lines]
    table = _table("Each study, as of the pipeline's last run", "Study", names, lines)
    sections = [*_attention(lines), Section("studies", "Studies", [table])]
    return to_html(Report("Reports", sections, counted(len(lines), "study", "studies")))


def across_data(study: str, lines: Sequence[IndexRow]) -> str:
    names = [_link(line, line.name) for line in lines]
    table = _table("Each data file, as of the pipeline's last run", "Data", names, lines)
    sections = [*_attention(lines), Section("files", "Data files", [table])]
    if votes := Counter(line.formula for line in lines if line.formula):
        formula, count = votes.most_common(1)[0]
        lead = (
            "The commonest choice is ",
            code(formula),
            f", for {count:,} of {len(lines):,} files.",
        )
        blocks = [Paragraph(lead), *_coefficients(formula, lines)]
        sections.append(Section("across", "Across the files", blocks))
    title = next((line.title for line in lines if line.title), study)
    return to_html(Report(title, sections, f"One study on {counted(len(lines), 'data file')}"))


def _link(line: IndexRow, text: str) -> Text:
    return Link(text, line.link) if line.link else text


def _attention(lines: Sequence[IndexRow]) -> Iterator[Section]:
    blocks = [
        Verdict(
            "problem" if line.problems else "look",
            _link(line, line.name),
            " ".join(line.problems or line.flags),
        )
        for line in lines
        if line.problems or line.flags
    ]
    if blocks:
        yield Section("attention", "To look at", blocks)


def _table(caption: str, heading: str, names: Sequence[Text], lines: Sequence[IndexRow]) -> Table:
    columns = [
        Column(heading, names, "text"),
        Column("Status", [line.status for line in lines], "text"),
        Column("Rows", [line.rows for line in lines], "count"),
        Column("Chosen model", [line.model or "" for line in lines], "text"),
        Column("Adjusted R²", [line.adj_r2 for line in lines], decimals=3),
    ]
    return Table("runs", caption, columns, sortable=True)


def _coefficients(formula: str, lines: Sequence[IndexRow]) -> Iterator[Block]:
    """Show one model in every file, whether or not it won there."""
    fits = {line.name: found for line in lines if (found := dict(line.estimates).get(formula))}
    terms = list(dict.fromkeys(term for fit in fits.values() for term in fit))
    shown = sorted(terms, key=lambda term: term == INTERCEPT)[:MOST_TERMS]
    values = {
        term: np.array([fit.get(term, [None] * 3) for fit in fits.values()], dtype=float).T
        for term in terms
        if term in shown
    }
    if not values:
        return
    some = f" ({len(shown)} of {len(terms)})" * (len(shown) < len(terms))
    yield Table(
        "coefficients",
        f"That model's coefficients{some} in each file",
        [Column("Data", list(fits), "text"), *(Column(code(t), v[0]) for t, v in values.items())],
        footnote="Centres, orthogonal polynomials, knots and baseline levels are each file's own.",
        sortable=True,
    )
    if 1 < len(fits) <= MOST_DRAWN:
        files = Axis(categories=list(fits))
        yield Figure(
            "coefficients",
            "The same estimates, with 95% confidence intervals.",
            "One panel for each coefficient, with an estimate and an interval for each data file.",
            Chart([Panel([Intervals(*v)], Axis(), files, t) for t, v in values.items()], columns=2),
        )
