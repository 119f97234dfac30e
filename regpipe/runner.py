"""Run a study. This is the pipeline's table of contents, and it writes nothing."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from regpipe import progress
from regpipe.criteria import CriterionName
from regpipe.errors import InputError, Unfittable, located
from regpipe.inference import anova, dropped_rows, test_errors
from regpipe.inference.assumptions import CheckContext, check_model, check_penalised
from regpipe.inference.coefficients import coefficients, listed
from regpipe.inference.domain import grouping_columns, inputs
from regpipe.inference.imputation.chains import impute
from regpipe.inference.nested_pairs import nested_tests
from regpipe.inference.predictions import averaged, predict_mixture, rule_for
from regpipe.inference.residuals import diagnose
from regpipe.inference.safeguards import Safeguards
from regpipe.inference.vif import inflation
from regpipe.models import Nestable, Penalised, SharedQR, WeightedQR
from regpipe.models.pooling import pooled_covariance
from regpipe.planning.new_rows import new_rows, require, require_within, with_lags
from regpipe.planning.plan import Plan, plan
from regpipe.result import Detail, ModelResult, StudyResult
from regpipe.selection.candidates import Candidate
from regpipe.selection.comparison import Comparison, compare
from regpipe.selection.mallows import with_cp_variance
from regpipe.selection.overdispersion import with_c_hat
from regpipe.selection.pooled_ranking import compare_pooled
from regpipe.selection.quantiles import CHECK_LOSS, by_quantile
from regpipe.selection.ranking import RankedModel, weigh, weighing_criterion
from regpipe.selection.ranking_warnings import warnings
from regpipe.selection.stability import stability
from regpipe.selection.subset_weights import SubsetWeights, weigh_subsets
from regpipe.study.study import Study
from regpipe.table import Array, Table
from regpipe.templating import warning

ALWAYS: tuple[CriterionName, ...] = ("aic", "aicc", "bic", "adj_r2")
QUASI: tuple[CriterionName, ...] = ("qaic", "qaicc")
NEGLIGIBLE = 1e-4  # An Akaike weight too small to matter in an average.


def run(study: Study, table: Table | None = None) -> StudyResult:
    """Run on `table` if it is given, and otherwise on the study's `data`."""
    # Once glibc has freed a block this large, it reuses smaller ones and stops paging each in anew.
    np.empty(31 << 20, np.uint8)
    # Blocks of rows share out the cores. One thread each also keeps the last digits repeatable.
    with threadpool_limits(1, "blas"):
        return _run(_imputed(plan(study, table)))


def _imputed(planned: Plan) -> Plan:
    if not (planned.dataset.to_impute and any(c.model for c in planned.selection.largest)):
        return planned
    made = impute(planned.study, planned.dataset, planned.selection)
    dataset = replace(planned.dataset, sample=made.samples[0])
    return replace(planned, dataset=dataset, imputations=made)


def _run(planned: Plan) -> StudyResult:
    study, selection, sample = planned.study, planned.selection, planned.dataset.sample
    new, qr = new_rows(study, sample.table), SharedQR(sample)
    selection = with_cp_variance(with_c_hat(selection, qr), qr)
    planned = replace(planned, selection=selection)
    cv: tuple[CriterionName, ...] = ("cv",) if planned.wants_cv else ()
    quasi = QUASI if any(c.family.is_quasi for c in selection.largest) else ()
    cv += (CHECK_LOSS,) if any(c.is_aside for c in selection.largest) else ()
    also = dict.fromkeys((*ALWAYS, *quasi, *selection.criteria, *cv))
    if planned.imputations:
        qrs = [qr, *map(SharedQR, planned.imputations.samples[1:])]
        comparison = compare_pooled(selection, qrs, also)
    else:
        comparison = compare(selection, qr, also)
    standings = weigh(comparison.standings, selection.criteria, sample)
    by = weighing_criterion(selection.criteria)
    summed = () if planned.imputations else comparison.searches  # They are of a single data set.
    standings, subsets = weigh_subsets(standings, summed, by, qr)
    if not any(standing.fit for standing in standings):
        reasons = "".join(f"\n  {s.name}: {s.reason}" for s in standings[:20])
        raise Unfittable(f"{study.where('models')}: no candidate could be fitted.{reasons}")
    return _conclude(planned, qr, comparison, standings, subsets, new)


def choosing(result: StudyResult, name: str) -> StudyResult:
    """Return the result that the study would have with `choose: name`, without fitting again."""
    model = next(model for model in result.models if model.name == name)
    if model.fit is None or model.fit.flaw:
        raise InputError(f"'{name}' has no usable fit: {model.standing.reason}")
    study = replace(result.study, spec=result.study.spec.model_copy(update={"choose": name}))
    planned, standings = replace(result.plan, study=study), [m.standing for m in result.models]
    new = new_rows(study, planned.dataset.sample.table)
    with threadpool_limits(1, "blas"):
        return _conclude(
            planned, result.qr, result.comparison, standings, result.subset_weights, new, result
        )


def _conclude(
    planned: Plan,
    qr: SharedQR,
    comparison: Comparison,
    standings: Sequence[RankedModel],
    subsets: tuple[SubsetWeights, ...],
    new: Table | None,
    earlier: StudyResult | None = None,
) -> StudyResult:
    """Choose a model, and work out all that follows. `earlier` chose another, and saves work."""
    study, selection, sample = planned.study, planned.selection, planned.dataset.sample
    chosen = _choose(study, standings)
    known = {model.name: model for model in earlier.models} if earlier else {}
    if new is not None and chosen and chosen.fit:
        with located(study.where("predict")):
            new = with_lags(new, sample.lags, sample.table.columns, sample.table.columns)
            require(
                new,
                inputs(chosen.fit),
                sample.table.columns,
                grouping_columns(s.fit for s in standings),
            )
            require_within(planned.dataset.bounds, new, sample.table.columns)
    limit, models = study.spec.report.detail, []
    beside = [own[0] for own in by_quantile(standings).values()]
    with progress.track("Diagnosing", len(standings)) as advance:
        for standing in standings:
            leading = standing.rank is not None and (limit == "all" or standing.rank <= limit)
            model, detailed = known.get(standing.name), leading or standing in (chosen, *beside)
            if model is None or (detailed and not model.detail):
                model = infer(planned, comparison, standing, qr, new, detailed)
            models.append(model)
            advance(1)
    yardstick = None
    if planned.dataset.test:
        fits = [model.fit for model in models]
        errors = test_errors.of_each(fits, planned.dataset, selection)
        models = [replace(model, test=own) for model, own in zip(models, errors, strict=True)]
        if chosen and chosen.fit:
            yardstick = test_errors.yardstick(chosen.fit, planned.dataset, selection)
    weighed = replace(comparison, standings=tuple(standings))
    final = next((model for model in models if model.standing is chosen), None)
    dependence = final.safeguards.dependence if final and final.safeguards else []
    clusters = next((found.by for found in dependence), None)
    resampled = stability(
        weighed, chosen, qr, study.spec.stability, clusters, earlier.stability if earlier else None
    )
    tests = nested_tests(
        study.spec.nested_tests,
        [entrant for entrant in selection.entrants if isinstance(entrant, Candidate)],
        {model.name: (model.fit, model.covariance) for model in models if model.fit},
        qr,
    )
    notes = [warning("nested test", test.name, reason=test.reason) for test in tests if test.reason]
    checks = check_model(final.safeguards.context) if final and final.safeguards else ()
    if final and isinstance(final.fit, Penalised):
        checks = check_penalised(final.fit, qr, study.spec.seed)
    notes += [check.warning() for check in checks if check.level == "problem"]
    dropped = dropped_rows.compare_dropped(planned.dataset, planned.target, selection)
    notes += dropped_rows.warnings(dropped, planned.dataset)
    if final and final.fit and (names := planned.dataset.filled_in(final.fit.model.design.inputs)):
        notes.append(warning("filled", names=names))
    if planned.imputations:
        rows, complete = sample.rows, planned.dataset.complete_cases.rows
        notes.append(warning("imputed", rows=rows, complete=complete, sets=study.spec.imputations))
    return StudyResult(
        plan=planned,
        qr=qr,
        comparison=comparison,
        models=tuple(models),
        chosen=final,
        searches=comparison.searches,
        stability=resampled,
        nested_tests=tests,
        new_rows=new,
        averaged=None if new is None else average(models, subsets, new, qr),
        subset_weights=subsets,
        warnings=(*planned.warnings, *notes, *warnings(weighed, resampled)),
        assumptions=checks,
        test=yardstick,
        dropped=dropped,
    )


def _choose(study: Study, standings: Sequence[RankedModel]) -> RankedModel | None:
    if (name := study.spec.choose) is None:
        return standings[0] if standings[0].rank else None
    named = next((standing for standing in standings if standing.name == name), None)
    if named and named.fit and not named.fit.flaw:
        return named
    reason = named.reason if named else "the search found fewer models than that."
    raise InputError(f"{study.where('choose')}: '{name}' cannot be the final model: {reason}")


def infer(
    planned: Plan,
    comparison: Comparison,
    standing: RankedModel,
    qr: SharedQR,
    new: Table | None,
    detailed: bool,
) -> ModelResult:
    fit, spec = standing.fit, planned.study.spec
    if fit is None:
        return ModelResult(standing)
    if fit.completions:
        return _infer_pooled(planned, comparison, standing, qr, new, detailed)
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
            spec,
            planned.dataset,
            comparison,
            standing.candidate,
            fit,
            every,
            diagnostics,
            vif,
        )
        safeguards = Safeguards(context, covariance)
    table = anova.sequential(fit, qr) if isinstance(fit, Nestable) else ()
    if fit.model.design.random and covariance:
        table = anova.by_wald(covariance, is_marginal=False)
    detail = Detail(
        anova=table,
        diagnostics=diagnostics,
        vif=vif,
    )
    return _predicting(replace(model, detail=detail, safeguards=safeguards), planned, qr, new)


def _infer_pooled(
    planned: Plan,
    comparison: Comparison,
    standing: RankedModel,
    qr: SharedQR,
    new: Table | None,
    detailed: bool,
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
    first = infer(planned, comparison.on_completion(0), own, qr, None, detailed)
    assert first.detail is not None
    safeguards = first.safeguards and replace(first.safeguards, pooled=covariance)
    detail = replace(
        first.detail,
        anova=anova.by_wald(covariance, False) if covariance and first.detail.anova else (),
    )
    return _predicting(replace(model, detail=detail, safeguards=safeguards), planned, qr, new)


def _predicting(model: ModelResult, planned: Plan, qr: SharedQR, new: Table | None) -> ModelResult:
    if not (new and model.detail):
        return model
    found = model.rule(planned, qr).predict(new, model.covariance)
    return replace(model, detail=replace(model.detail, predictions=found))


def average(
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
