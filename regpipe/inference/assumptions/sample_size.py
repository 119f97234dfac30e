"""Whether there are enough rows for the model's coefficients."""

import numpy as np

from regpipe.inference.assumptions.context import CheckContext
from regpipe.inference.assumptions.verdict import FEW_DF, MIN_DF, Finding, Level, Limits
from regpipe.models import JointFit
from regpipe.selection.cross_validation import total_weight

PER_COEFFICIENT = Limits(10, 5)  # Here less is worse.


def check(context: CheckContext) -> Finding:
    fit, rarer = context.fit, _rarer_outcome(context)
    size = fit.n - fit.absorbed_df if rarer is None else rarer
    is_table = fit.family.outcome == "ordered" and context.sample.weights is not None
    size = max(size, round(total_weight(context.sample))) if is_table else size
    count = len(fit.root) if isinstance(fit, JointFit) else fit.rank
    each = size / max(count, 1)
    searches = [s.search for s in context.comparison.searches]
    searches = [s for s in searches if s.scope.entry == context.candidate.entry]
    models = [s.scope.model for s in searches if s.scope.model]
    offered = max((len(model.design.columns) for model in models), default=0)
    wide_search = offered > fit.rank and size / offered < PER_COEFFICIENT.problem
    level: Level = "fine"
    if each < PER_COEFFICIENT.problem or fit.df_resid < MIN_DF:
        level = "problem"
    elif each < PER_COEFFICIENT.look or fit.df_resid < FEW_DF or wide_search:
        level = "look"
    details = {
        "rarer_outcome": rarer,
        "cases": size if is_table else None,
        "coefficients": count,
        "absorbed_df": fit.absorbed_df,
        "terms": len(fit.model.design.formula.terms),
        "candidates": len(context.comparison.standings),
        "minimum": PER_COEFFICIENT.look,
        "searched_columns": offered if wide_search else None,
        "searched_by": next((s.by for s in searches), None),
        "criterion": context.comparison.repeatable.criteria[0],
    }
    return Finding(level, {"per_coefficient": each, "df_resid": fit.df_resid}, details)


def _rarer_outcome(context: CheckContext) -> int | None:
    """Count the rarer outcome, or the rows beyond a quantile, which limit the precision."""
    if (tau := context.fit.model.estimator.quantile) and tau != 0.5:
        return round(context.fit.n * min(tau, 1 - tau))
    if context.fit.family.outcome != "proportion":
        return None
    y = context.fit.model.response.expression
    yes, total = context.sample.total(
        lambda block: np.array([block.weights @ block.values(y), block.weights.sum()])
    )
    return round(float(min(yes, total - yes)))
