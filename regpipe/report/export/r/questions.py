"""What the R script needs to repeat the study's `focus` and `hypotheses`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from regpipe.models import Fit, JointFit
from regpipe.result import ModelResult, StudyResult
from regpipe.selection.ranking import RankedModel

if TYPE_CHECKING:
    from regpipe.inference.questions.adjustment import Fitted


def refits(result: StudyResult) -> list[ModelResult]:
    """List the crude and adjusted models that are not the chosen one."""
    estimates = (own for focus in result.focus for own in (focus.crude, focus.adjusted) if own)
    every = [*(e.fitted for e in estimates), *(h.widened for h in result.hypotheses if h.widened)]
    found = []
    for name, fitted in {_name(own): own for own in every if own.is_refit}.items():
        fit, candidate = fitted.covariance.fit, replace(fitted.candidate, scale="identity")
        standing = RankedModel(replace(candidate, stem=name), fit=fit)
        found.append(ModelResult(standing, fit.covariance(result.plan.errors, result.qr.sample)))
    return found


def hypotheses(result: StudyResult) -> list[dict[str, Any]]:
    found = []
    for tested in (own for own in result.hypotheses if own.decisive.test):
        if not (result.chosen and _is_repeatable(result.chosen.fit)):
            break
        hypothesis = tested.hypothesis
        model = _name(tested.widened) if tested.widened else result.chosen.name
        weights = {"names": hypothesis.names, "weights": hypothesis.weights.tolist()}
        values = hypothesis.values.tolist()
        found.append({"name": hypothesis.name, "model": model, "values": values, **weights})
    return found


def marginal_means(result: StudyResult) -> list[dict[str, Any]]:
    found = []
    for focus in result.focus:
        # R codes absorbed factors from a baseline, and so has another intercept.
        if not (focus.means and focus.adjusted) or focus.adjusted.fitted.candidate.formula.absorbed:
            continue
        means, fit = focus.means, focus.adjusted.surface.fit
        if not _is_repeatable(fit):
            continue
        known = ~np.isnan(means.means.estimate)
        marks = [
            mark for mark, is_known in zip(means.predictor.marks, known, strict=True) if is_known
        ]
        found.append(
            {
                "name": focus.name,
                "model": _name(focus.adjusted.fitted),
                "levels": [means.predictor.column.describe(mark) for mark in marks],
                "names": [fit.model.design.names[j] for j in fit.kept],
                "weights": means.weights[known][:, fit.kept].tolist(),
                "offsets": means.weights[known, -1].tolist(),
            }
        )
    return [own for own in found if own["levels"][1:]]


def _is_repeatable(fit: Fit | None) -> bool:
    """Tell whether R's coef() and vcov() give the fit's coefficients, under the same names."""
    call = fit.r_call(weighted=False) if fit else None
    return bool(call and not call.summary and not isinstance(fit, JointFit))


def _name(fitted: "Fitted") -> str:
    return f"refit: {fitted.candidate.text}" if fitted.is_refit else fitted.candidate.name
