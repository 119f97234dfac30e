"""Missing values: the rows that they cost, and what was put in their place."""

import numpy as np

from regpipe import formatting
from regpipe.errors import listing
from regpipe.inference.coefficients import Coefficient
from regpipe.inference.dropped_rows import Contrast
from regpipe.models.pooling import information_lost
from regpipe.report.content import Column, Data, Table
from regpipe.result import ModelResult, StudyResult
from regpipe.sample.dataset import Dataset
from regpipe.text import em

MOST_CONTRASTS = 8
MOST_COEFFICIENTS = 30
METHODS = {
    "matching": "predictive mean matching",
    "logistic": "logistic regression",
    "multinomial": "multinomial regression",
}


def subsection(result: StudyResult) -> Data:
    dataset = result.dataset
    return {
        "gaps": [(formatting.count(gap.rows), gap.column) for gap in dataset.gaps],
        "gaps_table": _costs(dataset) if len(dataset.gaps) > 3 else None,
        "dropped": _dropped(result) if result.dropped else None,
        "filled": _filled(dataset),
        "imputed": _imputed(result),
    }


def against_complete_cases(result: StudyResult, model: ModelResult) -> Table | None:
    """Set the pooled coefficients beside those of the rows that needed no imputation."""
    if not result.plan.imputations:
        return None
    lost, others = information_lost(model.covariance), {c.term: c for c in result.complete_cases}
    every = [row for row in model.coefficients if not np.isnan(row.estimate)]
    worst = sorted(every, key=lambda row: -lost.get(row.term, 0))[:MOST_COEFFICIENTS]
    rows = [row for row in every if row in worst]
    sides = {"Pooled": rows}
    if others:
        sides["Complete cases"] = [others.get(row.term, Coefficient(row.term)) for row in rows]
    headings = {"estimate": "Estimate"} | ({"se": "Std. error"} if lost else {})
    columns = [Column("Term", [row.term for row in rows], "code")]
    columns += [
        Column(heading, [getattr(row, key) for row in own], "each", 4, group=group)
        for group, own in sides.items()
        for key, heading in headings.items()
    ]
    if lost:
        columns.append(Column("Information lost", [lost[row.term] for row in rows], "percent"))
    about = {
        "complete": result.dataset.complete_cases.rows,
        "fitted": bool(others),
        "has_errors": bool(lost),
        "left_out": len(every) - len(rows),
    }
    return Table("complete_cases", columns, about)


def _imputed(result: StudyResult) -> Table | None:
    if not result.plan.imputations:
        return None
    imputed = result.plan.imputations.columns
    methods = [
        "regression and likelihood" if one.keeps_curves else METHODS[one.method] for one in imputed
    ]
    columns = [
        Column("Column", [one.column for one in imputed], "code"),
        Column("Rows missing", [one.rows for one in imputed], "count"),
        Column("Drawn by", methods, "text"),
    ]
    about = {
        "rows": result.dataset.sample.rows - result.dataset.complete_cases.rows,
        "curved": any(one.keeps_curves for one in imputed),
        "by_group": [one.column for one in imputed if one.by_group],
    }
    return Table("imputed", columns, about)


def _costs(dataset: Dataset) -> Table:
    gaps = sorted(dataset.gaps, key=lambda gap: -gap.rows)
    columns = [
        Column("Column", [gap.column for gap in gaps], "code"),
        Column("Rows missing", [gap.rows for gap in gaps], "count"),
        Column("Missing only here", [gap.alone for gap in gaps], "count"),
    ]
    return Table("gaps", columns)


def _dropped(result: StudyResult) -> Table:
    shown, dataset = result.dropped[:MOST_CONTRASTS], result.dataset

    def written(one: Contrast, value: float) -> str | float:
        if one.level is not None:
            return formatting.percent(value)
        kind = dataset.sample.probe(dataset.needs.get(one.column, result.plan.target.expression))
        return kind.describe(round(value)) if kind.kind == "date" else value

    names = [one.column if one.level is None else f"{one.column} = {one.level}" for one in shown]
    columns = [
        Column("Column", names, "code"),
        Column("Left-out rows with a value", [one.rows for one in shown], "count"),
        Column("Left out", [written(one, one.dropped) for one in shown], "each"),
        Column("Used", [written(one, one.kept) for one in shown], "each"),
        Column(em("p"), [one.p for one in shown], "p"),
        Column("Differs", [one.differs for one in shown], "mark"),
    ]
    about = {
        "differing": [one.column for one in result.dropped if one.differs],
        "left_out": len(result.dropped) - len(shown),
    }
    return Table("dropped", columns, about)


def _filled(dataset: Dataset) -> Table | None:
    changed = {name: one for name, one in dataset.filled.items() if one.rows or one.lumped}
    if not changed:
        return None
    every, columns = changed.values(), [Column("Column", list(changed), "code")]
    if rows := int(np.logical_or.reduce([one.gaps for one in every]).sum()):
        columns.append(Column("Rows missing", [one.rows for one in every], "count"))
        columns.append(Column("Filled with", [o.value if o.rows else "" for o in every], "text"))
    if lumps := any(one.lumped for one in every):
        columns.append(Column("Levels lumped", [listing(o.lumped, most=4) for o in every], "text"))
    return Table("filled", columns, {"rows": rows, "lumps": lumps})
