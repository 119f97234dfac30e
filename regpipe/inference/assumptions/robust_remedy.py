"""The robust twin of a least-squares model with outliers, and what it would change."""

from dataclasses import replace

import numpy as np

from regpipe.errors import Unfittable
from regpipe.inference.assumptions import remedies
from regpipe.inference.assumptions.context import CheckContext
from regpipe.inference.assumptions.verdict import Data
from regpipe.models import Downweighting, MinimisesSquares, SharedQR, estimator_for, fitting
from regpipe.study.yaml.quoting import quoted_if_needed
from regpipe.table import Indices

METHOD = "robust"
MOST_CELLS = 5_000_000  # Past this, the model is offered without being fitted.


def robust_model(context: CheckContext, positions: Indices) -> Data | None:
    """Return the variables of the block `robust_remedy`, or None if there is no such model."""
    fit, candidate, sample = context.fit, context.candidate, context.sample
    is_plain = isinstance(candidate.estimator, MinimisesSquares) and not candidate.formula.groupings
    # No formula can hold a Box-Cox power.
    if context.is_trial or not is_plain or candidate.scale == "boxcox" or not fit.rank:
        return None
    estimator = estimator_for(METHOD, fit.family)
    identity = replace(candidate, estimator=estimator).identity
    own = next((s for s in context.comparison.standings if s.candidate.identity == identity), None)
    right = candidate.formula.right
    line = remedies.model_line(context, METHOD, right, fit.family, METHOD)
    offer: dict[str, object] = {"line": line, "name": None, "move": None}
    if own:
        offer |= {"name": own.name, "choice": quoted_if_needed(own.name)}
    if not own and sample.rows * fit.rank > MOST_CELLS:
        return offer
    try:
        model = replace(fit.model, estimator=estimator)
        robust = own.fit if own else fitting.fit(model, SharedQR(sample))
    except Unfittable:
        return None
    if not isinstance(robust, Downweighting):
        return None
    moves = np.abs(robust.estimates - fit.estimates) / fit.classical().se(np.eye(fit.rank))
    is_slope = fit.assign >= 0
    j = int(np.argmax(np.where(is_slope, moves, -1)))
    move = {
        "term": fit.model.design.names[fit.kept[j]],
        "before": fit.estimates[j],
        "after": robust.estimates[j],
        "errors": moves[j],
        "weight": robust.robustness_weights(sample.take(positions).whole).max(),
    }
    return offer | {"move": move}
