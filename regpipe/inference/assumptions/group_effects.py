"""Whether a mixed model has enough groups, and whether their effects look normal."""

import numpy as np

from regpipe.inference.assumptions.context import CheckContext
from regpipe.inference.assumptions.normality import shape
from regpipe.inference.assumptions.verdict import LEVELS, Finding, at_most
from regpipe.inference.shapiro import MOST
from regpipe.models import GroupEffects
from regpipe.models.group_effects import GroupTable
from regpipe.table import Array

FEWEST_GROUPS = 5  # Fewer say little about a variance.
FEW_GROUPS = 30  # With fewer, the test misses all but gross faults.
# The share of an effect's variance that its rows must explain. Below it, the estimates of a
# discrete response take their shape from the counts.
RELIABLE = 0.7


def check(context: CheckContext) -> Finding:
    fit = context.fit
    assert isinstance(fit, GroupEffects)
    smallest = min(fit.tables, key=lambda table: len(table.keys))
    if len(smallest.keys) < FEWEST_GROUPS:
        measures = {"grouping": smallest.grouping.label, "groups": len(smallest.keys)}
        return Finding("look", measures, case="group_effects_few")
    floor = RELIABLE if fit.family.is_discrete else 0.01
    found = [
        (table, name, scores)
        for table in fit.tables
        for j, name in enumerate(table.names)
        if len(scores := _standardised(table, j, floor)) >= FEWEST_GROUPS
    ]
    if not found:
        return Finding("untested", case="group_effects_unknown")
    shapes = [shape(scores, tests=len(found)) for _, _, scores in found]
    first = min(range(len(found)), key=lambda i: (-LEVELS.index(shapes[i][0]), shapes[i][3]))
    (table, name, _), (level, skewness, kurtosis, p) = found[first], shapes[first]
    measures = {"grouping": table.grouping.label, "groups": len(table.keys), "term": name}
    measures |= {"skewness": skewness, "excess_kurtosis": kurtosis, "p": p}
    details = {"tested": len(found), "few_df": len(table.keys) < FEW_GROUPS}
    # The fixed effects hardly depend on this shape.
    return Finding(at_most(level, "look"), measures, details)


def _standardised(table: GroupTable, j: int, floor: float) -> Array:
    """Divide effects by their own sds, since those of small groups are shrunk more."""
    variances = table.covariance[j, j] - table.variances[:, j, j]
    is_known = variances > floor * table.covariance[j, j]
    if is_known.mean() < 0.9:  # To choose among groups by their counts would skew them.
        return np.zeros(0)
    used = variances > 0
    stride = -(-len(variances) // MOST)
    return np.asarray(table.effects[used, j] / np.sqrt(variances[used]))[::stride]
