"""Predicting new rows from any candidate. This needs no pandas, so that the command is quick."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from regpipe import runner
from regpipe.data.hashing import files
from regpipe.errors import ChecksFailed, InputError, suggestion
from regpipe.inference.domain import grouping_columns, inputs
from regpipe.model_results import NEGLIGIBLE, averaged_predictions, with_detail
from regpipe.planning.new_rows import require, require_within, types_of, with_lags
from regpipe.planning.scoring import Columns, ScoringModel
from regpipe.result import ModelResult, StudyResult
from regpipe.study.pipeline import DEFAULT_OUT
from regpipe.study.report_keys import ReportSpec
from regpipe.study.rerun_keys import Checks
from regpipe.study.schema import Stability
from regpipe.study.study import Study
from regpipe.table import Array, Table
from regpipe.workers import one_blas_thread


def selection_only(study: Study) -> Study:
    """Leave out the work that has no bearing on which model is chosen, or on its estimates."""
    less = {
        "stability": Stability(budget=0),
        "report": ReportSpec(detail=0),
        "nested_tests": (),
        "predict": None,
    }
    return replace(study, spec=study.spec.model_copy(update=less))


def find(result: StudyResult, name: str | None) -> ModelResult:
    """Find a candidate by its name or its formula. With no name, take the chosen one."""
    names = [model.name for model in result.models]
    if name is None:
        if result.chosen is None:
            first = result.models[0]
            raise InputError(f"no candidate is ranked. {first.name}: {first.standing.reason}")
        return result.chosen
    if name in names:
        return result.models[names.index(name)]
    for model in result.models:
        if model.standing.candidate.text.replace(" ", "") == name.replace(" ", ""):
            return model
    raise InputError(f"there is no candidate '{name}'. {suggestion(name, names)}")


def in_detail(result: StudyResult, model: ModelResult) -> ModelResult:
    """Return a candidate with its diagnostics, or refuse one that has no usable fit."""
    if model.detail:
        return model
    if model.fit is None or model.fit.flaw:
        raise InputError(f"'{model.name}' has no usable fit: {model.standing.reason}")
    with one_blas_thread():
        return with_detail(result, model)


def scoring_model(result: StudyResult, model: ModelResult, average: bool) -> ScoringModel:
    """To `average`, it reads the columns of the other candidates too."""
    with one_blas_thread():
        made = result.scoring_model(in_detail(result, model))
    made = replace(made, subject=replace(made.subject, neighbours=_neighbours(result.study)))
    return replace(made, specs=types_of(result.study, result.dataset.table)) if average else made


def _averaged_means(result: StudyResult, new: Table) -> Array:
    """Average the candidates' mean predictions by Akaike weight."""
    fits = [m.fit for m in result.models if m.fit and m.standing.weight > NEGLIGIBLE]
    needed, sample = [name for fit in fits for name in inputs(fit)], result.dataset.sample
    for subsets in result.subset_weights:
        if subsets.weight > NEGLIGIBLE:
            needed += subsets.searched.scope.design.sources
    new = with_lags(new, sample.lags, sample.table.columns, needed)
    require(new, dict.fromkeys(needed), sample.table.columns, grouping_columns(fits))
    require_within(result.dataset.bounds, new, {n: sample.table.columns[n] for n in needed})
    with one_blas_thread():
        means = averaged_predictions(result.models, result.subset_weights, new, result.qr)
    if means is None:
        raise InputError("no candidate has an Akaike weight, so there is nothing to average.")
    return means


def with_average(result: StudyResult, columns: Columns, new: Table) -> Columns:
    """Add the candidates' averaged means for the `new` rows, after the other numbers."""
    means = _averaged_means(result, new)
    last = {n: columns[n] for n in ("new_group", "extrapolation", "reason") if n in columns}
    return {n: c for n, c in columns.items() if n not in last} | {"averaged_mean": means} | last


def checked_run(study: Study, folder: Path | None = None) -> StudyResult:
    """Run a study to predict from, and raise `ChecksFailed` if its checks fail. Write nothing.

    It is compared with its last run in `folder` or else the default one, if it has such a run.
    """
    result, failed = run_and_check(study, folder or Path(DEFAULT_OUT) / study.name, runner.run)
    if failed:
        advice = "Nothing was predicted. To score with the last run that passed, name its folder."
        raise ChecksFailed("\n".join([*failed, advice]))
    return result


def run_and_check(
    study: Study, folder: Path, run: Callable[[Study], StudyResult]
) -> tuple[StudyResult, tuple[str, ...]]:
    """Return as much of a result as predicting needs, and the checks that it fails."""
    if study.spec.checks == Checks():
        return run(selection_only(study)), ()
    from regpipe.runs.execute import failed_checks

    result = run(study)
    return result, failed_checks(result, folder)


def _neighbours(study: Study) -> list[str]:
    """Name the data files that lie beside the study's own, and may be of other places."""
    own = files(study.spec.data, study.folder)
    if len(own) != 1 or not own[0].is_file():
        return []
    return [p.stem for p in own[0].parent.glob("*") if p.suffix == own[0].suffix and p != own[0]]
