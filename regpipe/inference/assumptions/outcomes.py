"""The observed counts of a discrete response, beside their fitted distribution."""

import numpy as np

from regpipe.frozen import frozen
from regpipe.inference.residuals import Rows
from regpipe.models import Fit, PredictiveDistribution, trials_of
from regpipe.models.distributions import Distribution
from regpipe.sample.blocks import Sample
from regpipe.table import Array


@frozen(eq=False)
class Outcomes:
    """One value for each sampled row. For a binomial, `observed` is the number of successes."""

    observed: Array
    trials: Array
    weights: Array  # Trials, times any repeats of the row.
    fitted: Array  # For a binomial, the probability.
    law: Distribution  # Of `observed`.


def outcomes(fit: Fit, sample: Sample, rows: Rows) -> Outcomes:
    assert isinstance(fit, PredictiveDistribution)
    y = fit.model.response.expression
    block = sample.take(rows.positions[rows.typical]).whole
    trials = trials_of(fit.model, block)
    law = fit.row_distribution(rows.eta[rows.typical], block)
    observed = np.rint(block.values(y) * trials)
    return Outcomes(observed, trials, block.weights, rows.fitted[rows.typical], law)
