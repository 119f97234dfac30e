"""Fitting many models on one sample, whatever their families."""

from collections.abc import Sequence

from regpipe.errors import Unfittable
from regpipe.fitting.factors import Factors
from regpipe.fitting.fit import Fit, Model
from regpipe.fitting.least_squares import least_squares


def fit(model: Model, factors: Factors) -> Fit:
    if model.family.is_least_squares:
        return least_squares(model, factors)
    from regpipe.fitting.glm import glm  # Importing statsmodels takes over a second.

    return glm(model, factors)


def fit_all(models: Sequence[Model], factors: Factors) -> list[Fit | Unfittable]:
    """Fit each model, or say why not."""
    factors.expect(model.columns for model in models)
    fits: list[Fit | Unfittable] = []
    for model in models:
        try:
            fits.append(fit(model, factors))
        except Unfittable as error:
            fits.append(error)
    return fits
