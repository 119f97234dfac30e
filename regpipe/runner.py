"""Run a study. This is the pipeline's table of contents, and it writes nothing."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from regpipe.errors import InputError, StudyWarning, Unfittable, located
from regpipe.inference import dropped_rows
from regpipe.inference.assumptions import (
    AssumptionCheck,
    check_model,
    check_penalised,
)
from regpipe.inference.domain import grouping_columns, inputs
from regpipe.inference.nested_pairs import nested_tests
from regpipe.model_results import averaged_predictions, infer_all
from regpipe.models import Fit, Penalised, SharedQR
from regpipe.planning.new_rows import new_rows, require, require_within, with_lags
from regpipe.planning.plan import Plan, plan
from regpipe.result import ModelResult, StudyResult
from regpipe.selection.candidates import Candidate
from regpipe.selection.comparison import Comparison, compare
from regpipe.selection.mallows import with_cp_variance
from regpipe.selection.overdispersion import with_c_hat
from regpipe.selection.ranking import RankedModel, weigh, weighing_criterion
from regpipe.selection.ranking_warnings import warnings
from regpipe.selection.stability import stability
from regpipe.selection.subset_sums import Ahead, summed_ahead
from regpipe.selection.subset_weights import SubsetWeights, weigh_subsets
from regpipe.study.study import Study
from regpipe.table import Table
from regpipe.templating import warning
from regpipe.workers import one_blas_thread

if TYPE_CHECKING:
    from regpipe.inference.test_errors import Yardstick


def run(study: Study, table: Table | None = None) -> StudyResult:
    """Run on `table` if it is given, and otherwise on the study's `data`."""
    # Once glibc has freed a block this large, it reuses smaller ones and stops paging each in anew.
    np.empty(31 << 20, np.uint8)
    with one_blas_thread():
        planned = _impute(plan(study, table))
        new, qr = new_rows(planned.study, planned.dataset.table), SharedQR(planned.dataset.sample)
        selection = with_cp_variance(with_c_hat(planned.selection, qr), qr)
        planned = replace(planned, selection=selection)
        with _summed_ahead(planned, qr) as ahead:
            comparison = _compare(planned, qr)
            standings, subsets = _weigh(planned, comparison, qr, ahead)
        return _conclude(planned, qr, comparison, standings, subsets, new)


def choosing(result: StudyResult, name: str) -> StudyResult:
    """Return the result that the study would have with `choose: name`, without fitting again."""
    model = next(model for model in result.models if model.name == name)
    if model.fit is None or model.fit.flaw:
        raise InputError(f"'{name}' has no usable fit: {model.standing.reason}")
    study = replace(result.study, spec=result.study.spec.model_copy(update={"choose": name}))
    planned, standings = replace(result.plan, study=study), [m.standing for m in result.models]
    new = new_rows(study, planned.dataset.sample.table)
    with one_blas_thread():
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
    spec, weighed = planned.study.spec, replace(comparison, standings=tuple(standings))
    chosen = _choose(planned.study, standings)
    if new is not None and chosen and chosen.fit:
        new = _ready_to_predict(planned, new, chosen.fit, standings)

    known = earlier.models if earlier else ()
    models = infer_all(planned, comparison, standings, chosen, qr, new, known)
    models, yardstick = _on_test_rows(planned, models, chosen)
    final = next((model for model in models if model.standing is chosen), None)

    dependence = final.safeguards.dependence if final and final.safeguards else []
    clusters = next((found.by for found in dependence), None)
    before = earlier.stability if earlier else None
    resampled = stability(weighed, chosen, qr, spec.stability, clusters, before)

    fixed = [entrant for entrant in planned.selection.entrants if isinstance(entrant, Candidate)]
    fitted = {model.name: (model.fit, model.covariance) for model in models if model.fit}
    tests = nested_tests(spec.nested_tests, fixed, fitted, qr)
    checks = _check(final, qr, spec.seed) if final else ()
    dropped = dropped_rows.compare_dropped(planned.dataset, planned.target, planned.selection)

    return StudyResult(
        plan=planned,
        qr=qr,
        comparison=comparison,
        models=tuple(models),
        chosen=final,
        stability=resampled,
        nested_tests=tests,
        new_rows=new,
        averaged=None if new is None else averaged_predictions(models, subsets, new, qr),
        warnings=(
            *planned.warnings,
            *(warning("nested test", t.name, reason=t.reason) for t in tests if t.reason),
            *(check.warning() for check in checks if check.level == "problem"),
            *dropped_rows.warnings(dropped, planned.dataset),
            *_gap_warnings(planned, final.fit if final else None),
            *warnings(weighed, resampled),
        ),
        assumptions=checks,
        subset_weights=subsets,
        test=yardstick,
        dropped=dropped,
    )


def _impute(planned: Plan) -> Plan:
    if not (planned.dataset.to_impute and planned.selection.models):
        return planned
    from regpipe.inference.imputation.chains import impute

    made = impute(planned.study, planned.dataset, planned.selection)
    dataset = replace(planned.dataset, sample=made.samples[0])
    return replace(planned, dataset=dataset, imputations=made)


def _compare(planned: Plan, qr: SharedQR) -> Comparison:
    if not planned.imputations:
        return compare(planned.selection, qr, planned.computed_criteria)
    from regpipe.selection.pooled_ranking import compare_pooled

    qrs = [qr, *map(SharedQR, planned.imputations.samples[1:])]
    return compare_pooled(planned.selection, qrs, planned.computed_criteria)


def _summed_ahead(planned: Plan, qr: SharedQR) -> AbstractContextManager[Ahead]:
    if planned.imputations:  # `_weigh` then sums nothing.
        return nullcontext({})
    return summed_ahead(planned.selection, weighing_criterion(planned.selection.criteria), qr)


def _weigh(
    planned: Plan, comparison: Comparison, qr: SharedQR, ahead: Ahead
) -> tuple[list[RankedModel], tuple[SubsetWeights, ...]]:
    """Give Akaike weights to the candidates, and to the subsets that the searches do not show."""
    standings, criteria = comparison.standings, planned.selection.criteria
    if not any(standing.fit for standing in standings):
        reasons = "".join(f"\n  {s.name}: {s.reason}" for s in standings[:20])
        raise Unfittable(f"{planned.study.where('models')}: no candidate could be fitted.{reasons}")
    summed = () if planned.imputations else comparison.searches  # They are of a single data set.
    weighed = weigh(standings, criteria, qr.sample)
    return weigh_subsets(weighed, summed, weighing_criterion(criteria), qr, ahead)


def _choose(study: Study, standings: Sequence[RankedModel]) -> RankedModel | None:
    if (name := study.spec.choose) is None:
        return standings[0] if standings[0].rank else None
    named = next((standing for standing in standings if standing.name == name), None)
    if named and named.fit and not named.fit.flaw:
        return named
    reason = named.reason if named else "the search found fewer models than that."
    raise InputError(f"{study.where('choose')}: '{name}' cannot be the final model: {reason}")


def _ready_to_predict(
    planned: Plan, new: Table, chosen: Fit, standings: Sequence[RankedModel]
) -> Table:
    """Give the new rows their lags, and refuse them unless they suit the chosen model."""
    dataset, columns = planned.dataset, planned.dataset.table.columns
    with located(planned.study.where("predict")):
        new = with_lags(new, dataset.sample.lags, columns, columns)
        require(new, inputs(chosen), columns, grouping_columns(s.fit for s in standings))
        require_within(dataset.bounds, new, columns)
    return new


def _on_test_rows(
    planned: Plan, models: list[ModelResult], chosen: RankedModel | None
) -> tuple[list[ModelResult], "Yardstick | None"]:
    """Add each candidate's errors on any test rows, and compare the chosen one with no model."""
    if not planned.dataset.test:
        return models, None
    from regpipe.inference.test_errors import of_each, yardstick

    errors = of_each([model.fit for model in models], planned.dataset, planned.selection)
    models = [replace(model, test=own) for model, own in zip(models, errors, strict=True)]
    fit = chosen.fit if chosen else None
    return models, yardstick(fit, planned.dataset, planned.selection) if fit else None


def _check(chosen: ModelResult, qr: SharedQR, seed: int) -> tuple[AssumptionCheck, ...]:
    if isinstance(chosen.fit, Penalised):
        return check_penalised(chosen.fit, qr, seed)
    own = chosen.safeguards
    return check_model(own.context, own.are_robust) if own else ()


def _gap_warnings(planned: Plan, chosen: Fit | None) -> Iterator[StudyWarning]:
    dataset, sets = planned.dataset, planned.study.spec.imputations
    if chosen and (names := dataset.filled_in(chosen.model.design.inputs)):
        yield warning("filled", names=names)
    if planned.imputations:
        complete = dataset.complete_cases.rows
        yield warning("imputed", rows=dataset.sample.rows, complete=complete, sets=sets)
