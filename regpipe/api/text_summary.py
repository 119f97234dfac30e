"""results.json in a few lines, for a terminal or a notebook."""

from collections.abc import Iterable, Mapping
from typing import Any

from regpipe import formatting
from regpipe.criteria import CRITERIA
from regpipe.errors import listing

MOST_ROWS = 15


def heading(results: Mapping[str, Any]) -> str:
    rows = row_count(results["data"]["rows_used"], results["data"]["rows_read"])
    return f"{results['title'] or 'Models of ' + results['response']} ({rows})"


def row_count(used: int, read: int) -> str:
    return formatting.counted(used, "row") if used == read else f"{used:,} of {read:,} rows"


def named(name: str, formula: str) -> str:
    return name if name.replace(" ", "") == formula.replace(" ", "") else f"{name}: {formula}"


def ranking(results: Mapping[str, Any]) -> dict[str, list[str]]:
    """Write the top of the ranking, and the chosen model wherever it came, by column."""
    models = _shown(results)
    columns = {
        "rank": [str(model["rank"]) for model in models],
        "model": [model["name"] for model in models],
        "k": [str(model["k"]) for model in models],
    }
    for position, name in enumerate(results["criteria"]):
        criterion = CRITERIA[name]
        delta = {"Δ": "delta"} if position == 0 else {}
        for title, field in {criterion.heading: criterion.key, **delta}.items():
            values = [model[field] for model in models]
            columns[title] = (
                formatting.column(values, 4)
                if criterion.decimals is None
                else [formatting.fixed(value, criterion.decimals) for value in values]
            )
    return columns | {"weight": [formatting.fixed(model["weight"], 3) for model in models]}


def verdict(results: Mapping[str, Any]) -> list[str]:
    """Write what belongs under the ranking."""
    models, shown, lines = results["models"], _shown(results), []
    beside = [name for own in results.get("quantiles", ()) for name in own["models"]]
    unranked = [model for model in models if not model["rank"] and model["name"] not in beside]
    if hidden := sum(bool(model["rank"]) for model in models) - len(shown):
        lines.append(f"({hidden:,} more are ranked below these.)")
    if beside:
        lines.append(f"Quantiles, side by side in the report: {listing(beside)}")
    if shown and results["best"]:
        lines.append(f"Best{' of those ranked' if beside else ''}: {_described(shown[0])}")
        if components := shown[0].get("random_effects"):
            lines.append(spreads(components))
    if rivals := [model["name"] for model in models if model["about_as_good"]]:
        lines.append(f"About as good: {listing(rivals, most=4)}")
    listed = {
        *(model["name"] for model in shown[:1]),
        *rivals,
        *(model["name"] for model in models if model["same_as"]),
    }
    # A run that an earlier version stored has no confidence set.
    if others := [n for n in results["stability"].get("confidence_set", ()) if n not in listed]:
        lines.append(f"Not ruled out: {listing(others, most=4)}")
    for model in models:
        if model["name"] == results["chosen"] != results["best"]:
            lines.append(f"Chosen: {_described(model)}")
    if unranked:  # The warnings give the reasons.
        lines.append(f"Unranked: {listing(model['name'] for model in unranked)}")
    if results["disagreement"]:
        lines.append(results["disagreement"])
    if any(map(_differs_from_r, shown)):
        lines.append(
            f"Criteria are on the scale of {results['response']}; the report has R's AIC as well."
        )
    # Only a linear mixed model has a component for its residuals.
    if any(part["group"] is None for m in shown for part in m.get("random_effects", ())):
        lines.append("Criteria are by maximum likelihood; linear mixed models' estimates are REML.")
    return lines


def spreads(components: Iterable[Mapping[str, Any]]) -> str:
    """Write a mixed model's variance components as one sentence."""
    parts = (
        f"{' '.join(filter(None, [part['group'], part['term']]))} {formatting.number(part['sd'])}"
        for part in components
    )
    return f"Standard deviations: {', '.join(parts)}."


def _described(model: Mapping[str, Any]) -> str:
    text = named(model["name"], model["formula"])
    return text if model["method"] == "least_squares" else f"{text} ({model['fitted_by']})"


def _shown(results: Mapping[str, Any]) -> list[dict[str, Any]]:
    ranked = (model for model in results["models"] if model["rank"])
    return [m for m in ranked if m["rank"] <= MOST_ROWS or m["name"] == results["chosen"]]


def _differs_from_r(model: Mapping[str, Any]) -> bool:
    ours, as_fitted = model["aic"], model["aic_as_fitted"]
    return None not in (ours, as_fitted) and abs(ours - as_fitted) > 0.05
