"""What the terminal shows. Text from a study or its data never acts as markup or a control code."""

import os
import shutil
import sys
import textwrap
from collections.abc import Collection, Mapping, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, TextIO
from unicodedata import combining, east_asian_width

from regpipe import formatting
from regpipe.api import text_summary
from regpipe.errors import InputError
from regpipe.text import printable

if TYPE_CHECKING:
    from regpipe.planning.plan import Plan

_STYLES = {"bold": "1", "dim": "2", "red": "31", "yellow": "33"}


def say(message: str, style: str = "", stderr: bool = False) -> None:
    """Print a line. Rich would add a fifth to the time of a rerun that has nothing to do."""
    stream, text = sys.stderr if stderr else sys.stdout, printable(message)
    wanted = _is_terminal(stream) and not os.environ.get("NO_COLOR")
    print(
        f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if style and wanted else text,
        file=stream,
        flush=True,
    )


def _is_terminal(stream: TextIO) -> bool:
    return stream.isatty() or bool(os.environ.get("FORCE_COLOR"))


def complain(error: Exception | str) -> None:
    for fault in error.faults if isinstance(error, InputError) else [str(error)]:
        say(fault, "red", stderr=True)


def show_results(results: Mapping[str, Any]) -> None:
    """Print the ranking on standard output, and the warnings on standard error."""
    say(f"\n{text_summary.heading(results)}", "bold")
    if results["best"]:
        _grid(text_summary.ranking(results), left={"model"}, bold_first=True)
    for line in text_summary.verdict(results):
        say(line, "bold" if line.startswith(("Best:", "Chosen:")) else "")
    for warning in results["warnings"]:
        say(f"warning: {warning['text']}", "yellow", stderr=True)


def show_candidates(planned: "Plan", candidates: Sequence[Mapping[str, str | None]]) -> None:
    """Print what a study would fit."""
    dataset = planned.dataset
    rows = text_summary.row_count(dataset.sample.rows, dataset.table.rows)
    say(f"\n{planned.study.document.label} ({rows})", "bold")
    for sentence in dataset.table.notes:
        say(sentence, "dim")
    for gaps in dataset.gaps:
        say(f"{gaps.column} is missing in {formatting.counted(gaps.rows, 'row')}.", "dim")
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
    for warning in planned.warnings:
        say(f"warning: {warning.text}", "yellow", stderr=True)
    say(
        f"OK: {formatting.counted(len(candidates), 'candidate')} for {planned.target.label}.",
        "bold",
    )


def _grid(columns: Mapping[str, list[str]], left: Collection[str], bold_first: bool) -> None:
    """Print columns. In a narrow terminal the last text column wraps, and a number is never cut."""
    cells = {
        h: [" ".join(printable(c).split()) for c in (h, *column)] for h, column in columns.items()
    }
    widths = {heading: max(map(_width, column)) for heading, column in cells.items()}
    wrapped = [heading for heading in columns if heading in left][-1]
    if _is_terminal(sys.stdout):
        others = sum(width + 2 for heading, width in widths.items() if heading != wrapped)
        widths[wrapped] = min(widths[wrapped], max(12, shutil.get_terminal_size().columns - others))
    for place, row in enumerate(zip(*cells.values(), strict=True)):
        pieces = (
            textwrap.wrap(cell, width) for cell, width in zip(row, widths.values(), strict=True)
        )
        for line in zip_longest(*pieces, fillvalue=""):
            padded = []
            for (heading, width), piece in zip(widths.items(), line, strict=True):
                space = " " * (width - _width(piece))
                padded.append(piece + space if heading in left else space + piece)
            say("  ".join(padded).rstrip(), "bold" if place <= bold_first else "")


def _width(text: str) -> int:
    return sum(1 + (east_asian_width(c) in "WF") for c in text if not combining(c))
