"""Log scores of predictions, and the comparison of two sets of scores."""

import numpy as np
from scipy.special import stdtrit

from regpipe.models import JointFit, LinearPredictor, Nestable, WeightedQR
from regpipe.models.capabilities import trials_of
from regpipe.models.losses import EDGE
from regpipe.sample.blocks import Block
from regpipe.table import Array


def log_scores(fit: LinearPredictor, eta: Array, block: Block, spread: float) -> Array:
    """Return each row's log-likelihood at `eta`, on the scale of the study's response."""
    if isinstance(fit, JointFit):
        return np.asarray(block.weights * fit.log_density(eta, block))
    family, response = fit.family, fit.model.response
    y, mu = block.values(response.expression), fit.expected(eta)
    with np.errstate(all="ignore"):
        if family.is_discrete:
            mu = np.clip(mu, EDGE, 1 - EDGE if family.outcome == "proportion" else None)
            trials = trials_of(fit.model, block)
            density = family.log_density(y, mu, spread, trials) / family.c_hat
            return np.asarray(block.weights / trials * density)
        jacobian = 0.0 if response.is_plain else block.values(response.log_slope)
        return np.asarray(family.log_density(y, mu, spread, block.precision) + jacobian)


def spread_of(fit: WeightedQR) -> float:
    """Return the θ or the dispersion that the fit's likelihood is evaluated at."""
    dispersion = fit.deviance / fit.n if isinstance(fit, Nestable) else fit.dispersion
    return fit.statistics().get("theta", dispersion)


def margin(sums: Array, level: float, more_variance: float = 0.0) -> float:
    """Return the one-sided margin of error of the total of some independent `sums`."""
    if len(sums) < 2:
        return np.nan
    with np.errstate(all="ignore"):
        variance = len(sums) * np.var(sums, ddof=1) + more_variance
    return float(stdtrit(len(sums) - 1, level) * np.sqrt(variance))
