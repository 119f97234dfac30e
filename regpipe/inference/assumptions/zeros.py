"""Whether a count is zero as often as the model expects."""

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import bdtr, bdtrc

from regpipe.inference.assumptions import remedies
from regpipe.inference.assumptions.context import CheckContext
from regpipe.inference.assumptions.outcomes import outcomes
from regpipe.inference.assumptions.trials import Fault
from regpipe.inference.assumptions.verdict import Finding, Limits
from regpipe.models import GroupEffects, PredictiveDistribution

ZEROS = Limits(0.02, 0.10)  # The surplus or shortfall of zeros, as a share of the rows.


def check(context: CheckContext) -> Finding:
    fit, rows = context.fit, outcomes(context.fit, context.sample, context.diagnostics.rows)
    n, seen = len(rows.observed), int((rows.observed == 0).sum())
    chance = _marginal_chance(context) if fit.model.design.random else float(rows.law.pmf(0).mean())
    # A sum of unequal chances varies less than a binomial, so this errs towards passing.
    p = float(min(1, 2 * min(bdtr(seen, n, chance), bdtrc(seen - 1, n, chance))))
    measures = {"observed": seen, "expected": n * chance, "p": p}
    details = {
        "response": fit.model.response.label,
        "limit": ZEROS.look,
        "sampled": n if context.diagnostics.sampled else None,
    }
    level = ZEROS.level(abs(seen / n - chance), p)
    offer = remedies.for_more_zeros if seen > n * chance else remedies.other_family
    remedy = {} if level == "fine" else {"zero_part": None, **offer(context, Fault(check, level))}
    return Finding(level, measures, details, remedy)


def _marginal_chance(context: CheckContext) -> float:
    """Average the chance of 0 over the uncertainty of the groups' effects.

    Shrunken effects alone would expect too few zeros.
    """
    fit, rows = context.fit, context.diagnostics.rows
    assert isinstance(fit, GroupEffects)
    assert isinstance(fit, PredictiveDistribution)
    block = context.sample.take(rows.positions[rows.typical]).whole
    variance = fit.uncertainty(block, np.zeros((block.rows, 0))).known
    columns = [(table.rows(block)[1], table.covariance) for table in fit.tables]
    prior = sum(np.einsum("na,ab,nb->n", z, covariance, z) for z, covariance in columns)
    # Given counts, an effect is skewed: its mean lies this far below the mode that `eta` has.
    centre = rows.eta[rows.typical] - variance / 2 * (1 - variance / np.maximum(prior, 1e-300))
    points, weights = hermegauss(7)
    etas = (centre + z * np.sqrt(variance) for z in points)
    return float(np.average([fit.distribution(eta).pmf(0).mean() for eta in etas], weights=weights))
