import pytest

from regpipe.report.content import (
    Callout,
    Column,
    Figure,
    Paragraph,
    Report,
    Section,
    Subsection,
    Table,
    Verdict,
)
from regpipe.text import see


@pytest.fixture(scope="session")
def report(chart):
    columns = [Column("Model", ["b", "a", "d", "c"], "text"), Column("AIC", [-9.5, 1e3, None, -20])]
    ranking = Table("ranking", "The candidates.", columns, highlight=0, sortable=True)
    figure = Figure("wind", "Ozone and wind.", "A scatter", chart)
    folded = Subsection("Runner-up", [Table("other", "Folded away.", columns)], folded=True)
    sections = [
        Section("answer", "Answer", [Callout("answer", [("Model b wins", see("ranking"), ".")])]),
        Section("ranking", "Comparison", [ranking, figure, Paragraph(("More", see("other")))]),
        Section("checks", "Checks", [Verdict("look", "Normality", "Heavy tails.", "Take logs.")]),
        Section("candidates", "Others", [folded], appendix=True),
    ]
    return Report("Ozone", sections, author="A. Student")
