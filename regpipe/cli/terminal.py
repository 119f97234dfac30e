"""What the terminal shows. Text from a study or its data never acts as markup or a control code."""

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from regpipe import numbers
from regpipe.api import digest
from regpipe.errors import InputError
from regpipe.report.kit.text import printable

if TYPE_CHECKING:
    from regpipe.planning.plan import Plan


def say(message: str, style: str = "", stderr: bool = False) -> None:
    from rich.console import Console  # A quiet run prints nothing, and need not wait for these.
    from rich.text import Text

    Console(stderr=stderr, soft_wrap=True).print(Text(printable(message), style))


def complain(error: Exception | str) -> None:
    for fault in error.faults if isinstance(error, InputError) else [str(error)]:
        say(fault, "red", stderr=True)


def show_results(results: Mapping[str, Any]) -> None:
    """Print the ranking on standard output, and the warnings on standard error."""
    say(f"\n{digest.heading(results)}", "bold")
    if results["best"]:
        _grid(digest.ranking(results), left={"model"}, bold_first=True)
    for line in digest.verdict(results):
        say(line, "bold" if line.startswith(("Best:", "Chosen:")) else "")
    for warning in results["warnings"]:
        say(f"warning: {warning['text']}", "yellow", stderr=True)


def show_candidates(planned: "Plan", candidates: Sequence[Mapping[str, str | None]]) -> None:
    """Print what a study would fit."""
    dataset = planned.dataset
    rows = digest.row_count(dataset.sample.rows, dataset.table.rows)
    say(f"\n{planned.study.document.label} ({rows})", "bold")
    for sentence in dataset.table.reading:
        say(sentence, "dim")
    for gaps in dataset.gaps:
        say(f"{gaps.column} is missing in {numbers.counted(gaps.rows, 'row')}.", "dim")
    notes = (
        [f"{c['search']} search within"] * bool(c["search"])
        + [str(c["formula"])]
        + [f"({c['family']})"] * (c["family"] != "least squares")
        for c in candidates
    )
    columns = {"model": [str(c["name"]) for c in candidates], "formula": [*map(" ".join, notes)]}
    _grid(columns, left=columns.keys(), bold_first=False)
    for candidate in candidates:
        if problem := candidate["problem"]:
            say(f"warning: {candidate['name']} will be unranked: {problem}", "yellow", stderr=True)
    for caution in planned.cautions:
        say(f"warning: {caution.text}", "yellow", stderr=True)
    say(f"OK: {numbers.counted(len(candidates), 'candidate')} for {planned.target.label}.", "bold")


def _grid(columns: Mapping[str, list[str]], left: Collection[str], bold_first: bool) -> None:
    """Print columns. In a narrow terminal text wraps, and a number is never cut."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console()
    figures = sum(2 + max(map(len, [h, *cells])) for h, cells in columns.items() if h not in left)
    table = Table(box=None, pad_edge=False)
    for heading in columns:
        is_text = heading in left
        table.add_column(
            heading, justify="left" if is_text else "right", overflow="fold", no_wrap=not is_text
        )
    for place, row in enumerate(zip(*columns.values(), strict=True)):
        cells = (Text(printable(cell)) for cell in row)
        table.add_row(*cells, style="bold" if bold_first and not place else "")
    console.width = max(console.width, figures + 12) if console.is_terminal else 10_000
    for line in console.render_lines(table, pad=False):
        text = Text.assemble(*((part.text, part.style or "") for part in line))
        text.rstrip()
        console.print(text)
