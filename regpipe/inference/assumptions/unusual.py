"""Single rows that the model misses by far, or that pull it towards themselves."""

from dataclasses import asdict, dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from regpipe.errors import InputError, Unfittable, listing
from regpipe.formatting import brief, counted, fixed, number, p_clause, percent
from regpipe.formula.syntax import Call, Literal, Name, deparse
from regpipe.inference.assumptions import remedies
from regpipe.inference.assumptions.context import CheckContext
from regpipe.inference.assumptions.verdict import CLEAR, LEVELS, AssumptionCheck, Limits, untestable
from regpipe.inference.coefficients import Coefficient, coefficients
from regpipe.inference.residuals import Rows
from regpipe.models import fitting
from regpipe.models.base import Fit
from regpipe.models.qr import SharedQR, pass_work
from regpipe.sample.blocks import Sample
from regpipe.selection.comparison import compare
from regpipe.selection.ranking import weigh
from regpipe.table import Array, Indices

SHARE = Limits(0.01, 0.25)  # The outliers' part of the residual sum of squares.
COOKS = Limits(1, 10)  # At 1, a row moves the estimates to about their 50% confidence limit.
MOST_NAMED = 20
# Counted work, in rough microseconds: for influential rows, and for a row that is only the first.
REFIT_BUDGET = 100_000
COURTESY_BUDGET = 20_000


def _df(fit: Fit) -> float:
    """Studentized residuals follow t, and quantile residuals the normal."""
    return fit.df_resid - 1 if fit.residual_type == "raw" else np.inf


def outlier_limit(fit: Fit) -> float:
    """Give the studentized residual at which car::outlierTest's Bonferroni p is `CLEAR`."""
    return float(-stdtrit(_df(fit), CLEAR / (2 * fit.n)))


def largest(values: Array, above: float = 0.0) -> Indices:
    """List the places where `values` exceed a limit, from the largest down."""
    places = np.flatnonzero(values > above)
    return places[np.argsort(-values[places], kind="stable")]


def outlying(fit: Fit, rows: Rows) -> Indices:
    return largest(np.abs(rows.studentized), outlier_limit(fit))


def influential(rows: Rows) -> Indices:
    return largest(rows.cooks, COOKS.look)


def outliers(context: CheckContext) -> AssumptionCheck:
    fit, rows, sample = context.fit, context.diagnostics.rows, context.sample
    if not np.isfinite(rows.studentized).any() or fit.df_resid < 3:
        return untestable("outliers")
    found, limit = outlying(fit, rows), outlier_limit(fit)
    first = int(np.nanargmax(np.abs(rows.studentized)))
    size = float(rows.studentized[first])
    p = min(1.0, float(2 * fit.n * stdtr(_df(fit), -abs(size))))
    others = np.setdiff1d(np.flatnonzero(rows.typical), found, assume_unique=True)
    own = float(np.square(rows.score[found]).sum())
    rest = np.square(rows.score[others]).sum() * (fit.n - len(found)) / max(len(others), 1)
    share = own / (own + rest or 1)
    level, positions = SHARE.level(share, p), rows.positions[found]
    named = _labels(sample, positions)
    measures = {"limit": limit, "largest": size, "p": p, "share": share, "rows": named}
    value = fixed(size) if abs(size) < 1e4 else "too large to measure"
    portion = percent(share, int(share < 0.02))
    figures, edge = f"Bonferroni {p_clause(p)}", f"±{fixed(limit)}"
    top = f"row {sample.label(int(rows.positions[first]))}"
    if not found.size:
        reason = (
            f"No studentised residual lies beyond {edge}, the limit for {counted(fit.n, 'row')}. "
            f"The largest is {value}, in {top} ({figures})."
        )
        return AssumptionCheck("outliers", level, reason, measures=measures)
    if len(found) == 1:
        reason = (
            f"The studentised residual of {top} is {value}, beyond the limit of {edge} "
            f"({figures}). It makes up {portion} of the residual sum of squares"
        )
    else:
        many = "At least " * context.diagnostics.sampled + counted(len(found), "row")
        reason = (
            f"{many} have a studentised residual beyond the limit of {edge}, most of all {top} "
            f"({value}, {figures}). They make up {portion} of the residual sum of squares"
        )
    if level == "fine":
        reason += f", under the {percent(SHARE.look)} that would matter."
        return AssumptionCheck("outliers", level, reason, measures=measures)
    return AssumptionCheck("outliers", level, f"{reason}.", _remedy(context, positions), measures)


@dataclass(frozen=True, slots=True)
class Refit:
    """What changes without some rows. None stands for what was not, or could not be, refitted."""

    rows: list[int | str]
    winner: str | None
    winner_changes: bool | None
    signs_changed: list[str] | None


def influence(context: CheckContext) -> AssumptionCheck:
    fit, rows, sample = context.fit, context.diagnostics.rows, context.sample
    limit, found = COOKS.look, influential(rows)
    pinned = rows.positions[rows.leverage == 1]
    if not (rows.cooks > 0).any():
        reason = "The model has no coefficients that a row could move."
        return untestable("influence") if fit.rank else AssumptionCheck("influence", "fine", reason)
    first = int(np.nanargmax(rows.cooks))
    positions = rows.positions[found if found.size else [first]]
    size, top = number(rows.cooks[first], 2), f"row {sample.label(int(rows.positions[first]))}"
    reason = f"No row's Cook's distance is above {brief(limit)}. The largest is {size}, in {top}."
    if len(found) == 1:
        reason = f"The Cook's distance of {top} is {size}, above the limit of {brief(limit)}."
    elif found.size:
        reason = (
            f"Cook's distance is above the limit of {brief(limit)} in "
            f"{sample.name_rows(positions)}, and reaches {size}."
        )
    budget = (REFIT_BUDGET if found.size else COURTESY_BUDGET) * _allowance(context)
    refit, outcome, serious = _without(context, positions, budget, explain=bool(found.size))
    level = LEVELS[bool(found.size) + bool(serious or rows.cooks[first] >= COOKS.problem)]
    if serious and not found.size:
        reason = f"The result hangs on {top}, though its Cook's distance is only {size}."
    reason, remedy = reason + outcome, "" if level == "fine" else _remedy(context, positions)
    if pinned.size:
        level = "look" if level == "fine" else level
        reason += (
            f" The leverage is 1 in {sample.name_rows(pinned)}: the model fits such a row "
            "exactly, so a coefficient rests on it alone."
        )
        remedy = remedy or "Merge rare levels, or drop the term that singles out such a row."
    measures = {
        "limit": limit,
        "largest": rows.cooks[first],
        "rows": _labels(sample, rows.positions[found]),
        "leverage_one": _labels(sample, pinned),
        "without": asdict(refit),
    }
    return AssumptionCheck("influence", level, reason, remedy, measures)


def _allowance(context: CheckContext) -> float:
    return max(1.0, context.spec.stability.budget)


def _without(
    context: CheckContext, positions: Indices, budget: float, *, explain: bool
) -> tuple[Refit, str, bool]:
    """Refit without some rows. Give what changes, in words too, and whether a conclusion does."""
    fit, sample, before = context.fit, context.sample, context.comparison
    labels, them = _labels(sample, positions), "it" if len(positions) == 1 else "them"
    needed = before.work + pass_work(sample.rows, fit.rank + 1)
    alone = needed - before.work + fit.model.estimator.cost(fit.model, sample.rows)
    more = f"`stability: {{budget: {np.ceil(1.25 * needed / REFIT_BUDGET):.0f}}}`"
    skipped = f"without {them} is over the work budget: to run it, write {more}."
    if alone > budget:
        return Refit(labels, None, None, None), f" A refit {skipped}" * explain, False
    keep = np.ones(sample.rows, dtype=bool)
    keep[positions] = False
    qr, choice = SharedQR(sample.where(keep)), len(before.standings) > 1 or before.searches
    winner, changes, decisive, findings = None, None, False, []
    try:
        if qr.sample.rows <= fit.rank:
            raise Unfittable("too few rows are left.")
        if choice and before.winner and needed <= budget:
            winner, changes, decisive = _winner(context, qr)
            wins = "wins instead" if decisive else "narrowly wins" if changes else "still wins"
            findings.append(f"“{winner}” {wins}")
        slopes = _slopes(context, fitting.fit(fit.model, qr))
    except (InputError, Unfittable):
        outcome = f" Without {them}, the model cannot be fitted."
        return Refit(labels, winner, changes, None), outcome, True
    turned = [(old, new) for old, new in slopes if np.sign(old.estimate) != np.sign(new.estimate)]
    flipped, clear = [old.term for old, _ in turned], any(min(o.p, n.p) < 0.05 for o, n in turned)
    verb = "changes" if len(flipped) < 2 else "change"
    findings.append(f"{listing(flipped, most=4) or 'no coefficient'} {verb} sign")
    findings[-1] += ", within the margin of error" * bool(flipped and not clear)
    outcome = f" Without {them}, {' and '.join(findings)}."
    if explain and slopes:
        old, new = max(
            slopes, key=lambda pair: abs(pair[1].estimate - pair[0].estimate) / pair[0].se
        )
        move = f"from {number(old.estimate)} to {number(new.estimate)}"
        outcome += f" The largest move is in {old.term}, {move}."
    if choice and needed > budget:
        outcome += f" Repeating the selection {skipped}" * explain
    return Refit(labels, winner, changes, flipped), outcome, decisive or clear


def _winner(context: CheckContext, qr: SharedQR) -> tuple[str, bool, bool]:
    """Give the new winner, whether it is another model, and whether the old is well behind it."""
    old, selection = context.comparison.standings[0], context.selection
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
    """Pair each coefficient but the intercept with its new self, where both fits have it."""
    covariance = refitted.covariance("classical", context.sample)
    pairs = zip(context.coefficients, coefficients(refitted, covariance), strict=True)
    return [
        (old, new)
        for (old, new), term in zip(pairs, context.fit.model.design.assign, strict=True)
        if term >= 0 and old.se > 0 and not np.isnan(new.estimate)
    ]


def _labels(sample: Sample, positions: Indices) -> list[int | str]:
    return [sample.label(int(position)) for position in positions[:MOST_NAMED]]


def _remedy(context: CheckContext, positions: Indices) -> str:
    if len(positions) > 3:
        options = remedies.rescale(context), "look for what these rows have in common"
        return f"So many suggest a fault in the model, not in the data. {remedies.advice(*options)}"
    remedy = f"Check {context.sample.name_rows(positions)} against the source of the data."
    condition = _exclusion(context, positions)
    if condition is None:
        return f"{remedy} Leave a row out with `filter` only if it is wrong."
    if context.spec.filter:
        condition = f"({context.spec.filter.strip()}) & {condition}"
    line = remedies.line(f"filter: {remedies.scalar(condition)}")
    return f"{remedy} Only if {'it is' if len(positions) == 1 else 'they are'} wrong, write {line}."


def _exclusion(context: CheckContext, positions: Indices) -> str | None:
    """Write a condition that drops these rows and no others, by the id or else by one column."""
    sample, originals = context.sample, context.dataset.originals
    sources = [name for part in context.fit.model.columns[::-1] for name in part.columns]
    for name in list(dict.fromkeys(filter(None, [context.spec.id, *sources])))[:4]:
        expression = originals[name]
        column = sample.take(positions).whole.column(expression)
        values = np.unique(column.values)
        exact = column.kind == "factor" or all(float(f"{v:.15g}") == v for v in values)
        if column.kind not in ("factor", "number") or np.isnan(values).any() or not exact:
            continue
        hits = sample.mask(lambda b: np.isin(b.values(expression), values))  # noqa: B023
        if hits.sum() == len(positions):
            cells = [column.describe(v) if column.kind == "factor" else float(v) for v in values]
            return " & ".join(deparse(Call("!=", (Name(name), Literal(cell)))) for cell in cells)
    return None
