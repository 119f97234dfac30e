"""Predicting new rows from any candidate. This needs no pandas, so that the command is quick."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from threadpoolctl import threadpool_limits

from regpipe import runner
from regpipe.errors import InputError, suggestion
from regpipe.formatting import percentile
from regpipe.inference.predictions import grouping_columns, inputs, known_groups, predict
from regpipe.models import GroupEffects
from regpipe.planning.new_rows import require, with_lags
from regpipe.result import ModelResult, StudyResult
from regpipe.study.report_keys import ReportSpec
from regpipe.study.schema import Stability
from regpipe.study.study import Study
from regpipe.table import Array, Table

Columns: TypeAlias = dict[str, Array | Sequence[str | None]]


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
    """Add the diagnostics that only the leading candidates get during a run."""
    if model.detail:
        return model
    if model.fit is None or model.fit.flaw:
        raise InputError(f"'{model.name}' has no usable fit: {model.standing.reason}")
    with threadpool_limits(1, "blas"):
        return runner.infer(
            result.plan, result.comparison, model.standing, result.qr, None, detailed=True
        )


def needed(result: StudyResult, model: ModelResult, average: bool) -> list[str]:
    """List the columns that new rows must have."""
    others = [m for m in result.models if average and m.standing.weight > runner.NEGLIGIBLE]
    names = [name for m in (model, *others) if m.fit for name in inputs(m.fit)]
    for subsets in result.subset_weights:
        if average and subsets.weight > runner.NEGLIGIBLE:
            names += [name for e in subsets.searched.scope.design.inputs for name in e.columns]
    return list(dict.fromkeys(names))


def predictions(result: StudyResult, model: ModelResult, new: Table, average: bool) -> Columns:
    """Give one value per row under each heading. A row that has no prediction has a reason."""
    model = in_detail(result, model)
    assert model.fit is not None
    assert model.detail is not None
    groups = grouping_columns(m.fit for m in (result.models if average else [model]))
    wanted, sample = needed(result, model, average), result.dataset.sample
    new = with_lags(new, sample.lags, sample.table, wanted)
    require(new, wanted, sample.table, groups)
    with threadpool_limits(1, "blas"):
        found = predict(
            model.fit,
            model.covariance,
            new,
            result.qr,
            model.detail.diagnostics.max_leverage,
            model.safeguards,
        )
        averaged = (
            runner.average(result.models, result.subset_weights, new, result.qr)
            if average
            else None
        )
    if average and averaged is None:
        raise InputError("no candidate has an Akaike weight, so there is nothing to average.")
    tau, is_linear = model.fit.model.estimator.quantile, model.fit.model.response.shape == "linear"
    statistic = "mean" if is_linear and not tau else percentile(tau or 0.5)
    columns: Columns = {"fit": found.fit, "fit_is": [statistic] * new.rows}
    columns |= found.columns()
    columns |= {f"p_{level}": values for level, values in found.probabilities.items()}
    columns |= {} if averaged is None else {"averaged_mean": averaged}
    if isinstance(model.fit, GroupEffects):
        columns["new_group"] = _new_groups(model.fit, new, result.dataset.table)
    return columns | {"extrapolation": found.extrapolations, "reason": found.reasons}


def _new_groups(fit: GroupEffects, new: Table, old: Table) -> list[str | None]:
    """Name, for each row, the groupings in which it has no fitted group."""
    labels = np.array([table.grouping.label for table in fit.tables])
    is_new = ~np.array(known_groups(fit, new, old)).T
    patterns, which = np.unique(is_new, axis=0, return_inverse=True)
    texts = [", ".join(labels[pattern]) or None for pattern in patterns]
    return [texts[j] for j in which.ravel().tolist()]
