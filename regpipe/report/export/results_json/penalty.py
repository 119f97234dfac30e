"""The parts of results.json that only a penalised model has."""

from typing import Any

import numpy as np

from regpipe.models import Penalised, SharedQR
from regpipe.report.phrases.phrasing import Phrasing
from regpipe.report.phrases.shrunken import sentence
from regpipe.result import StudyResult
from regpipe.text import plain


def findings(result: StudyResult) -> list[dict[str, Any]]:
    """List the shrunken effects. None is tested, so none is `clear`."""
    if not (result.chosen and result.chosen.fit):
        return []
    phrasing = Phrasing(result, result.chosen.fit)
    return [
        {
            "predictor": effect.predictor.column_in(result.dataset.table.columns),
            "text": plain(sentence(phrasing, effect, (change,))),
            "scale": effect.scale.kind,
            "estimate": change.estimate,
            **dict.fromkeys(("ci_low", "ci_high", "p", "errors")),
            "clear": False,
            "kept_share": effect.kept_share,
        }
        for effect in result.shrunken_effects
        for change in effect.changes
    ]


def tuning(fit: Penalised, qr: SharedQR) -> dict[str, Any] | None:
    """Return the validation curve and how often each column is kept, if the fit has a path."""
    if (path := fit.path(qr)) is None:
        return None
    curve, names = path.curve, fit.model.design.names
    counts = np.count_nonzero(path.estimates[:, fit.is_penalised], axis=1)
    points = zip(curve.lambdas, curve.loss, curve.se, counts, strict=True)
    columns = zip(names, path.one_se, path.kept.mean(axis=0), strict=True)
    return {
        "tuned": fit.is_tuned,
        "lambda_min": curve.lambdas[curve.best],
        "lambda_1se": curve.lambdas[curve.one_se],
        "curve": [dict(zip(("lambda", "loss", "se", "nonzero"), p, strict=True)) for p in points],
        "terms": [
            dict(zip(("term", "estimate_1se", "kept_share"), c, strict=True)) for c in columns
        ],
    }
