"""The fitted probabilities of ordered levels, at chosen values of a predictor."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from regpipe.inference.effects.predictors import Predictor
from regpipe.inference.effects.surface import Surface
from regpipe.models import OrderedLevels
from regpipe.table import Array


class Probabilities(NamedTuple):
    """Each is (sets of levels, values). NaN where there is no estimate."""

    fit: Array
    low: Array
    high: Array


def level_probabilities(
    surface: Surface, predictor: Predictor, values: Array, sets: Array
) -> Probabilities:
    """Return the probability of each set of levels, which a row of `sets` marks, at each value.

    Intervals are by the delta method, in log-odds.
    """
    fit = surface.fit
    assert isinstance(fit, OrderedLevels)
    with np.errstate(all="ignore"):
        rows = surface.typical.at({predictor: values}).matrix(surface.expressions)
        eta = np.where(surface.estimable(rows), rows @ surface.estimates, np.nan)
        chances = sets @ fit.probabilities(eta).T
        gradients = (fit.gradient(eta, rows[:, fit.kept], marks) for marks in sets)
        reach = np.array([*map(surface.covariance.margin, gradients)]) / (chances * (1 - chances))
        return Probabilities(chances, expit(logit(chances) - reach), expit(logit(chances) + reach))
