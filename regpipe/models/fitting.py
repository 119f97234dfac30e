"""Finding a model's estimator, and fitting many models on one sample."""

from collections.abc import Sequence
from importlib import import_module

from regpipe.errors import InputError, Unfittable
from regpipe.formula import Formula
from regpipe.models.base import Estimator, Fit, Model
from regpipe.models.families import NORMAL, Family
from regpipe.models.qr import SharedQR
from regpipe.study.method_keys import BY_FORMULA, METHODS


def estimator_for(method: str | None, family: Family, formula: Formula | None = None) -> Estimator:
    """Return the estimator that a study's `method` names, or else R's for this model."""
    name = method or ("least_squares" if family == NORMAL else "glm")
    has_zero = bool(formula and formula.zero)
    if has_zero or family.outcome == "ordered":
        name = "zero_inflated" if has_zero else "ordinal"
        key = "`zero_inflation`" if has_zero else "`family: ordinal`"
        if method not in (None, "glm", name):
            raise InputError(f"`method: {method}` does not go with {key}. Remove one or the other.")
        if formula and formula.groupings:
            raise InputError(
                f"{key} takes no terms with a |. For rows that come in groups, write "
                "`group: COLUMN`, which clusters the standard errors."
            )
    elif formula and formula.groupings:
        if method not in (None, "least_squares", "glm"):
            raise InputError(
                f"`method: {method}` takes no terms with a |. Remove one or the other."
            )
        name = "mixed" if formula.random else "absorbed"
    estimator: Estimator = import_module((METHODS | BY_FORMULA)[name]).ESTIMATOR
    estimator.validate(family)
    return estimator


def fit(model: Model, qr: SharedQR) -> Fit:
    fitted = model.estimator.fit(model, qr)
    qr.work += model.estimator.cost(model, qr.sample.rows)
    return fitted


def fit_all(models: Sequence[Model], qr: SharedQR) -> list[Fit | Unfittable]:
    """Fit each model, or say why not."""
    qr.expect(model.estimator.factorised(model) for model in models)
    fits: list[Fit | Unfittable] = []
    for model in models:
        try:
            fits.append(fit(model, qr))
        except Unfittable as error:
            fits.append(error.with_traceback(None))  # Or its frames would keep the rows alive.
    return fits
