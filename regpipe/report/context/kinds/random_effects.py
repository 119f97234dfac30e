"""What a mixed model says of its groups, and of whom its findings speak."""

import numpy as np

from regpipe.models import Fit, GroupEffects
from regpipe.report import naming
from regpipe.report.content import Column, Data, Table, interval_columns
from regpipe.report.figures.group_plots import caterpillar, own_lines
from regpipe.report.phrases.phrasing import Phrasing
from regpipe.result import StudyResult


def mixed(fit: Fit | None) -> GroupEffects | None:
    return fit if isinstance(fit, GroupEffects) and fit.model.design.random else None


def scope(result: StudyResult) -> Data | None:
    """Say how the chosen model's typical group stands to the population, if it has groups."""
    if not (fit := mixed(result.chosen.fit if result.chosen else None)):
        return None
    link, shape = fit.model.family.link, fit.model.response.shape
    return {
        "groupings": [naming.label(result, table.grouping.label) for table in fit.tables],
        "is_linear": link == "identity" and shape == "linear",
        "link": link,
    }


def components(fit: GroupEffects) -> list[Data]:
    return [{"name": row.name, "sd": row.sd} for row in fit.components()]


def subsection(phrasing: Phrasing, fit: GroupEffects) -> Data:
    effects = phrasing.result.effects
    return {
        "groupings": [
            {
                "name": naming.label(phrasing.result, table.grouping.label),
                "groups": len(table.keys),
                "fewest": int(table.sizes.min()),
                "most": int(table.sizes.max()),
            }
            for table in fit.tables
        ],
        "slopes": any(column.columns for table in fit.tables for column in table.columns),
        "singular": [own.text for own in fit.warnings() if own.kind == "singular"],
        "components": _table(phrasing, fit),
        "caterpillar": caterpillar(phrasing, fit),
        "lines": own_lines(phrasing, fit, effects) if effects else None,
    }


def _table(phrasing: Phrasing, fit: GroupEffects) -> Table:
    rows, interval = fit.components(), f"{phrasing.interval_name()} of the SD"
    columns = [
        Column("Group", [row.group or row.term for row in rows], "code"),
        Column("Effect", [row.term if row.group else "" for row in rows], "code"),
        Column("Variance", [row.sd**2 for row in rows], "each", 4),
        Column("SD", [row.sd for row in rows], "each", 4),
        *interval_columns([(row.ci_low, row.ci_high) for row in rows], interval),
    ]
    earlier = dict.fromkeys(name for row in rows for name in row.correlations)
    for name in earlier:
        values = [row.correlations.get(name, "") for row in rows]
        columns.append(Column(name, values, decimals=2, group="Correlation with"))
    about = {"scale": phrasing.eta_scale, "dashes": any(np.isnan(row.ci_low) for row in rows)}
    return Table("components", columns, about)
