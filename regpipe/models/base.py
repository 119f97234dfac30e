"""What is known of every kind of model: a `Model` to fit, its `Estimator`, and the `Fit`.

Anything more is optional, and is in `capabilities`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple, Self

import numpy as np

from regpipe.criteria import CRITERIA, CriterionName
from regpipe.errors import InputError, StudyWarning
from regpipe.formatting import percentile
from regpipe.formula import Design, Expression, Scope, apply
from regpipe.formula.design import MAX_WIDTH
from regpipe.frozen import frozen
from regpipe.models.families import NORMAL, Family
from regpipe.models.qr import SharedQR
from regpipe.models.response.transform import Response
from regpipe.sample.blocks import Block, Sample
from regpipe.study.assumptions import AssumptionName
from regpipe.table import Array

if TYPE_CHECKING:
    from regpipe.models.covariance import Covariance, ErrorSpec


class Folded(NamedTuple):
    """Some rows, split for cross-validation."""

    parts: Sequence[SharedQR]
    splits: Sequence[tuple[list[int], int]]  # The parts to train on, and the one to test on.


@frozen(eq=False)
class Model:
    """All that is needed to fit, on any rows."""

    design: Design
    response: Response
    family: Family
    estimator: "Estimator"
    estimated: int = 0  # Parameters of the left side that came from the data: Box-Cox's λ.
    level: float = 0.95  # Of its intervals: the study's `level`.
    folds: Callable[[SharedQR], Folded] | None = None  # For an estimator that tunes itself.
    cp_variance: float = np.nan  # The largest candidate's σ², where Mallows' Cp is asked for.

    @cached_property
    def columns(self) -> tuple[Expression, ...]:
        """The design's columns, then the left side less any offset."""
        left, offset = self.response.expression, self.design.offset
        return (*self.design.columns, left if offset is None else apply("-", left, offset))

    @property
    def label(self) -> str:
        return self.estimator.label(self.family)

    @property
    def statistic(self) -> str:
        """Say what a prediction is. Taken back from a bent scale, the centre is a median."""
        if tau := self.estimator.quantile:
            return percentile(tau)
        return self.estimator.centre if self.response.shape == "linear" else "median"

    @property
    def hides_intercept(self) -> bool:
        """Whether absorbed factors or thresholds stand in for the intercept in tables."""
        return bool(self.design.absorbed) or self.family.outcome == "ordered"


@frozen
class Estimator(ABC):
    """A way of fitting, as a record of its options. Equal estimators fit the same model."""

    name: ClassVar[str]  # The study's `method`, and the name of its template.
    has_likelihood: ClassVar[bool] = True
    is_default: ClassVar[bool] = False  # What a formula alone means, so reports need not name it.
    can_be_searched: ClassVar[bool] = True
    works_by_passes: ClassVar[bool] = False  # It needs only sums, so rows can stay on a cluster.
    max_width: ClassVar[int] = MAX_WIDTH
    centre: ClassVar[str] = "mean"  # What it fits of the left side, unless that is a `quantile`.

    @abstractmethod
    def label(self, family: Family) -> str:
        """Name it for a reader: "least squares", or "Poisson, log link"."""

    @property
    def quantile(self) -> float | None:
        """The quantile of the response that it fits, or None for the mean."""
        return None

    @property
    def options(self) -> dict[str, float]:
        """Its fields that hold a number."""
        values = {own.name: getattr(self, own.name) for own in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, int | float)}

    def with_options(self, options: Mapping[str, float]) -> Self:
        """Return it with these fields set, or raise an `InputError` for one that it lacks."""
        if unknown := sorted(options.keys() - {own.name for own in fields(self)}):
            key = unknown[0].rstrip("_")
            raise InputError(f"`{key}` is not an option of `method: {self.name}`. Remove it.")
        return replace(self, **options)

    def validate(self, family: Family) -> None:
        """Raise an `InputError` unless it can fit this family."""
        if family != NORMAL:
            raise InputError(
                f"`method: {self.name}` is for the gaussian family with the identity link. Write "
                "`family: gaussian` in this model, or remove `method`."
            )

    def takes_any_scale(self, family: Family) -> bool:
        """Tell whether `responses` applies: the errors are normal, and add to the left side."""
        return False

    def factorised(self, model: Model) -> tuple[Expression, ...]:
        """List the columns that a fit will ask of the shared factorisation."""
        return model.columns

    def reduced(self, model: Model, qr: SharedQR) -> SharedQR:
        """Return the factorisation of what the model's absorbed factors leave of any columns."""
        return qr

    def absorbed_df(self, model: Model, qr: SharedQR) -> int:
        """Count the coefficients that absorbed factors add to the intercept."""
        return 0

    @abstractmethod
    def cost(self, model: Model, rows: int) -> float:
        """Estimate the microseconds of one fit. Budgets count this, and never read a clock."""

    @abstractmethod
    def fit(self, model: Model, qr: SharedQR) -> "Fit":
        """Fit to the rows of `qr.sample`, or raise `Unfittable` with the cause."""


@frozen
class Likelihood:
    value: float  # The log-likelihood on the scale of the study's response. NaN for a flawed fit.
    # For a quasi family, `value` is that of its plain family over ĉ, and `as_fitted` is NaN.
    as_fitted: float  # As R prints it, with no Jacobian.
    df: float  # Every estimated parameter, as R's logLik counts them, and any Box-Cox power.
    # Only equal ones can be ranked together. `levels` are probabilities of only the values seen.
    measure: Literal["density", "probability", "quasi", "levels"]

    @property
    def has_jacobian(self) -> bool:
        return abs(self.value - self.as_fitted) > 0  # Unlike !=, this is false for NaN.


class Prediction(NamedTuple):
    """One value for each row, in original units."""

    centre: Array  # The median if the left side is transformed, and otherwise the mean.
    mean: Array  # NaN where there is none.


@frozen
class RCall:
    """How R repeats a fit: `function(formula, data, weights, arguments)`."""

    function: str
    arguments: Mapping[str, str] = field(default_factory=dict)  # As R code.
    log_likelihood: str | None = None  # R code in `fit`, where logLik(fit) is not what is ranked.
    fixed: int = 0  # Estimated parameters that the call is given, and so does not count.
    absorbs: bool = False  # Whether it reads fixest's y ~ x | firm, with weights as a formula too.
    summary: str | None = None  # R code in `fit` for its table, if sandwich has no errors for it.
    left: str = "{}"  # What it needs around the left side.
    has_leverage: bool = True  # Whether hatvalues() takes its fit, as sandwich::vcovHC() needs.


@frozen(eq=False, kw_only=True)
class Fit(ABC):
    """All that ranking and reporting may assume: broom's three tables, and prediction."""

    model: Model
    n: int
    flaw: str | None = None  # Why it must not be ranked.
    likelihood: Likelihood | None = None
    absorbed_df: int = 0  # Coefficients of absorbed factors, which `rank` leaves out.
    completions: tuple["Fit", ...] = ()  # Under multiple imputation, the fits that this one pools.

    # What `scores` are: the residuals over σ, normal quantiles, deviance residuals, or robust.
    residual_type: ClassVar[Literal["raw", "quantile", "deviance", "scaled"]] = "scaled"

    @property
    @abstractmethod
    def rank(self) -> int:
        """The number of coefficients that were estimated."""

    @abstractmethod
    def parameters(self) -> list[tuple[str, float]]:
        """Return each coefficient's name and estimate. An aliased one is NaN."""

    @abstractmethod
    def predict(self, scope: Scope) -> Prediction: ...

    @abstractmethod
    def residuals(self, block: Block, seed: int) -> tuple[Array, Array]:
        """Return the fitted values of the left side, and residuals on a standard normal scale."""

    @property
    def absorbed(self) -> list[str]:
        """Name the columns of which absorbed factors leave nothing."""
        return []

    def statistics(self) -> dict[str, float]:
        """Return the figures that R's summary() prints for this kind, named as in results.json."""
        return {}

    def covariance(self, spec: "ErrorSpec", sample: Sample) -> "Covariance | None":
        """With None, no test or interval is shown."""
        return None

    def warnings(self) -> Iterator[StudyWarning]:
        """Yield what a reader should know about this fit."""
        return iter(())

    def r_call(self, weighted: bool) -> RCall | None:
        return None

    @property
    def checks(self) -> tuple[AssumptionName, ...]:
        return ()

    @property
    def family(self) -> Family:
        """The model's family, with any parameter of its own that was estimated."""
        return self.model.family

    @property
    def k(self) -> float:
        return self.likelihood.df if self.likelihood else self.rank

    @property
    def df_resid(self) -> int:
        return self.n - self.rank - self.absorbed_df

    def as_r_prints(self, criterion: CriterionName) -> float:
        """Return R's AIC() or BIC(), which know of no Jacobian and no estimated λ."""
        if self.likelihood is None:
            return np.nan
        k = self.k - self.model.estimated
        return float(CRITERIA[criterion].of(self.likelihood.as_fitted, k, self.n))
