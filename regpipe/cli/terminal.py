"""What the terminal shows. Text from a study or its data can never act as markup or a control code."""

from collections.abc import Mapping
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from regpipe import numbers
from regpipe.errors import InputError
from regpipe.report.kit.text import printable

MOST_ROWS = 25

_COLUMNS = {
    "aic": ("AIC", "aic"), "aicc": ("AICc", "aicc"), "bic": ("BIC", "bic"),
    "adj_r2": ("adj R²", "adj_r2_original"), "loocv": ("LOO error", "loocv_rmse"),
    "cv": ("CV error", "cv_rmse"),
}  # fmt: skip


def say(message: str, style: str = "", stderr: bool = False) -> None:
    Console(stderr=stderr, soft_wrap=True).print(Text(printable(message), style))


def complain(error: Exception | str) -> None:
    for fault in error.faults if isinstance(error, InputError) else [str(error)]:
        say(fault, "red", stderr=True)


def show_results(results: Mapping[str, Any]) -> None:
    """Print the ranking on standard output, and the warnings on standard error."""
    ranked = [model for model in results["models"] if model["rank"]]
    shown, data = ranked[:MOST_ROWS], results["data"]
    rows = f"{data['rows_used']:,} of {data['rows_read']:,} rows"
    say(f"\n{results['title'] or results['study']} ({rows})", "bold")
    if shown:
        console = Console()
        Console(width=console.width if console.is_terminal else 400).print(_table(shown, results))
    if len(ranked) > len(shown):
        say(f"… and {len(ranked) - len(shown):,} more in results.json")
    for model in results["models"]:
        if not model["rank"]:
            say(f"unranked: {model['name']}")
        if model["name"] in (results["best"], results["chosen"]):
            role = "Best" if model["name"] == results["best"] else "Chosen"
            say(f"{role}: {model['name']}: {model['formula']}")
    if len({model["formula"].split("~")[0] for model in ranked}) > 1:
        say(
            f"Criteria are on the scale of {results['response']}; the report shows R's as well.",
            "dim",
        )
    if results["disagreement"]:
        say(results["disagreement"])
    for warning in results["warnings"]:
        say(f"warning: {warning['text']}", "yellow", stderr=True)


def _table(models: list[dict[str, Any]], results: Mapping[str, Any]) -> Table:
    columns = {
        "rank": [str(model["rank"]) for model in models],
        "model": [printable(model["name"]) for model in models],
        "k": [str(model["k"]) for model in models],
    }
    for position, criterion in enumerate(results["criteria"]):
        heading, key = _COLUMNS[criterion]
        for title, field in [(heading, key), *([("Δ", "delta")] if position == 0 else [])]:
            values, decimals = [model[field] for model in models], 3 if criterion == "adj_r2" else 1
            errors = criterion in ("loocv", "cv")
            columns[title] = (
                numbers.column(values, 4)
                if errors
                else [numbers.fixed(v, decimals) for v in values]
            )
    columns["weight"] = [numbers.fixed(model["weight"], 3) for model in models]
    table = Table(box=None, pad_edge=False)
    for heading in columns:
        table.add_column(
            heading,
            justify="left" if heading == "model" else "right",
            overflow="fold",
            no_wrap=heading != "model",
        )
    for place, row in enumerate(zip(*columns.values(), strict=True)):
        table.add_row(*map(Text, row), style="" if place else "bold")
    return table
