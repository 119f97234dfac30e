"""Whether single rows move the estimates, their signs or the choice of model."""

from dataclasses import asdict, dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import betaincc

from regpipe.errors import InputError, Unfittable
from regpipe.inference.assumptions import remedies
from regpipe.inference.assumptions.context import CheckContext
from regpipe.inference.assumptions.outliers import first_largest, largest
from regpipe.inference.assumptions.trials import Fault
from regpipe.inference.assumptions.verdict import ALPHA, LEVELS, TOO_FEW_ROWS, Data, Finding, Limits
from regpipe.inference.coefficients import Coefficient, coefficients
from regpipe.inference.residuals import Rows
from regpipe.models import CLASSICAL, Fit, SharedQR, fitting, pass_work
from regpipe.models.prediction_error import left_out_errors
from regpipe.selection.comparison import compare
from regpipe.selection.ranking import weigh
from regpipe.table import Indices

COOKS = Limits(1, 10)  # At 1, a row moves the estimates to about their 50% confidence limit.
ERROR_SHARE = 0.5  # Of the squared leave-one-out error, from one row.
ERROR_SHARE_IF_UNEVEN = 0.75  # Where the model itself expects larger errors at larger values.
# Counted work, in rough microseconds: for rows over the limit, and for the top row if none is.
REFIT_BUDGET = 100_000
TOP_ROW_BUDGET = 20_000


@dataclass(slots=True)
class Refit:
    """What changes without some rows. None stands for what was not, or could not be, refitted."""

    outcome: Literal["fitted", "unfittable", "skipped"] = "skipped"
    budget_needed: int | None = None  # Set if the refit, or the selection, was over the budget.
    winner: str | None = None
    winner_changes: bool | None = None
    decisive: bool = False  # The old winner is no longer about as good as the new.
    signs_changed: list[str] | None = None
    significant: bool = False  # A coefficient that changes sign has p < 0.05, before or after.
    largest_move: Data | None = None


def check(context: CheckContext) -> Finding | None:
    if context.fit.family.outcome == "ordered" and context.sample.weights is not None:
        return None  # A row is then a cell of a table of counts, and no case to leave out.
    rows, sample = context.diagnostics.rows, context.sample
    if not (rows.cooks > 0).any():
        no_coefficients = Finding("fine", case="influence_no_coefficients")
        return TOO_FEW_ROWS if context.fit.rank else no_coefficients
    found, first = influential(rows), first_largest(rows.cooks)
    positions = rows.positions[found if found.size else [first]]
    refit = _refit_without(context, positions, REFIT_BUDGET if found.size else TOP_ROW_BUDGET)
    serious = refit.outcome == "unfittable" or refit.decisive or refit.significant
    level = LEVELS[bool(found.size) + bool(serious or rows.cooks[first] >= COOKS.problem)]
    dominant, error = _largest_error(context)
    leverage_one, changes = rows.positions[rows.leverage == 1], asdict(refit)
    measures = {
        "limit": COOKS.look,
        "largest": float(rows.cooks[first]),
        "rows": context.row_labels(rows.positions[found]),
        "leverage_one": context.row_labels(leverage_one),
        "largest_error": error,
        "without": {"rows": context.row_labels(positions)}
        | {key: changes[key] for key in ("winner", "winner_changes", "signs_changed")},
    }
    details = {
        "count": len(found),
        "named_rows": sample.name_rows(positions),
        "named_leverage_one": sample.name_rows(leverage_one) if leverage_one.size else None,
        "serious": serious,
        "refit": changes,
        "dominates": dominant is not None,
    }
    if level == "fine" and dominant is None:
        return Finding("look" if leverage_one.size else level, measures, details)
    removable = refit.outcome != "unfittable"
    if level == "fine":
        level, positions = "look", np.array([dominant])
    remedy = remedies.unusual_rows(context, positions, Fault(check, level), removable)
    return Finding(level, measures, details, remedy)


def _largest_error(context: CheckContext) -> tuple[int | None, Data | None]:
    """Describe the row with the largest leave-one-out error, in the response's own units.

    Its position comes first, if it gives most of that error and Cochran's C rules out chance.
    """
    fit, rows, sample = context.fit, context.diagnostics.rows, context.sample
    if fit.family.outcome in ("proportion", "ordered") or not context.diagnostics.loocv_rmse > 0:
        return None, None  # The error of a probability or a level is bounded.
    block = sample.take(rows.positions).whole
    residuals = fit.working(rows.eta, block)[1]
    errors = left_out_errors(fit, rows.eta, residuals, rows.leverage, block)
    weight = sample.n if sample.weights is None else sum(sample.map(lambda b: b.weights.sum()))
    total, first = context.diagnostics.loocv_rmse**2 * weight, first_largest(errors)
    if not np.isfinite(total):
        return None, None
    share, position = min(float(errors[first] / total), 1.0), int(rows.positions[first])
    p = min(1.0, fit.n * float(betaincc(0.5, max(fit.df_resid - 1, 1) / 2, share)))
    described = {
        "row": sample.label(position),
        "share": share,
        "p": p,
        "rmse": context.diagnostics.loocv_rmse,
        "rmse_of_others": float(np.sqrt(total * (1 - share) / (weight - block.weights[first]))),
    }
    even = fit.residual_type == "raw" and fit.model.response.shape == "linear"
    dominates = share > (ERROR_SHARE if even else ERROR_SHARE_IF_UNEVEN) and p < ALPHA
    return position if dominates else None, described


def influential(rows: Rows) -> Indices:
    return largest(rows.cooks, COOKS.look)


def _refit_without(context: CheckContext, positions: Indices, budget: float) -> Refit:
    """Refit the chosen model without some rows, and repeat the selection if the budget allows."""
    fit, sample, before = context.fit, context.sample, context.comparison
    budget *= max(1.0, context.spec.stability.budget)
    one_pass = pass_work(sample.rows, fit.rank + 1)
    needed = before.work + one_pass
    setting = int(np.ceil(1.25 * needed / REFIT_BUDGET))
    if one_pass + fit.model.estimator.cost(fit.model, sample.rows) > budget:
        return Refit("skipped", setting)
    keep = np.ones(sample.rows, dtype=bool)
    keep[positions] = False
    qr, has_rivals = SharedQR(sample.where(keep)), len(before.standings) > 1 or before.searches
    refit = Refit("fitted", setting if has_rivals and needed > budget else None)
    try:
        if qr.sample.rows <= fit.rank:
            raise Unfittable("too few rows are left.")
        if has_rivals and before.winner and needed <= budget:
            refit.winner, refit.winner_changes, refit.decisive = _winner(context, qr)
        slopes = _slopes(context, fitting.fit(fit.model, qr))
    except (InputError, Unfittable):
        return replace(refit, outcome="unfittable")
    # An estimate that is zero but for rounding error has no sign.
    signed = [(a, b) for a, b in slopes if min(abs(a.estimate), abs(b.estimate)) > 1e-8 * a.se]
    flipped = [(old, new) for old, new in signed if (old.estimate > 0) != (new.estimate > 0)]
    refit.signs_changed = [old.term for old, _ in flipped]
    refit.significant = any(min(old.p, new.p) < 0.05 for old, new in flipped)
    if slopes:
        old, new = max(slopes, key=lambda s: abs(s[1].estimate - s[0].estimate) / s[0].se)
        refit.largest_move = {"term": old.term, "before": old.estimate, "after": new.estimate}
    return refit


def _winner(context: CheckContext, qr: SharedQR) -> tuple[str, bool, bool]:
    """Return the new winner, whether it is another model, and whether the old is far behind."""
    old, selection = context.comparison.standings[0], context.comparison.repeatable
    standings = weigh(compare(selection, qr).standings, selection.criteria, qr.sample)
    new = standings[0]
    if not new.rank:
        raise Unfittable("no candidate is ranked.")
    same = next((s for s in standings if s.candidate.identity == old.candidate.identity), None)
    if same is new or (same and same.same_as == new.name):
        return old.name, False, False
    name = new.candidate.text if new.candidate.was_searched else new.name
    # A search that ends elsewhere does not score the old winner, so the margin is unknown.
    return name, True, same is not None and not same.about_as_good


def _slopes(context: CheckContext, refitted: Fit) -> list[tuple[Coefficient, Coefficient]]:
    """Pair the old and new coefficients that both fits estimate, except the intercept."""
    covariance = refitted.covariance(CLASSICAL, context.sample)
    pairs = zip(context.coefficients, coefficients(refitted, covariance), strict=True)
    return [
        (old, new)
        for (old, new), term in zip(pairs, context.fit.model.design.assign, strict=False)
        if term >= 0 and old.se > 0 and not np.isnan(new.estimate)
    ]
