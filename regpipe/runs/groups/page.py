"""The summary across groups, as a report."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from regpipe.charts.spec import Axis, Band, Chart, Intervals, Layer, Line, Panel, Rule
from regpipe.report import naming, outline
from regpipe.report.content import Column, Data, Figure, Report, Table
from regpipe.runs.groups.coefficients import Row, is_slope
from regpipe.runs.groups.running import by_message
from regpipe.study.study import Study
from regpipe.table import Array
from regpipe.text import Link, Text, abridged, code, series

MOST_NAMED = 40  # Groups on the forest plot's axis.
MOST_TERMS = 6  # In the plot, and in the table of each group's estimates.
MOST_LINES = 20  # To look at, and winners.


def summary_report(study: Study, summary: Mapping[str, Any]) -> Report:
    fitted = sum(bool(group["chosen"]) for group in summary["groups"])
    sections = {
        "attention": _attention(summary),
        "across": summary["across"] and _across(summary, fitted),
        "winners": summary["winners"] and _winners(summary["winners"], fitted),
        "groups": _groups(summary, fitted),
    }
    response = summary["response"] or study.name
    return outline.titled(study, response, sections, layout="regpipe/index/groups.html.j2")


def _name(value: str) -> str:
    return abridged(" ".join(value.split()), 80)


def _names(values: Sequence[str]) -> Text:
    return series([_name(value) for value in values])


def _attention(summary: Mapping[str, Any]) -> Data | None:
    lines = [
        {"level": level, "names": _names(names), "reason": naming.inline(message)}
        for field, level in (("problems", "problem"), ("flags", "look"))
        for message, names in by_message(summary, field).items()
    ]
    warnings = [naming.inline(warning["text"]) for warning in summary["warnings"]]
    found = {"lines": lines[:MOST_LINES], "more": len(lines[MOST_LINES:]), "warnings": warnings}
    return found if lines or warnings else None


def _winners(winners: Sequence[Row], fitted: int) -> Data:
    columns = [
        Column("Model", [own["name"] for own in winners[:MOST_LINES]], "text"),
        Column("Formula", [own["formula"] for own in winners[:MOST_LINES]], "code"),
        Column("Groups", [own["groups"] for own in winners[:MOST_LINES]], "count"),
        Column("Share", [own["groups"] / fitted for own in winners[:MOST_LINES]], "percent"),
    ]
    return {"table": Table("winners", columns), "first": winners[0], "count": len(winners)}


def _groups(summary: Mapping[str, Any], fitted: int) -> Data:
    groups = summary["groups"]
    has_report = [bool(g["page"]) and not g["page"].endswith(".json") for g in groups]
    names = [
        Link(_name(group["name"]), group["page"]) if linked else _name(group["name"])
        for group, linked in zip(groups, has_report, strict=True)
    ]
    columns = [
        Column(summary["by"], names, "text"),
        Column("Status", [group["status"] for group in groups], "text"),
        Column("Rows", [group["rows_used"] for group in groups], "count"),
        Column("Chosen model", [group["chosen"] or "" for group in groups], "text"),
        Column("Firm", [bool(group["firm"]) for group in groups], "mark"),
    ]
    doubted = [group for group in groups if group["doubts"]]
    return {
        "by": summary["by"],
        "total": len(groups),
        "fitted": fitted,
        "data": summary["data"],
        "filtered_out": _names(summary["data"]["groups_filtered_out"]),
        "without_reports": any(g["page"] for g in groups) and sum(has_report) < fitted,
        "doubted": len(doubted),
        "doubts": [
            {"name": _name(group["name"]), "reasons": [*map(naming.inline, group["doubts"])]}
            for group in doubted[:MOST_LINES]
        ],
        "table": Table("groups", columns, sortable=True),
    }


def _across(summary: Mapping[str, Any], fitted: int) -> Data:
    across = summary["across"]
    terms = sorted(across["coefficients"], key=lambda term: not is_slope(term["term"]))
    shown = ([term for term in terms if is_slope(term["term"])] or terms)[:MOST_TERMS]
    values = [group["name"] for group in summary["groups"] if group["chosen"]]
    facts = {key: value for key, value in across.items() if key != "coefficients"}
    is_named = len(values) <= MOST_NAMED
    about = {"shown": len(shown), "terms": len(terms)}
    panels = [_forest(term, values) if is_named else _caterpillar(term) for term in shown]
    untested = [t for t in terms if t["compared"] < len(t["groups"]) > 1]
    return facts | {
        "fitted": fitted,
        "has_errors": any(row["se"] for term in terms for row in term["groups"]),
        "tested": sum(term["p"] is not None for term in terms),
        "differing": series([code(term["term"]) for term in terms if term["differ"]]),
        "untested": series([code(term["term"]) for term in untested]),
        "effects": [_effect(term) for term in shown if any(row["se"] for row in term["groups"])],
        "figure": Figure("coefficients", Chart(panels, columns=2), about) if panels else None,
        "comparison": _comparison(terms) if terms else None,
        "table": _estimates(summary["by"], values, shown, terms, about) if terms else None,
    }


def _clear(term: Row, sign: int) -> list[str]:
    return [row["group"] for row in term["groups"] if row["clear"] and sign * row["estimate"] > 0]


def _effect(term: Row) -> Data:
    sides = {"above": _clear(term, 1), "below": _clear(term, -1)}
    found = {side: {"count": len(own), "names": _names(own)} for side, own in sides.items()}
    return found | {
        "term": term["term"],
        "total": len(term["groups"]),
        "slope": is_slope(term["term"]),
    }


def _comparison(terms: Sequence[Row]) -> Table:
    ends = np.array([np.quantile([r["estimate"] for r in t["groups"]], [0, 0.5, 1]) for t in terms])
    columns = [
        Column("Coefficient", [term["term"] for term in terms], "code"),
        *(
            Column(heading, own, "each", group="Estimates")
            for heading, own in zip(("Lowest", "Median", "Highest"), ends.T, strict=True)
        ),
        *(
            Column(
                heading,
                [len(_clear(t, sign)) if is_slope(t["term"]) else None for t in terms],
                "count",
                group="Groups clearly",
            )
            for heading, sign in (("above 0", 1), ("below 0", -1))
        ),
        Column("Groups", [term["compared"] for term in terms], "count", group="Do they differ?"),
        Column("p", [term["p"] for term in terms], "p", group="Do they differ?"),
    ]
    return Table("comparison", columns)


def _field(term: Row, values: Sequence[str], field: str) -> list[float | None]:
    found = {row["group"]: row[field] for row in term["groups"]}
    return [found.get(value) for value in values]


def _estimates(
    by: str, values: Sequence[str], shown: Sequence[Row], terms: Sequence[Row], about: Data
) -> Table:
    columns = [Column(by, [_name(value) for value in values], "text")]
    columns += [Column(code(term["term"]), _field(term, values, "estimate")) for term in shown]
    fields = {"estimate": "Estimate", "se": "SE", "ci_low": "Low", "ci_high": "High"}
    numbers = [Column(by, values, "text")] + [
        Column(heading, _field(term, values, field), group=term["term"])
        for term in terms
        for field, heading in fields.items()
    ]
    return Table("coefficients", columns, about, sortable=True, numbers=numbers)


def _numbers(rows: Sequence[Row]) -> tuple[Array, Array, Array]:
    found = np.array([[r["estimate"], r["ci_low"], r["ci_high"]] for r in rows], dtype=float)
    return found[:, 0], found[:, 1], found[:, 2]


def _forest(term: Row, values: list[str]) -> Panel:
    places = [values.index(row["group"]) for row in term["groups"]]
    zero = [Rule(x=0)] if is_slope(term["term"]) else []
    layers: list[Layer] = [*zero, Intervals(*_numbers(term["groups"]), at=places)]
    return Panel(layers, Axis(), Axis(categories=[*map(_name, values)]), term["term"])


def _caterpillar(term: Row) -> Panel:
    """Draw the intervals as one band: so many lines would hide the estimates."""
    estimates, low, high = _numbers(sorted(term["groups"], key=lambda row: row["estimate"]))
    x, zero = np.arange(1, len(low) + 1), [Rule(y=0)] if is_slope(term["term"]) else []
    layers: list[Layer] = [Band(x, low, high), *zero, Line(x, estimates, colour=0)]
    return Panel(layers, Axis("Groups, by estimate", "count"), Axis(), term["term"])
