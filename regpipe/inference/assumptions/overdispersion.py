"""Whether counts vary as much as their family allows."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtr, chdtrc

from regpipe.inference.assumptions import remedies
from regpipe.inference.assumptions.context import CheckContext
from regpipe.inference.assumptions.outcomes import outcomes
from regpipe.inference.assumptions.trials import Fault
from regpipe.inference.assumptions.verdict import MIN_DF, TOO_FEW_ROWS, Finding, Limits, at_most

DISPERSION = Limits(1.3, 2.0)  # The variance over what the family allows, or the reverse.


def check(context: CheckContext) -> Finding | None:
    found = context.once(_verdict)
    if found is None or found.level == "fine" or found is TOO_FEW_ROWS:
        return found
    return replace(found, remedy=remedies.other_family(context, Fault(check, found.level)))


def _verdict(context: CheckContext) -> Finding | None:
    fit, rows = context.fit, outcomes(context.fit, context.sample, context.diagnostics.rows)
    if fit.family.outcome == "proportion" and (rows.trials == 1).all():
        return None  # The mean of a 0 or 1 fixes its variance.
    if fit.df_resid < MIN_DF:
        return TOO_FEW_ROWS
    mean, variance, kurtosis = rows.law.stats("mvk")
    df = len(mean) * fit.df_resid / fit.n
    ratio = float((np.square(rows.observed - mean) / variance.clip(1e-12)).sum() / df)
    # Pearson's statistic varies more than χ² where counts are small, so match its variance.
    matched = 2 * df / max(2 + np.nan_to_num(kurtosis).clip(max=1e6).mean(), 0.1)
    p = float(min(1, 2 * min(chdtr(matched, matched * ratio), chdtrc(matched, matched * ratio))))
    factor = max(ratio, 1 / max(ratio, 1e-12))
    if fit.model.design.random:  # The groups' effects soak up variance, so only an excess counts.
        p, factor = float(chdtrc(matched, matched * ratio)), ratio
    level = DISPERSION.level(factor, p)
    if context.is_robust or ratio < 1:  # Then the standard errors are not too small.
        level = at_most(level, "look")
    details = {
        "family": fit.family.title,
        "criterion": context.comparison.repeatable.criteria[0],
        "searched": context.candidate.was_searched,
        "candidates": len(context.comparison.standings),
        "se_factor": factor**0.5,
        "limit": DISPERSION.look,
        "sampled": len(mean) if context.diagnostics.sampled else None,
    }
    return Finding(level, {"ratio": ratio, "p": p}, details)


def is_overdispersed(context: CheckContext) -> bool:
    found = context.once(_verdict) if "overdispersion" in context.fit.checks else None
    return bool(found and found.level != "fine" and found.measures.get("ratio", 0) > 1)


def may_be_overdispersed(context: CheckContext) -> bool:
    """Tell whether there is any sign of it, even one that is too slight for the check."""
    found = context.once(_verdict)
    return bool(found and found.measures.get("ratio", 2) > 1 and found.measures.get("p", 0) < 0.1)
