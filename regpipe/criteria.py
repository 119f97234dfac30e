"""The criteria that candidates are ranked by."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from regpipe.models.base import Fit
from regpipe.study.model_keys import CriterionName
from regpipe.table import Array

Numbers: TypeAlias = float | Array


@dataclass(frozen=True, slots=True)
class Criterion:
    label: str
    key: str  # In results.json.
    sign: int = 1  # -1 where higher is better.
    penalty: Callable[[Numbers, int], Numbers] | None = None  # Of k and n, for a likelihood.

    def of(self, log_likelihood: Numbers, k: Numbers, n: int) -> Numbers:
        """Match R's AIC() and BIC(). For least squares, AIC is 2 higher than statsmodels'."""
        assert self.penalty is not None
        return self.penalty(k, n) - 2 * log_likelihood


def _corrected(k: Numbers, n: int) -> Numbers:
    spare = np.where(n - k > 1, n - k - 1, np.nan)
    return 2 * k + 2 * k * (k + 1) / spare


CRITERIA: dict[CriterionName, Criterion] = {
    "aic": Criterion("AIC", "aic", penalty=lambda k, n: 2 * k),
    "aicc": Criterion("AICc", "aicc", penalty=_corrected),
    "bic": Criterion("BIC", "bic", penalty=lambda k, n: k * np.log(n)),
    "adj_r2": Criterion("adjusted R²", "adj_r2_original", sign=-1),
    "loocv": Criterion("leave-one-out error", "loocv_rmse"),
    "cv": Criterion("cross-validated error", "cv_rmse"),
}


def as_fitted(name: CriterionName, fit: Fit) -> float:
    """Give what R prints for the fit, which knows of no Jacobian and no estimated λ."""
    return float(
        CRITERIA[name].of(fit.log_likelihood_as_fitted, fit.k - fit.model.estimated, fit.n)
    )
