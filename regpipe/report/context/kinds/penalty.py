"""What a penalised model kept, how λ was chosen, and its shrunken effects."""

import numpy as np

from regpipe.models import Penalised
from regpipe.report.content import Data
from regpipe.report.figures.penalty_plots import penalty_figure
from regpipe.report.phrases.phrasing import Phrasing
from regpipe.report.phrases.shrunken import sentence
from regpipe.result import StudyResult

MOST_DESCRIBED = 8


def summary(result: StudyResult) -> Data | None:
    """Return None unless the chosen model is penalised."""
    if not (result.chosen and isinstance(fit := result.chosen.fit, Penalised)):
        return None
    design, slopes = fit.model.design, fit.is_penalised
    is_kept, phrasing = slopes & (fit.all_estimates != 0), Phrasing(result, fit)
    effects = result.shrunken_effects
    return {
        "lambda": fit.lambda_,
        "is_tuned": fit.is_tuned,
        "selects": bool(fit.alpha),
        "columns": int(slopes.sum()),
        "kept": int(is_kept.sum()),
        "zeroed": [design.names[j] for j in np.flatnonzero(slopes & ~is_kept)],
        "may_be_chance": any(check.case == "penalty_empty" for check in result.assumptions),
        "statistic": phrasing.statistic,
        "effects": [
            {"text": sentence(phrasing, effect), "kept_share": effect.kept_share}
            for effect in effects[:MOST_DESCRIBED]
        ],
        "has_more": len(effects) > MOST_DESCRIBED,
    }


def section(result: StudyResult) -> Data | None:
    """Stand in for the section on what the model means."""
    if not (result.chosen and isinstance(fit := result.chosen.fit, Penalised)):
        return None
    tuning = None
    if path := fit.path(result.qr):
        curve = path.curve
        tuning = {
            "folds": len(path.kept),
            "best": curve.lambdas[curve.best],
            "one_se": curve.lambdas[curve.one_se],
            "one_se_kept": int(np.count_nonzero(path.one_se[fit.is_penalised])),
            "figure": penalty_figure(fit, path),
        }
    return {"penalty": summary(result), "tuning": tuning}
