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
from regpipe.api import group_summary, text_summary
from regpipe.errors import InputError, RegpipeError
from regpipe.text import printable

if TYPE_CHECKING:
    from regpipe.planning.plan import Plan
    from regpipe.runs.tasks import Result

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


def show_error(error: Exception | str) -> None:
    for fault in error.faults if isinstance(error, InputError) else [str(error)]:
        say(fault, "red", stderr=True)


def show_outcome(result: "Result", quiet: bool = False) -> None:
    if isinstance(result, RegpipeError):
        show_error(result)
        return
    if not quiet and result.is_document:
        for name, results in result.results["studies"].items():
            for warning in results["warnings"]:
                say(f"warning: {name}: {warning['text']}", "yellow", stderr=True)
    elif not quiet and result.has_groups:
        show_groups(result.results)
    elif not quiet:
        show_results(result.results)
    if not quiet or result.exit_code:
        for note in result.notes:
            say(f"note: {note}", "yellow", stderr=True)
        for flag in result.flags:
            say(f"changed: {flag}", "yellow", stderr=True)
    for problem in result.problems:
        show_error(problem)
    if not quiet or result.exit_code:
        since = "" if result.is_document or result.has_groups else f" since run {result.run}"
        done = f"Unchanged{since}:" if result.skipped else "Wrote"
        say(f"{done} {result.page}", stderr=quiet)


def show_results(results: Mapping[str, Any]) -> None:
    """Print the ranking on standard output, and the warnings on standard error."""
    say(f"\n{text_summary.heading(results)}", "bold")
    if results["best"]:
        columns = text_summary.ranking(results)
        show_table([list(columns), *zip(*columns.values(), strict=True)], ["model"], bold_rows=2)
    for line in text_summary.verdict(results):
        say(line, "bold" if line.startswith(("Best:", "Chosen:")) else "")
    for warning in results["warnings"]:
        say(f"warning: {warning['text']}", "yellow", stderr=True)


def show_groups(summary: Mapping[str, Any]) -> None:
    """Print the summary of a study that has `by`."""
    say(f"\n{group_summary.heading(summary)}", "bold")
    if rows := group_summary.table(summary):
        show_table(rows, ["group", "chosen", "status"])
    for line in group_summary.verdict(summary):
        say(line)
    for warning in summary["warnings"]:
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
    table = [["model", "formula"]]
    for candidate in candidates:
        search = f"{candidate['search']} search within " if candidate["search"] else ""
        family = "" if candidate["family"] == "least squares" else f" ({candidate['family']})"
        table.append([str(candidate["name"]), f"{search}{candidate['formula']}{family}"])
    show_table(table, left=table[0])
    for candidate in candidates:
        if problem := candidate["problem"]:
            say(f"warning: {candidate['name']} will be unranked: {problem}", "yellow", stderr=True)
    for warning in planned.warnings:
        say(f"warning: {warning.text}", "yellow", stderr=True)
    say(
        f"OK: {formatting.counted(len(candidates), 'candidate')} for {planned.target.label}.",
        "bold",
    )


def show_table(rows: Sequence[Sequence[str]], left: Collection[str], bold_rows: int = 1) -> None:
    """Print rows, the first of which holds the headings. Those in `left` head columns of text.

    In a narrow terminal the last column of text wraps, and a number is never cut.
    """
    cells = [[" ".join(printable(cell).split()) for cell in row] for row in rows]
    widths = [max(1, *map(_width, column)) for column in zip(*cells, strict=True)]
    is_text = [heading in left for heading in rows[0]]
    if _is_terminal(sys.stdout):
        last = max(column for column, text in enumerate(is_text) if text)
        others = sum(width + 2 for column, width in enumerate(widths) if column != last)
        widths[last] = min(widths[last], max(12, shutil.get_terminal_size().columns - others))
    for place, row in enumerate(cells):
        for line in zip_longest(*map(textwrap.wrap, row, widths), fillvalue=""):
            padded = []
            for cell, width, text in zip(line, widths, is_text, strict=True):
                space = " " * (width - _width(cell))
                padded.append(cell + space if text else space + cell)
            say("  ".join(padded).rstrip(), "bold" if place < bold_rows else "")


def _width(text: str) -> int:
    return sum(1 + (east_asian_width(c) in "WF") for c in text if not combining(c))
