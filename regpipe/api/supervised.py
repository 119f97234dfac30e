"""Running a study on predictors X and a response y that come apart, as scikit-learn gives them."""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from regpipe import runner
from regpipe.api import predicting
from regpipe.api.sources import headings, index_of, table_of
from regpipe.api.stored import StoredModel
from regpipe.api.study_result import Result
from regpipe.data.formats.dataframe import InMemory
from regpipe.errors import Faults, InputError, listing
from regpipe.frozen import frozen
from regpipe.inference.predictions import rule_for
from regpipe.planning.parsed import columns_behind, parse_study
from regpipe.planning.scoring import ScoringModel
from regpipe.result import StudyResult
from regpipe.runs.scoring_run import Loaded
from regpipe.study.study import Study, study_of
from regpipe.table import Array, Indices


@frozen(eq=False)
class Trained:
    result: Result
    model: StoredModel
    rows: Indices  # The rows of X that were fitted.
    response: Array  # What the model predicts, as it is in those rows.
    is_binomial: bool


def with_keys(study: Study, keys: Mapping[str, Any]) -> Study:
    """Return the study with these keys in place of its own."""
    if not keys:
        return study
    changed = study_of({**study.document.content, **keys}, study.name, study.folder)
    return replace(changed, allowed=study.allowed)


def unused_name(name: str, taken: Collection[str]) -> str:
    return unused_name(f"{name}_", taken) if name in taken else name


def train(study: Study, x: InMemory, y: Any, weights: Array | None) -> Trained:
    """Run a study on `x`, with `y` as the one column of its left side that `x` lacks."""
    added = {_response_name(study, headings(x)): y}
    if weights is not None:
        if study.spec.weights:
            raise InputError("give `sample_weight` or the study's `weights`, but not both.")
        name = unused_name("sample_weight", [*headings(x), *added])
        study, added = with_keys(study, {"weights": name}), {**added, name: weights}
    frame = _with_columns(x, added)
    found = runner.run(study, table_of(frame, study.spec.columns, study.spec.data.missing))
    model, sample = _scoring_model(found), found.dataset.sample
    fit = model.rule.fit
    return Trained(
        result=Result(found, index_of(frame)),
        model=StoredModel(Loaded(model)),
        rows=sample.table_rows(np.arange(sample.rows)),
        response=sample.evaluate(fit.model.response.target.expression).values,
        is_binomial=fit.family.outcome == "proportion",
    )


def predicted_means(model: StoredModel, x: InMemory) -> Array:
    """Return each row's mean or, from a model that has none, its median or quantile."""
    found = model.predict(x).reset_index(drop=True)
    if len(reasons := found["reason"].dropna()):
        raise InputError(
            f"{len(reasons):,} of the {len(found):,} rows of X cannot be predicted. In the first, "
            f"at position {reasons.index[0]}, {reasons.iloc[0]}. With impute='simple', rows with "
            "gaps (NaN) or new levels are predicted too."
        )
    return found["mean"].fillna(found["fit"]).to_numpy(float, copy=True)


def _response_name(study: Study, predictors: Collection[str]) -> str:
    faults = Faults()
    written = parse_study(study, faults)
    faults.raise_any()
    names = columns_behind([written.models[0].left], written)
    absent = [name for name in names if name not in predictors]
    if len(absent) != 1:
        found = f"X lacks {listing(absent)}" if absent else "X has every column that it names"
        raise InputError(
            f"{written.models[0].where}: the left side must name exactly one column that is not "
            f"in X, which stands for y, but {found}."
        )
    return absent[0]


def _with_columns(frame: InMemory, columns: Mapping[str, Any]) -> InMemory:
    if isinstance(frame, pd.DataFrame):
        return frame.assign(**columns)
    for name, values in columns.items():
        frame = frame.append_column(name, pa.array(values))
    return frame


def _scoring_model(found: StudyResult) -> ScoringModel:
    """Return the chosen model or, if none could be ranked, the first fit, with no intervals."""
    if found.chosen:
        return predicting.scoring_model(found, found.chosen, average=False)
    # A perfect fit has no likelihood to rank by, yet it predicts, as R's does.
    first = next(model for model in found.models if model.fit)
    assert first.fit is not None
    warnings.warn(
        f"No candidate is ranked, so '{first.name}' predicts, though {first.standing.reason}",
        stacklevel=4,
    )
    rule = rule_for(first.fit, None, None, found.qr)
    return found.scoring_model(first, replace(rule, domain=replace(rule.domain, aliases={})))
