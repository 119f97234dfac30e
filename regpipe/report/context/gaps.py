"""Missing values: the rows that they cost, and what was put in their place."""

import numpy as np

from regpipe import formatting
from regpipe.errors import listing
from regpipe.inference.dropped_rows import Contrast
from regpipe.report.content import Column, Data, Table
from regpipe.result import StudyResult
from regpipe.sample.dataset import Dataset
from regpipe.text import em

MOST_CONTRASTS = 8


def subsection(result: StudyResult) -> Data:
    dataset = result.dataset
    return {
        "gaps": [(formatting.count(gap.rows), gap.column) for gap in dataset.gaps],
        "gaps_table": _costs(dataset) if len(dataset.gaps) > 3 else None,
        "dropped": _dropped(result) if result.dropped else None,
        "filled": _filled(dataset),
    }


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
