"""A fit's variance components and its groups' effects, as DataFrames."""

from itertools import product

import numpy as np
import pandas as pd

from regpipe.api.sources import frame_of
from regpipe.formula import Scope
from regpipe.models import Fit, GroupEffects


def random_effects(fit: Fit) -> pd.DataFrame:
    rows = [
        {"group": part.group or part.term, "term": part.term if part.group else ""}
        | {"sd": part.sd, "ci_low": part.ci_low, "ci_high": part.ci_high}
        | {f"corr {term}": value for term, value in part.correlations.items()}
        for part in (fit.components() if isinstance(fit, GroupEffects) else ())
    ]
    return frame_of(rows, ["group", "term"])


def group_effects(fit: Fit, scope: Scope) -> pd.DataFrame:
    """`scope` is any of the data's rows. It gives the levels their names."""
    rows = [
        {
            "group": table.grouping.label,
            "level": table.label(g, scope),
            "term": term,
            "effect": table.effects[g, j],
            "sd": np.sqrt(table.variances[g, j, j]),
            "rows": int(table.sizes[g]),
        }
        for table in (fit.tables if isinstance(fit, GroupEffects) else ())
        for g, (j, term) in product(range(len(table.keys)), enumerate(table.names))
    ]
    return frame_of(rows, ["group", "level", "term"])
