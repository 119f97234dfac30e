"""The criteria that candidates are ranked by. A new one is an entry in `CRITERIA`.

A rerun that is skipped prints the ranking too, so nothing here imports NumPy at first.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias

from regpipe.frozen import frozen

Penalty: TypeAlias = Callable[[Any, int], Any]  # Of k, which may be an array, and n.


class Measures(Protocol):
    """What can be measured of some fits: a number for each or, where it has none, the reason."""

    def information(self, penalty: Penalty, quasi: bool = False) -> Sequence[float | str]: ...
    def adjusted_r2(self) -> Sequence[float | str]: ...
    def mallows_cp(self) -> Sequence[float | str]: ...
    def leave_one_out(self) -> Sequence[float | str]: ...
    def held_out(self, name: str) -> Sequence[float | str]: ...


@frozen
class Criterion:
    label: str  # In a sentence.
    heading: str  # Above a column.
    key: str  # In results.json.
    compute: Callable[[Measures], Sequence[float | str]]
    decimals: int | None = None  # None for an error, which is in the response's units.
    sign: int = 1  # -1 where higher is better.
    penalty: Penalty | None = None  # For an information criterion.
    emphasis: str = ""  # Why it can disagree with the others.
    is_quasi: bool = False  # Whether it divides the log-likelihood by the overdispersion.
    loss: str | None = None  # For a loss on held-out rows, its name in `models.losses`.
    always_by_folds: bool = False  # Whether it is cross-validated even where there are test rows.

    def of(self, log_likelihood: Any, k: Any, n: int) -> Any:
        """Match R's AIC() and BIC(). For least squares, AIC is 2 higher than statsmodels'."""
        assert self.penalty is not None
        return self.penalty(k, n) - 2 * log_likelihood


def _information(label: str, penalty: Penalty, emphasis: str = "") -> Criterion:
    return Criterion(
        label, label, label.lower(), lambda fits: fits.information(penalty), 1, 1, penalty, emphasis
    )


def _quasi(label: str, penalty: Penalty) -> Criterion:
    return replace(
        _information(label, penalty),
        compute=lambda fits: fits.information(penalty, quasi=True),
        is_quasi=True,
    )


def _held_out(name: str, label: str, heading: str, emphasis: str, **fields: Any) -> Criterion:
    own: dict[str, Any] = {"key": name, "loss": name, "emphasis": emphasis} | fields
    return Criterion(label, heading, compute=lambda fits: fits.held_out(name), **own)


def _corrected(k: Any, n: int) -> Any:
    import numpy as np

    return 2 * k + 2 * k * (k + 1) / np.where(n - k > 1, n - k - 1, np.nan)


CRITERIA = {
    "aic": _information("AIC", lambda k, n: 2 * k),
    "aicc": _information("AICc", _corrected),
    "bic": _information("BIC", lambda k, n: k * math.log(n), "BIC charges most for each parameter"),
    "qaic": _quasi("QAIC", lambda k, n: 2 * k),
    "qaicc": _quasi("QAICc", _corrected),
    "adj_r2": Criterion(
        "adjusted R²", "Adj. R²", "adj_r2_original", lambda fits: fits.adjusted_r2(), 3, sign=-1,
        emphasis="adjusted R² looks only at squared error and charges least",
    ),
    "cp": Criterion(
        "Mallows' Cp", "Cp", "cp", lambda fits: fits.mallows_cp(), 1,
        emphasis="Mallows' Cp measures every model against the largest one's error",
    ),
    "loocv": Criterion(
        "leave-one-out error", "LOO error", "loocv_rmse", lambda fits: fits.leave_one_out(),
        emphasis="leave-one-out error looks only at the errors of mean predictions",
    ),
    "cv": _held_out(
        "cv", "cross-validated error", "CV error",
        "cross-validation looks only at the errors of mean predictions", key="cv_rmse", loss="rmse",
        always_by_folds=True,
    ),
    "check_loss": _held_out(
        "check_loss", "check loss", "Check loss", "check loss judges a quantile, and not the mean",
        always_by_folds=True,
    ),
    "mae": _held_out(
        "mae", "mean absolute error", "MAE", "the mean absolute error minds large misses least"
    ),
    "mape": _held_out(
        "mape", "mean absolute percentage error", "MAPE (%)",
        "the percentage error weighs small values most, and favours low predictions",
    ),
    "log_loss": _held_out(
        "log_loss", "log loss", "Log loss", "log loss minds confident mistakes most", decimals=3
    ),
    "auc": _held_out(
        "auc", "AUC", "AUC", "AUC looks only at the order of the predictions", decimals=3, sign=-1
    ),
}  # fmt: skip

if TYPE_CHECKING:
    CriterionName: TypeAlias = str
else:
    CriterionName = Literal[tuple(CRITERIA)]


def for_quasi(name: CriterionName) -> CriterionName:
    """Name the criterion that does this one's job for a quasi family."""
    return {"aic": "qaic", "bic": "qaic", "aicc": "qaicc"}.get(name, name)
