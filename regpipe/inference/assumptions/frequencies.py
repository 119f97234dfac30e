"""Whether each count is about as common as the model expects."""

import numpy as np
from scipy.special import chdtrc

from regpipe.inference.assumptions import remedies
from regpipe.inference.assumptions.context import CheckContext
from regpipe.inference.assumptions.outcomes import outcomes
from regpipe.inference.assumptions.trials import Fault
from regpipe.inference.assumptions.verdict import TOO_FEW_ROWS, Finding, Limits

MISPLACED = Limits(0.05, 0.10)  # The share of the rows that would have to change their count.
MOST_CLASSES = 10
FEWEST_EXPECTED = 5


def check(context: CheckContext) -> Finding:
    """Test by Pearson's χ². No df are taken off for the fit, so it errs towards passing."""
    fit, rows = context.fit, outcomes(context.fit, context.sample, context.diagnostics.rows)
    y, weights = rows.observed, rows.weights
    n = weights.sum() ** 2 / (weights @ weights)  # Kish's effective number of rows.
    shares = np.arange(1, MOST_CLASSES) / MOST_CLASSES
    tops, below = [], [0.0]
    for top in np.unique([0, *np.quantile(y[y > 0] if y.any() else y, shares, method="lower")]):
        share = float(np.average(rows.law.cdf(top), weights=weights))
        if n * min(share - below[-1], 1 - share) >= FEWEST_EXPECTED:
            tops.append(int(top))
            below.append(share)
    if len(tops) < 2:
        return TOO_FEW_ROWS
    expected = np.diff([*below, 1])
    seen = np.bincount(np.searchsorted(tops, y), weights, len(expected)) / weights.sum()
    parts = n * (seen - expected) ** 2 / expected
    p, worst = float(chdtrc(len(tops), parts.sum())), int(parts.argmax())
    misplaced = float(np.abs(seen - expected).sum() / 2)
    details = {
        "classes": len(expected),
        "low": [-1, *tops][worst] + 1,
        "high": [*tops, None][worst],
        "seen": seen[worst],
        "expected": expected[worst],
        "limit": MISPLACED.look,
        "family": fit.family.title,
        "sampled": len(y) if context.diagnostics.sampled else None,
    }
    level = MISPLACED.level(misplaced, p)
    remedy = {} if level == "fine" else remedies.other_family(context, Fault(check, level))
    return Finding(level, {"misplaced": misplaced, "p": p}, details, remedy)
