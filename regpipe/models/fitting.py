"""Fitting many models on one sample, whatever their families."""

from collections.abc import Sequence

from regpipe.errors import Unfittable
from regpipe.models.base import Fit, Model
from regpipe.models.ols import least_squares
from regpipe.models.qr import SharedQR


def fit(model: Model, qr: SharedQR) -> Fit:
    if model.family.is_least_squares:
        return least_squares(model, qr)
    from regpipe.models.glm.estimator import glm  # Importing statsmodels takes over a second.

    return glm(model, qr)


def fit_all(models: Sequence[Model], qr: SharedQR) -> list[Fit | Unfittable]:
    """Fit each model, or say why not."""
    qr.expect(model.columns for model in models)
    fits: list[Fit | Unfittable] = []
    for model in models:
        try:
            fits.append(fit(model, qr))
        except Unfittable as error:
            fits.append(error)
    return fits
