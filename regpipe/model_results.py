"""Each candidate's tests, diagnostics and predictions, once all are fitted and ranked."""

from collections.abc import Sequence
from dataclasses import replace

from regpipe import progress
from regpipe.inference import anova
from regpipe.inference.assumptions import CheckContext
from regpipe.inference.coefficients import coefficients, listed
from regpipe.inference.predictions import averaged, predict_mixture, rule_for
from regpipe.inference.residuals import diagnose
from regpipe.inference.safeguards import Safeguards
from regpipe.inference.vif import inflation
from regpipe.models import Nestable, SharedQR, WeightedQR
from regpipe.models.pooling import pooled_covariance
from regpipe.planning.plan import Plan
from regpipe.result import Detail, ModelResult, StudyResult
from regpipe.selection.comparison import Comparison
from regpipe.selection.quantiles import by_quantile
from regpipe.selection.ranking import RankedModel
from regpipe.selection.subset_weights import SubsetWeights
from regpipe.table import Array, Table
from regpipe.workers import one_blas_thread

NEGLIGIBLE = 1e-4  # An Akaike weight too small to matter in an average.


def infer_all(
    planned: Plan,
    comparison: Comparison,
    standings: Sequence[RankedModel],
    chosen: RankedModel | None,
    qr: SharedQR,
    new: Table | None,
    earlier: Sequence[ModelResult],
) -> list[ModelResult]:
    """Return a result for each candidate, in detail for those that the report shows."""
    known, limit = {model.name: model for model in earlier}, planned.study.spec.report.detail
    shown, models = [chosen, *(own[0] for own in by_quantile(standings).values())], []
    with progress.track("Diagnosing", len(standings)) as advance:
        for standing in standings:
            leading = standing.rank is not None and (limit == "all" or standing.rank <= limit)
            model, detailed = known.get(standing.name), leading or standing in shown
            if model is None or (detailed and not model.detail):
                model = _predicting(
                    _infer(planned, comparison, standing, qr, detailed), planned, qr, new
                )
            models.append(model)
            advance(1)
    return models


@one_blas_thread()
def with_detail(result: StudyResult, model: ModelResult) -> ModelResult:
    """Add the diagnostics and safeguards that only the leading candidates get during a run."""
    if model.detail:
        return model
    return _infer(result.plan, result.comparison, model.standing, result.qr, detailed=True)


def _infer(
    planned: Plan, comparison: Comparison, standing: RankedModel, qr: SharedQR, detailed: bool
) -> ModelResult:
    fit, spec = standing.fit, planned.study.spec
    if fit is None:
        return ModelResult(standing)
    if fit.completions:
        return _infer_pooled(planned, comparison, standing, qr, detailed)
    covariance = fit.covariance(planned.errors, qr.sample)
    overall = anova.overall(fit) if isinstance(fit, Nestable) else None
    every = coefficients(fit, covariance, qr.sample)
    model = ModelResult(standing, covariance, listed(fit, every), overall)
    if not detailed:
        return model
    diagnostics = diagnose(fit, qr.sample, spec.seed)
    if isinstance(fit, Nestable) and covariance and not covariance.is_classical:
        model = replace(model, robust_overall=anova.robust_overall(fit, covariance, qr))
    vif, safeguards = inflation(fit) if isinstance(fit, WeightedQR) else (), None
    if isinstance(fit, WeightedQR) and covariance:
        context = CheckContext(
            spec, planned.dataset, comparison, standing.candidate, fit, every, diagnostics, vif
        )
        safeguards = Safeguards(context, covariance)
    table = anova.sequential(fit, qr) if isinstance(fit, Nestable) else ()
    if fit.model.design.random and covariance:
        table = anova.by_wald(covariance, is_marginal=False)
    return replace(model, detail=Detail(table, diagnostics, vif), safeguards=safeguards)


def _infer_pooled(
    planned: Plan, comparison: Comparison, standing: RankedModel, qr: SharedQR, detailed: bool
) -> ModelResult:
    """Diagnose the first completed data set, and rest all else on the pooled fit."""
    fit = standing.fit
    assert fit is not None
    assert planned.imputations is not None
    covariance = pooled_covariance(fit, planned.errors, planned.imputations.samples)
    model = ModelResult(standing, covariance, listed(fit, coefficients(fit, covariance)))
    if not detailed:
        return model
    own = comparison.completions[0][1][standing.name]
    first = _infer(planned, comparison.on_completion(0), own, qr, detailed)
    assert first.detail is not None
    safeguards = first.safeguards and replace(first.safeguards, pooled=covariance)
    table = anova.by_wald(covariance, False) if covariance and first.detail.anova else ()
    return replace(model, detail=replace(first.detail, anova=table), safeguards=safeguards)


def _predicting(model: ModelResult, planned: Plan, qr: SharedQR, new: Table | None) -> ModelResult:
    if not (new and model.detail):
        return model
    found = model.rule(planned, qr).predict(new, model.covariance)
    return replace(model, detail=replace(model.detail, predictions=found))


def averaged_predictions(
    models: Sequence[ModelResult], subsets: Sequence[SubsetWeights], new: Table, qr: SharedQR
) -> Array | None:
    """Average the mean predictions of all candidates and subsets, by their Akaike weights."""
    weighted = [
        (model.standing.weight, rule_for(model.fit, None, None, qr).predict(new))
        for model in models
        if model.fit and model.standing.weight > NEGLIGIBLE
    ]
    weighted += [
        (others.weight, predict_mixture(*others.mixture(), new, qr))
        for others in subsets
        if others.weight > NEGLIGIBLE
    ]
    return averaged(weighted) if weighted else None
