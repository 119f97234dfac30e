"""Checks of the chosen model's assumptions: numbers and verdicts, in plain words."""

from collections.abc import Callable

from regpipe.inference.assumptions.context import CheckContext
from regpipe.inference.assumptions.design_checks import collinearity, sample_size
from regpipe.inference.assumptions.discrete import calibration, overdispersion, zeros
from regpipe.inference.assumptions.independence import independence
from regpipe.inference.assumptions.linearity import linearity
from regpipe.inference.assumptions.spread import constant_variance, normality
from regpipe.inference.assumptions.unusual import influence, outliers
from regpipe.inference.assumptions.verdict import AssumptionCheck

__all__ = ["AssumptionCheck", "CheckContext", "check_model"]

_CHECKS: tuple[Callable[[CheckContext], AssumptionCheck | None], ...] = (
    linearity, constant_variance, normality, calibration, overdispersion, zeros, independence,
    outliers, influence, collinearity, sample_size,
)  # fmt: skip


def check_model(context: CheckContext) -> tuple[AssumptionCheck, ...]:
    """Run every check that the fit asks for, by the name of its function."""
    outcomes = (check(context) for check in _CHECKS if check.__name__ in context.fit.checks)
    return tuple(outcome for outcome in outcomes if outcome)
