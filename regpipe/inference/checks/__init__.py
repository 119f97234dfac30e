"""Checks of the chosen model's assumptions: numbers and verdicts, in plain words."""

from collections.abc import Callable
from typing import TypeAlias

from regpipe.inference.checks.design import collinearity, events, sample_size
from regpipe.inference.checks.discrete import calibration, overdispersion, zeros
from regpipe.inference.checks.evidence import Evidence
from regpipe.inference.checks.independence import independence
from regpipe.inference.checks.linearity import linearity
from regpipe.inference.checks.spread import constant_variance, normality
from regpipe.inference.checks.unusual import influence, outliers
from regpipe.inference.checks.verdict import Check
from regpipe.study.models import FamilyName

__all__ = ["Check", "Evidence", "check_model"]

Checks: TypeAlias = tuple[Callable[[Evidence], Check | None], ...]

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


def check_model(evidence: Evidence) -> tuple[Check, ...]:
    """Run every check that applies to the model's family."""
    outcomes = (check(evidence) for check in _BY_FAMILY[evidence.fit.model.family.name])
    return tuple(outcome for outcome in outcomes if outcome)
