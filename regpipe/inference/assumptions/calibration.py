"""Whether fitted probabilities agree with the observed rates."""

import numpy as np
from scipy.special import chdtrc, xlogy

from regpipe.frozen import frozen
from regpipe.inference.assumptions import remedies
from regpipe.inference.assumptions.context import CheckContext
from regpipe.inference.assumptions.outcomes import Outcomes, outcomes
from regpipe.inference.assumptions.trials import Fault
from regpipe.inference.assumptions.verdict import (
    Finding,
    Limits,
)
from regpipe.table import Array

GAP = Limits(0.05, 0.20)  # The mean miscalibration, over the rate of the rarer outcome.
GROUPS = 10


@frozen(eq=False)
class Calibration:
    """Groups of rows in order of fitted probability, and the ROC curve."""

    expected: Array  # Each group's mean fitted probability.
    observed: Array
    sizes: Array
    false_rate: Array
    true_rate: Array

    @property
    def auc(self) -> float:
        """The chance that a yes has a higher fitted probability than a no, with ties halved."""
        return float(np.diff(self.false_rate) @ (self.true_rate[1:] + self.true_rate[:-1]) / 2)


def calibrate(rows: Outcomes) -> Calibration:
    # Rounded, so that rows with the same predictors are never split by rounding error.
    _, tied = np.unique(rows.fitted.astype(np.float32), return_inverse=True)
    sizes = np.bincount(tied, rows.weights)
    yes = np.bincount(tied, rows.weights * rows.observed / rows.trials)
    expected = np.bincount(tied, rows.weights * rows.fitted)
    tenths = (GROUPS * (np.cumsum(sizes) - sizes / 2) / sizes.sum()).astype(int)
    group = np.unique(tenths, return_inverse=True)[1]
    totals = np.bincount(group, sizes).astype(float)
    false, true = (np.append(0, np.cumsum(part[::-1])) for part in (sizes - yes, yes))
    return Calibration(
        expected=np.bincount(group, expected) / totals,
        observed=np.bincount(group, yes) / totals,
        sizes=totals,
        false_rate=false / (false[-1] or 1),
        true_rate=true / (true[-1] or 1),
    )


def check(context: CheckContext) -> Finding:
    rows = outcomes(context.fit, context.sample, context.diagnostics.rows)
    found = calibrate(rows)
    seen = found.observed.clip(0, 1)
    expected = found.expected.clip(1e-12, 1 - 1e-12)
    sizes = found.sizes
    # Hosmer and Lemeshow's test as a likelihood ratio, which one surprise does not swamp.
    deviance = (
        2 * sizes @ (xlogy(seen, seen / expected) + xlogy(1 - seen, (1 - seen) / (1 - expected)))
    )
    p = float(chdtrc(max(len(sizes) - 2, 1), max(deviance, 0)))
    gap, rate = (float(np.average(part, weights=sizes)) for part in (np.abs(seen - expected), seen))
    rarer = max(min(rate, 1 - rate), 1e-12)
    details = {
        "groups": len(sizes),
        "limit": GAP.look * rarer,
        "sampled": len(rows.observed) if context.diagnostics.sampled else None,
    }
    level = GAP.level(gap / rarer, p)
    measures = {"gap": gap if gap > 1e-9 else 0.0, "p": p, "auc": found.auc}
    remedy = {} if level == "fine" else remedies.other_family(context, Fault(check, level))
    return Finding(level, measures, details, remedy)
