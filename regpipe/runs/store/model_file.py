"""model.json: a chosen model as data, from which rows are scored with no study and no refit.

It holds no fitted row, but for the last periods of any column that is lagged, and the value of
any column that had only one.
"""

import json
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np

from regpipe.errors import InputError
from regpipe.inference.domain import Domain
from regpipe.inference.prediction_limits import EmpiricalLimits, OverdispersedLimits
from regpipe.inference.predictions import PredictionRule
from regpipe.models import Covariance, ErrorSpec, Storable, WeightedQR
from regpipe.models.stepped_df import SteppedDf
from regpipe.planning.scoring import ScoringModel
from regpipe.planning.subject import Subject
from regpipe.runs.store.plain_data import Nodes, plain, read_nodes, restored
from regpipe.runs.store.stored_model import fit_data, read_fit
from regpipe.sample.bounds import Bound
from regpipe.sample.lags import Lags, Window
from regpipe.sample.periods import Calendar
from regpipe.study.data_keys import ColumnSpec
from regpipe.table import Column, Frame

MODEL = "model.json"
FORMAT = 1
_LIMITS: dict[str, Any] = {"empirical": EmpiricalLimits, "overdispersed": OverdispersedLimits}


def can_save(model: ScoringModel) -> bool:
    return isinstance(model.rule.fit, Storable) and not model.rule.fit.flaw


def to_bytes(model: ScoringModel) -> bytes:
    rule, own, nodes = model.rule, model.subject, Nodes()
    assert isinstance(rule.fit, Storable)
    data = {
        "regpipe_model": FORMAT,
        "name": model.name,
        "formula": model.formula,
        "columns": [[n, spec.model_dump(exclude_defaults=True)] for n, spec in model.specs.items()],
        "notation": model.notation,
        "fit": fit_data(rule.fit, nodes) | rule.fit.scoring_state(),
        "covariance": rule.covariance and _covariance_data(rule.covariance),
        "limits": rule.limits and _limits_data(rule.limits),
        "domain": _domain_data(rule.domain),
        "lags": model.lags and _lags_data(model.lags.tail()),
        "subject": [list(own.constants.items()), own.varying, own.by, own.file],
        "bounds": [[b.column, b.key, b.text, b.limit, b.expression] for b in model.bounds],
    }
    written = plain(data, nodes) | {"nodes": plain(nodes.listed)}
    return json.dumps(written, separators=(",", ":"), allow_nan=False).encode()


def from_bytes(content: bytes, where: str) -> ScoringModel:
    try:
        stored = json.loads(content)
        if stored["regpipe_model"] > FORMAT:
            raise InputError(f"{where} was written by a newer regpipe. Upgrade regpipe.")
        return _model(stored)
    except (ValueError, LookupError, TypeError, AttributeError, AssertionError, RecursionError):
        raise InputError(f"{where} is not a model that regpipe saved, or is damaged.") from None


def _model(stored: Mapping[str, Any]) -> ScoringModel:
    nodes = read_nodes(stored["nodes"])
    data = restored(stored, nodes)
    fit, limits = read_fit(data["fit"], nodes), data["limits"]
    rule = PredictionRule(
        fit,
        data["covariance"] and _covariance(fit, data["covariance"]),
        limits and _LIMITS[limits["kind"]](fit, **_arrays(limits["fields"], but="columns")),
        _domain(data["domain"]),
    )
    specs = {name: ColumnSpec.model_validate(spec) for name, spec in data["columns"]}
    notation = {
        key: str(data["notation"][key]) for key in {"decimal", "dates"} & {*data["notation"]}
    }
    lags = data["lags"] and _lags(data["lags"])
    bounds = [Bound(*bound) for bound in data["bounds"]]
    name, formula = str(data["name"]), str(data["formula"])
    constants, varying, by, file = data["subject"]
    subject = Subject(dict(constants), tuple(varying), by, str(file))
    return ScoringModel(name, formula, rule, specs, notation, lags, bounds, subject)


def _arrays(data: Mapping[str, Any], but: str = "") -> dict[str, Any]:
    return {
        key: np.array(value, float) if isinstance(value, tuple) and key != but else value
        for key, value in data.items()
    }


def _covariance_data(own: Covariance) -> dict[str, Any]:
    data = {"df": own.df, "middle": own.middle, "sensitivity": own.sensitivity}
    if not (isinstance(own.fit, WeightedQR) and own.inverse_factor is own.fit.inverse_factor):
        data["inverse_factor"] = own.inverse_factor
    return data | ({"edges": own.edges, "steps": own.steps} if isinstance(own, SteppedDf) else {})


def _covariance(fit: Storable, data: Mapping[str, Any]) -> Covariance:
    parts = _arrays(data)
    if "inverse_factor" not in parts:
        assert isinstance(fit, WeightedQR)
        parts["inverse_factor"] = fit.inverse_factor
    return (SteppedDf if "steps" in parts else Covariance)(fit, ErrorSpec("stored"), **parts)


def _limits_data(limits: Any) -> dict[str, Any]:
    kind = next(name for name, own in _LIMITS.items() if isinstance(limits, own))
    return {"kind": kind, "fields": {f.name: getattr(limits, f.name) for f in fields(limits)[1:]}}


def _frame_data(frame: Frame) -> list[Any]:
    """Users' names are never keys, since a key such as "float" has a meaning of its own."""
    return [[name, c.values, c.kind, c.levels, c.ordered] for name, c in frame.items()]


def _frame(data: Any) -> dict[str, Column]:
    return {name: Column(np.array(values, float), *rest) for name, values, *rest in data}


def _domain_data(domain: Domain) -> dict[str, Any]:
    pairs = {
        name: list(getattr(domain, name).items())
        for name in ("inputs", "ranges", "aliases", "fills")
    }
    same = {name: getattr(domain, name) for name in ("groups", "future", "lags", "max_leverage")}
    return {"columns": _frame_data(domain.columns), **pairs, **same}


def _domain(data: Mapping[str, Any]) -> Domain:
    return Domain(
        columns=_frame(data["columns"]),
        inputs=dict(data["inputs"]),
        groups=data["groups"],
        ranges=dict(data["ranges"]),
        future=data["future"],
        lags=data["lags"],
        max_leverage=data["max_leverage"],
        aliases={column: (np.array(weights), size) for column, (weights, size) in data["aliases"]},
        fills={fill: (had_gaps, np.array(seen)) for fill, (had_gaps, seen) in data["fills"]},
    )


def _lags_data(lags: Lags) -> dict[str, Any]:
    return {
        "columns": _frame_data(lags.columns),
        "time": lags.time,
        "group": lags.group,
        "calendar": [lags.calendar.step, lags.calendar.weekdays, lags.calendar.code],
        "windows": [[name, w.of, w.nearest, w.farthest] for name, w in lags.windows.items()],
    }


def _lags(data: Mapping[str, Any]) -> Lags:
    columns = _frame(data["columns"])
    usable = np.ones(len(columns[data["time"].columns[0]].values), bool)
    lags = Lags(columns, data["time"], data["group"], usable, Calendar(*data["calendar"]))
    return replace(lags, windows={name: Window(*rest) for name, *rest in data["windows"]})
