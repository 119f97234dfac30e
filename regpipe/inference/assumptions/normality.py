"""Whether the residuals have a normal shape."""

from typing import Any

import numpy as np

from regpipe.inference.assumptions import remedies
from regpipe.inference.assumptions.context import CheckContext
from regpipe.inference.assumptions.outliers import outlying
from regpipe.inference.assumptions.trials import Fault
from regpipe.inference.assumptions.verdict import (
    MIN_DF,
    TOO_FEW_ROWS,
    Finding,
    Level,
    Limits,
    worst,
)
from regpipe.inference.shapiro import MOST, shapiro_p
from regpipe.table import Array, Indices

SKEWNESS = Limits(0.5, 1.5)
KURTOSIS = Limits(1.0, 3.0)  # Less the normal's 3.
LARGE_DF = 200  # From these residual degrees of freedom, estimates are near normal in any case.


def check(context: CheckContext) -> Finding:
    fit, rows = context.fit, context.diagnostics.rows
    used = _used(context)
    if fit.df_resid < MIN_DF or len(used) < MIN_DF:
        return TOO_FEW_ROWS
    level, skewness, kurtosis, p = shape(rows.score[used])
    measures = {"skewness": skewness, "excess_kurtosis": kurtosis, "p": p}
    details: dict[str, Any] = {
        "skewness_limit": SKEWNESS.look,
        "kurtosis_limit": KURTOSIS.look,
        "large_df": fit.df_resid >= LARGE_DF,
        "named_rows": None,
        "sampled": context.sampled,
    }
    if level == "fine":
        return Finding(level, measures, details)
    outliers = np.intersect1d(used, outlying(fit, rows))
    if 0 < len(outliers) <= 3 and shape(rows.score[np.setdiff1d(used, outliers)])[0] == "fine":
        level, details["named_rows"] = "look", context.sample.name_rows(rows.positions[outliers])
    elif details["large_df"]:
        level = "look"
    line = remedies.responses_line(context, Fault(check, level))
    return Finding(level, measures, details, {"responses_line": line})


def is_rejected(context: CheckContext) -> bool:
    used = _used(context)
    enough = min(context.fit.df_resid, len(used)) >= MIN_DF
    return enough and shape(context.diagnostics.rows.score[used])[0] != "fine"


def _used(context: CheckContext) -> Indices:
    places = context.subsample_indices
    places = places[np.isfinite(context.diagnostics.rows.standardized[places])]
    return places[:: -(-len(places) // MOST) or 1]


def shape(scores: Array, tests: int = 1) -> tuple[Level, float, float, float]:
    """Return the level, the skewness, the excess kurtosis, and p corrected for so many tests."""
    z = (scores - scores.mean()) / (scores.std() or 1)
    skewness, kurtosis, p = float(np.mean(z**3)), float(np.mean(z**4) - 3), shapiro_p(scores)
    p = min(p * tests, 1.0)
    level = worst(SKEWNESS.level(abs(skewness), p), KURTOSIS.level(abs(kurtosis), p))
    return level, skewness, kurtosis, p
