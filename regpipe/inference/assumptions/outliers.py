"""Whether the model misses single rows by more than chance allows."""

import numpy as np
from scipy.special import stdtr, stdtrit

from regpipe.inference.assumptions import remedies
from regpipe.inference.assumptions.context import CheckContext
from regpipe.inference.assumptions.robust_remedy import robust_model
from regpipe.inference.assumptions.trials import Fault
from regpipe.inference.assumptions.verdict import ALPHA, TOO_FEW_ROWS, Finding, Limits
from regpipe.inference.residuals import Rows
from regpipe.models import Fit
from regpipe.table import Array, Indices

SHARE = Limits(0.01, 0.25)  # The outliers' part of the residual sum of squares.


def check(context: CheckContext) -> Finding:
    fit, rows, sample = context.fit, context.diagnostics.rows, context.sample
    if not np.isfinite(rows.studentized).any() or fit.df_resid < 3:
        return TOO_FEW_ROWS
    found, limit = outlying(fit, rows), outlier_limit(fit)
    first = first_largest(np.abs(rows.studentized))
    size = float(rows.studentized[first])
    p = min(1.0, float(2 * fit.n * stdtr(_df(fit), -abs(size))))
    others = np.setdiff1d(np.flatnonzero(rows.typical), found, assume_unique=True)
    squares = np.square(rows.studentized if fit.family.is_discrete else rows.score)
    own = float(squares[found].sum())
    rest = np.nansum(squares[others]) * (fit.n - len(found)) / max(len(others), 1)
    share = own / (own + rest or 1)
    level, positions = SHARE.level(share, p), rows.positions[found]
    named = context.row_labels(positions)
    measures = {"limit": limit, "largest": size, "p": p, "share": share, "rows": named}
    details = {
        "count": len(found),
        "named_rows": sample.name_rows(positions),
        "top_row": sample.label(int(rows.positions[first])),
        "at_least": context.diagnostics.sampled,
        "discrete": fit.family.is_discrete,
        "share_limit": SHARE.look,
    }
    if level == "fine":
        return Finding(level, measures, details)
    remedy = {
        **remedies.unusual_rows(context, positions, Fault(check, level)),
        "robust": robust_model(context, positions),
    }
    return Finding(level, measures, details, remedy)


def _df(fit: Fit) -> float:
    """Return the df of the studentized residuals' t. Quantile residuals are normal."""
    return fit.df_resid - 1 if fit.residual_type == "raw" else np.inf


def outlier_limit(fit: Fit) -> float:
    """Return the studentized residual at which car::outlierTest's Bonferroni p is `ALPHA`."""
    return float(-stdtrit(_df(fit), ALPHA / (2 * fit.n)))


def first_largest(values: Array) -> int:
    """Return the place of the largest value. Rounding error breaks no tie."""
    return int(np.argmax(values >= np.nanmax(values) * (1 - 1e-9)))


def largest(values: Array, above: float = 0.0) -> Indices:
    """List the places where `values` exceed a limit, from the largest down."""
    places = np.flatnonzero(values > above)
    return places[np.argsort(-values[places], kind="stable")]


def outlying(fit: Fit, rows: Rows) -> Indices:
    return largest(np.abs(rows.studentized), outlier_limit(fit))
