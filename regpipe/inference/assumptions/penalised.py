"""The checks of a penalised fit. The usual ones guard standard errors, and it has none."""

import numpy as np
from scipy.special import chdtrc

from regpipe.inference.assumptions.context import SUBSAMPLE, orthogonal_part, orthonormal
from regpipe.inference.assumptions.verdict import ALPHA_LARGE, Finding, Level, Limits
from regpipe.models import Penalised, PenaltyPath, SharedQR
from regpipe.sample.blocks import Block
from regpipe.study.assumptions import AssumptionName

STEADY = 0.8  # The share of the folds that must keep a column.
MOST_UNSTEADY = 0.25  # Of the kept columns.
CURVE = Limits(0.03, 0.10, ALPHA_LARGE)  # The share of the residual variance in a curve.
FEWEST_FOR_CURVE = 30


def findings(fit: Penalised, qr: SharedQR, seed: int) -> dict[AssumptionName, Finding | None]:
    """None stands for a check that does not apply."""
    path = fit.path(qr)
    return {
        "penalty": _penalty(fit, path) if fit.spreads.any() else None,
        "kept_columns": _kept_columns(fit, path) if path else None,
        "curvature": _curvature(fit, qr.sample.thinned(SUBSAMPLE).whole, seed),
    }


def _penalty(fit: Penalised, path: PenaltyPath | None) -> Finding:
    """Judge λ by the validation curve."""
    if path is None:
        return Finding("untested", case="penalty_untested")
    curve = path.curve
    own = float(np.interp(-fit.lambda_, -curve.lambdas, curve.loss))
    measures = {"loss": own, "least_loss": curve.loss.min(), "empty_loss": curve.loss[0]}
    details = {
        "given": fit.lambda_,
        "best": curve.lambdas[curve.best],
        "is_tuned": fit.is_tuned,
        "is_last": curve.best == len(curve.loss) - 1,
    }
    if curve.one_se == 0 and own <= curve.limit:
        return Finding("look", measures, details, case="penalty_empty")
    if own > curve.limit:
        return Finding("look", measures, details, case="penalty_given")
    if fit.is_tuned and path.is_cut_short and details["is_last"]:
        return Finding("look", measures, details, case="penalty_edge")
    return Finding("fine", measures, details)


def _kept_columns(fit: Penalised, path: PenaltyPath) -> Finding | None:
    """Count the kept columns that leaving out a fold can drop."""
    kept = fit.kept[fit.is_penalised[fit.kept]]
    if not (fit.alpha and len(kept)):
        return None
    unsteady = [fit.model.design.names[j] for j in kept[path.kept[:, kept].mean(axis=0) < STEADY]]
    level: Level = "look" if len(unsteady) > MOST_UNSTEADY * len(kept) else "fine"
    details = {"steady": STEADY, "folds": len(path.kept), "is_lasso": fit.alpha == 1}
    return Finding(level, {"kept": len(kept), "unsteady": unsteady}, details)


def _curvature(fit: Penalised, block: Block, seed: int) -> Finding | None:
    """Test the square and the cube of `eta`. Shrinking alone leaves a straight trend."""
    eta = fit.eta(block)
    if block.rows < FEWEST_FOR_CURVE or eta.std() <= 1e-10 * np.abs(eta).max():
        return None
    z, root = (eta - eta.mean()) / eta.std(), np.sqrt(block.precision)
    powers = root[:, None] * z[:, None] ** np.arange(4)
    line = orthonormal(powers[:, :2] / np.linalg.norm(powers[:, :2], axis=0))
    bends, scores = orthogonal_part(line, powers[:, 2:]), fit.scores(eta, block, seed)
    residuals = scores - line @ (line.T @ scores)
    if not bends.size or residuals @ residuals <= 1e-12 * (scores @ scores):
        return None
    pulls = bends * residuals[:, None]  # A score test that allows for uneven spread.
    total = pulls.sum(axis=0)
    p = float(chdtrc(len(total), total @ np.linalg.pinv(pulls.T @ pulls) @ total))
    share = float(total @ total / (residuals @ residuals))
    return Finding(CURVE.level(share, p), {"share": share}, {"limit": CURVE.look})
