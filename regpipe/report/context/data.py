"""The data: where it came from, which rows were used, and what the variables look like."""

from pathlib import Path

from regpipe.errors import listing
from regpipe.inference.description import Summary, describe
from regpipe.report.content import Column, Data, Table
from regpipe.report.context import gaps
from regpipe.report.figures.overview import leading_variables, overview
from regpipe.report.naming import description, inline, label, unit
from regpipe.result import StudyResult
from regpipe.workers import each

MOST_VARIABLES = 30
MOST_DERIVED = 100


def section(result: StudyResult) -> Data:
    variables = result.variables
    leading = dict(leading_variables(result)[:MOST_VARIABLES])
    dataset, spec, lags = result.dataset, result.study.spec, result.dataset.sample.lags
    shown = each(
        lambda name: describe(name, leading[name], dataset.sample),
        [name for name in variables if name in leading],
        dataset.sample.cluster,
    )
    numeric = [summary for summary in shown if not summary.counts]
    factors = [summary for summary in shown if summary.counts]
    return {
        "source": dataset.table.name,
        "response": label(result, result.plan.target.label),
        "rows_read": dataset.table.rows,
        "rows_used": dataset.sample.rows,
        "filter": spec.filter,
        "filtered_out": dataset.filtered_out,
        "incomplete": dataset.incomplete,
        "weightless": dataset.weightless,
        "held_back": dataset.held_back,
        "test_file": spec.test and spec.test.file and Path(spec.test.file.path).name,
        **gaps.subsection(result),
        "derived": list(spec.derive.items())[:MOST_DERIVED],
        "more_derived": max(0, len(spec.derive) - MOST_DERIVED),
        "centred": [name for name, moved in dataset.centring.items() if moved.scale is None],
        "standardised": [n for n, moved in dataset.centring.items() if moved.scale is not None],
        "weights": spec.weights,
        "time_code": lags.calendar.code if lags and lags.windows else None,
        "time": spec.folds.time,
        "reading": inline(" ".join(dataset.table.notes)),
        "variables": _numeric(result, numeric) if numeric else None,
        "more_variables": len(variables) - len(shown),
        "factors": _factors(result, factors) if factors else None,
        **overview(result),
    }


def _names(result: StudyResult, summaries: list[Summary]) -> list[Column]:
    names = [summary.name for summary in summaries]
    labels = [description(result, name) for name in names]
    columns = [Column("Variable", names, "code")]
    if labels != names:
        meanings = ["" if name == own else own for name, own in zip(names, labels, strict=True)]
        columns.append(Column("Meaning", meanings, "text"))
    if any(units := [unit(result, name) for name in names]):
        columns.append(Column("Unit", units, "text"))
    return columns


def _numeric(result: StudyResult, summaries: list[Summary]) -> Table:
    def values(statistic: str) -> list[float | str]:
        cells = [(s, getattr(s, statistic)) for s in summaries]
        dated = statistic != "sd"
        return [
            s.kind.describe(round(v)) if dated and s.kind.kind == "date" else v for s, v in cells
        ]

    headings = {"mean": "Mean", "sd": "SD", "least": "Min", "median": "Median", "most": "Max"}
    statistics = [
        Column(heading, values(key), "each" if key in ("mean", "sd") else "brief")
        for key, heading in headings.items()
    ]
    return Table("variables", [*_names(result, summaries), *statistics])


def _factors(result: StudyResult, summaries: list[Summary]) -> Table:
    counts = [
        listing((f"{level} ({rows:,})" for level, rows in summary.counts.items()), most=10)
        for summary in summaries
    ]
    columns = [*_names(result, summaries), Column("Levels (rows)", counts, "text")]
    coded = any(summary.kind.ordered or summary.kind.contrasts for summary in summaries)
    return Table("factors", columns, {"coded": coded})
