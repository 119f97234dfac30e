"""Checks of the chosen model's assumptions: numbers and verdicts, in plain words."""

from collections.abc import Callable
from typing import TypeAlias

from regpipe.inference.assumptions.context import CheckContext
from regpipe.inference.assumptions.design_checks import collinearity, events, sample_size
from regpipe.inference.assumptions.discrete import calibration, overdispersion, zeros
from regpipe.inference.assumptions.independence import independence
from regpipe.inference.assumptions.linearity import linearity
from regpipe.inference.assumptions.spread import constant_variance, normality
from regpipe.inference.assumptions.unusual import influence, outliers
from regpipe.inference.assumptions.verdict import AssumptionCheck
from regpipe.study.model_keys import FamilyName

__all__ = ["AssumptionCheck", "CheckContext", "check_model"]

Checks: TypeAlias = tuple[Callable[[CheckContext], AssumptionCheck | None], ...]

_SHARED: Checks = (independence, outliers, influence, collinearity)
_CONTINUOUS: Checks = (linearity, constant_variance, normality, *_SHARED, sample_size)
_COUNTS: Checks = (linearity, overdispersion, zeros, *_SHARED, sample_size)
_BY_FAMILY: dict[FamilyName, Checks] = {
    "gaussian": _CONTINUOUS,
    "gamma": _CONTINUOUS,
    "poisson": _COUNTS,
    "negative_binomial": _COUNTS,
    "binomial": (linearity, calibration, overdispersion, *_SHARED, events),
}


def check_model(context: CheckContext) -> tuple[AssumptionCheck, ...]:
    """Run every check that applies to the model's family."""
    outcomes = (check(context) for check in _BY_FAMILY[context.fit.model.family.name])
    return tuple(outcome for outcome in outcomes if outcome)
