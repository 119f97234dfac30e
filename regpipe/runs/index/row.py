"""One line of an index page, as plain data: unchanged lines need no new page."""

from regpipe.frozen import frozen


@frozen
class IndexRow:
    """The summary of one job, or of all the jobs of a study with many data files."""

    name: str
    link: str | None
    status: str
    problems: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()  # About the answer, where the run itself went well.
    title: str | None = None
    time: str = ""  # Of its latest run, in UTC: "2025-03-01 06:00".
    pdf: str | None = None
    rows: int | None = None
    model: str | None = None  # The chosen one.
    formula: str | None = None
    adj_r2: float | None = None  # None after a search, which flatters it.
    # For each candidate that is ranked: the estimate and interval of each coefficient.
    estimates: tuple[tuple[str, dict[str, list[float | None]]], ...] = ()
