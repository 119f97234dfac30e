"""Standardised effects, which put predictors of any kind and unit on one scale."""

import numpy as np

from regpipe.frozen import frozen
from regpipe.inference.effects.predictors import Predictor
from regpipe.inference.effects.surface import Surface
from regpipe.models import AdditiveErrors
from regpipe.models.links import LINKS


@frozen
class Importance:
    """The standard deviation of a predictor's part of eta, with the others at typical values.

    With additive errors it is in standard deviations of the left side, so that for a straight line
    it is the standardised coefficient. Only a predictor with one direction has a sign and an
    interval. NaN where it is not estimable.
    """

    predictor: Predictor
    value: float
    low: float = np.nan
    high: float = np.nan


def importance(surface: Surface, predictor: Predictor) -> Importance:
    columns, fit = surface.columns[predictor], surface.fit
    if predictor in surface.elsewhere:
        means = surface.predicted(surface.typical.at({predictor: predictor.values}))[1]
        return Importance(predictor, np.std(LINKS[fit.family.link].of(means), ddof=1))
    matrix = surface.part(columns, surface.typical.at({predictor: np.sort(predictor.values)}))
    matrix = matrix - matrix[0]
    if not matrix.any() or not surface.estimable(matrix, columns).all():
        return Importance(predictor, np.nan)
    unit = 1.0
    if isinstance(fit, AdditiveErrors):
        unit = float(np.std(surface.rows.values(fit.model.response.expression), ddof=1)) or np.nan
    # With one direction, every row is a growing multiple of the last one.
    last = matrix[-1]
    share = matrix @ last / (last @ last)
    straight = np.allclose(np.outer(share, last), matrix, rtol=1e-6, atol=1e-9 * np.abs(last))
    unordered = predictor.is_categorical and len(predictor.marks) > 2
    if unordered or not (straight and (np.diff(share) >= -1e-12).all()):
        return Importance(predictor, np.std(matrix @ surface.estimates[columns], ddof=1) / unit)
    contrast = surface.widen(columns, last[None] * np.std(share, ddof=1))
    (value,), ((below,), (above,)), _ = surface.tests(contrast)
    if np.isinf(below + above):  # An open interval cannot be drawn.
        return Importance(predictor, value / unit)
    return Importance(predictor, value / unit, (value - below) / unit, (value + above) / unit)
