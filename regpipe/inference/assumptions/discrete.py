"""Checks for counts and for yes-or-no responses: dispersion, zeros and calibration."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import bdtr, bdtrc, chdtr, chdtrc, xlogy

from regpipe.formatting import brief, count, counted, fixed, number, p_clause, percent
from regpipe.inference.assumptions import remedies
from regpipe.inference.assumptions.context import CheckContext
from regpipe.inference.assumptions.verdict import (
    CLEAR,
    FEWEST,
    AssumptionCheck,
    Limits,
    at_most,
    untestable,
    why_fine,
)
from regpipe.inference.residuals import Rows
from regpipe.models.base import Fit
from regpipe.models.capabilities import PredictiveDistribution, trials_of
from regpipe.sample.blocks import Sample
from regpipe.table import Array

DISPERSION = Limits(1.3, 2.0)  # The variance over what the family allows, or the reverse.
ZEROS = Limits(0.02, 0.10)  # The surplus or shortfall of zeros, as a share of the rows.
GAP = Limits(0.05, 0.20)  # The mean miscalibration, over the rate of the rarer outcome.
GROUPS = 10


@dataclass(frozen=True, eq=False)
class Outcomes:
    """The typical rows of a discrete fit. A binomial row counts its successes."""

    observed: Array
    trials: Array
    weights: Array  # Trials, times any repeats of the row.
    fitted: Array  # For a binomial, the probability.
    law: Any  # SciPy's distribution of `observed`.


def outcomes(fit: Fit, sample: Sample, rows: Rows) -> Outcomes:
    assert isinstance(fit, PredictiveDistribution)
    y = fit.model.response.expression
    block = sample.take(rows.positions[rows.typical]).whole
    trials = trials_of(fit.model, block)
    law = fit.distribution(rows.eta[rows.typical], trials)
    observed = np.rint(block.values(y) * trials)
    return Outcomes(observed, trials, block.weights, rows.fitted[rows.typical], law)


def _outcomes(context: CheckContext) -> tuple[Outcomes, str]:
    found = outcomes(context.fit, context.sample, context.diagnostics.rows)
    note = f" This rests on a sample of {len(found.observed):,} rows."
    return found, note * context.diagnostics.sampled


def _wider_family(fit: Fit) -> str:
    return f"write `family: {fit.family.wider}`" if fit.family.wider else ""


def overdispersion(context: CheckContext) -> AssumptionCheck | None:
    fit, (rows, note) = context.fit, _outcomes(context)
    family = fit.family
    if family.outcome == "proportion" and (rows.trials == 1).all():
        return None  # The mean of a 0 or 1 fixes its variance.
    if fit.df_resid < FEWEST:
        return untestable("overdispersion")
    mean, variance, kurtosis = rows.law.stats("mvk")
    df = len(mean) * fit.df_resid / fit.n
    ratio = float((np.square(rows.observed - mean) / variance.clip(1e-12)).sum() / df)
    # Pearson's statistic varies more than χ² where counts are small, so match its variance.
    matched = 2 * df / max(2 + np.nan_to_num(kurtosis).clip(max=1e6).mean(), 0.1)
    p = float(min(1, 2 * min(chdtr(matched, matched * ratio), chdtrc(matched, matched * ratio))))
    level = DISPERSION.level(max(ratio, 1 / max(ratio, 1e-12)), p)
    measures = {"ratio": ratio, "p": p}
    name = family.title
    reason = f"The variance is {number(ratio)} times what the {name} model allows ({p_clause(p)})."
    if level == "fine":
        reason += why_fine(p, fit.df_resid, f"factor of {brief(DISPERSION.look)}")
        return AssumptionCheck("overdispersion", level, reason + note, measures=measures)
    other = _wider_family(fit) if ratio > 1 else ""
    if context.is_robust:
        reason += " The robust standard errors allow for this, but AIC and its kin do not."
        level = at_most(level, "look")
        remedy = remedies.advice(other or "rank with `criteria: [cv]`")
    else:
        factor = number(np.sqrt(max(ratio, 1 / max(ratio, 1e-12))), 2)
        reason += f" So standard errors are about {factor} times too "
        reason += "small." if ratio > 1 else "large."
        level = level if ratio > 1 else "look"
        remedy = remedies.advice(other, "write `standard_errors: hc3`")
    return AssumptionCheck("overdispersion", level, reason + note, remedy, measures)


def zeros(context: CheckContext) -> AssumptionCheck:
    fit, (rows, note) = context.fit, _outcomes(context)
    n, seen = len(rows.observed), int((rows.observed == 0).sum())
    chance = float(rows.law.pmf(0).mean())
    # A sum of unequal chances varies less than a binomial, so this errs towards passing.
    p = float(min(1, 2 * min(bdtr(seen, n, chance), bdtrc(seen - 1, n, chance))))
    level, expected = ZEROS.level(abs(seen / n - chance), p), n * chance
    measures = {"observed": seen, "expected": expected, "p": p}
    reason = (
        f"The response is zero in {counted(seen, 'row')}, and the model expects "
        f"{fixed(expected, 1) if expected < 100 else count(expected)} ({p_clause(p)})."
    )
    if level == "fine":
        reason += why_fine(p, fit.df_resid, f"{percent(ZEROS.look)} of the rows")
        return AssumptionCheck("zeros", level, reason + note, measures=measures)
    y = fit.model.response.label
    split = remedies.line(f"I({y} > 0)")
    remedy = remedies.advice(
        _wider_family(fit),
        f"model {split} in a study of its own, with `family: binomial`",
    )
    if not seen:
        reason += " Perhaps zeros could not be recorded."
        remedy = f"If so, model {remedies.line(f'I({y} - 1)')} instead."
    return AssumptionCheck("zeros", level, reason + note, remedy, measures)


@dataclass(frozen=True, eq=False)
class Calibration:
    """Groups of rows in order of fitted probability, and the ROC curve."""

    expected: Array  # Each group's mean fitted probability.
    observed: Array
    sizes: Array
    false_rate: Array
    true_rate: Array

    @property
    def auc(self) -> float:
        """The chance that a yes has a higher fitted probability than a no, with ties halved."""
        return float(np.diff(self.false_rate) @ (self.true_rate[1:] + self.true_rate[:-1]) / 2)


def calibrate(rows: Outcomes) -> Calibration:
    # Rounded, so that rows with the same predictors are never split by rounding error.
    _, tied = np.unique(rows.fitted.astype(np.float32), return_inverse=True)
    sizes = np.bincount(tied, rows.weights)
    yes = np.bincount(tied, rows.weights * rows.observed / rows.trials)
    due = np.bincount(tied, rows.weights * rows.fitted)
    tenths = (GROUPS * (np.cumsum(sizes) - sizes / 2) / sizes.sum()).astype(int)
    group = np.unique(tenths, return_inverse=True)[1]
    totals = np.bincount(group, sizes).astype(float)
    false, true = (np.append(0, np.cumsum(part[::-1])) for part in (sizes - yes, yes))
    return Calibration(
        expected=np.bincount(group, due) / totals,
        observed=np.bincount(group, yes) / totals,
        sizes=totals,
        false_rate=false / (false[-1] or 1),
        true_rate=true / (true[-1] or 1),
    )


def calibration(context: CheckContext) -> AssumptionCheck:
    rows, note = _outcomes(context)
    found = calibrate(rows)
    seen, due, sizes = found.observed.clip(0, 1), found.expected.clip(1e-12, 1 - 1e-12), found.sizes
    # Hosmer and Lemeshow's test as a likelihood ratio, which one surprise does not swamp.
    deviance = 2 * sizes @ (xlogy(seen, seen / due) + xlogy(1 - seen, (1 - seen) / (1 - due)))
    p = float(chdtrc(max(len(sizes) - 2, 1), max(deviance, 0)))
    gap, rate = (float(np.average(part, weights=sizes)) for part in (np.abs(seen - due), seen))
    rarer = max(min(rate, 1 - rate), 1e-12)
    level = GAP.level(gap / rarer, p)
    measures = {"gap": gap, "p": p, "auc": found.auc}
    if len(sizes) == 1 and level == "fine":
        reason = "The model gives every row the same probability, which is the observed rate."
        return AssumptionCheck("calibration", level, reason, measures=measures)
    verb = "miss" if level != "fine" else "are close to" if p < CLEAR else "agree with"
    reason = (
        f"The fitted probabilities {verb} the observed rates: in {counted(len(sizes), 'group')} "
        f"of rows they differ by {number(100 * gap, 2)} percentage points on average "
        f"(Hosmer–Lemeshow {p_clause(p)})."
    )
    if level == "fine":
        reason += why_fine(p, context.fit.df_resid, f"{number(100 * GAP.look * rarer, 2)} points")
    reason += f" The area under the ROC curve is {fixed(found.auc)}, where 0.5 is guessing."
    link = "logit" if context.fit.model.family.link == "cloglog" else "cloglog"
    remedy = f"Add any curve or interaction that the model lacks, or try `link: {link}`."
    return AssumptionCheck(
        "calibration", level, reason + note, "" if level == "fine" else remedy, measures
    )
