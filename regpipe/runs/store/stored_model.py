"""A fitted model as plain data, so that a later run can apply it to rows that it never saw.

Its expressions hold all that was learnt from the data: levels, centres, knots.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from regpipe.formula import (
    Expression,
    design,
    expand,
    parse,
)
from regpipe.formula.groups import Grouping
from regpipe.frozen import frozen
from regpipe.models import (
    Covariance,
    ErrorSpec,
    Model,
    Response,
    Restoring,
    Storable,
    Target,
    WeightedQR,
    estimator_for,
    family,
)
from regpipe.models.group_effects import GroupEffects, GroupTable
from regpipe.runs.store.plain_data import Nodes, plain, read_nodes, restored

if TYPE_CHECKING:
    from regpipe.result import ModelResult

MAX_COEFFICIENTS = 300  # The covariance grows with the square.
MAX_GROUP_NUMBERS = 1_000_000  # In all the groups' tables: about 20 MB of JSON.
_GROUP_ARRAYS = ("keys", "sizes", "effects", "covariance", "variances", "pulls", "penalties")


@frozen(eq=False)
class StoredModel:
    name: str
    fit: Storable  # It can predict. It has no likelihood, and no aliased columns.
    covariance: Covariance | None
    variables: tuple[Expression, ...]  # Undefined in a row that the model cannot predict.
    weights: Expression | None

    @property
    def inputs(self) -> list[str]:
        """List the file's columns that it reads, the response included."""
        groups = [part for table in tables_of(self.fit) for part in table.grouping.parts]
        parts = [*self.variables, *groups, self.fit.model.response.expression, self.weights]
        return list(dict.fromkeys(name for part in parts if part for name in part.columns))


def tables_of(fit: Storable) -> tuple[GroupTable, ...]:
    return fit.tables if isinstance(fit, GroupEffects) else ()


def can_store(model: "ModelResult") -> bool:
    fit = model.fit
    if not isinstance(fit, Storable) or fit.flaw or not 0 < fit.rank <= MAX_COEFFICIENTS:
        return False
    arrays = (getattr(table, name) for table in tables_of(fit) for name in _GROUP_ARRAYS)
    return sum(map(np.size, arrays)) <= MAX_GROUP_NUMBERS


def signature(model: "ModelResult") -> str:
    """Write what makes it the same model in another run, whatever its name is there."""
    candidate = model.standing.candidate
    formula, family = candidate.formula, candidate.family
    terms = ["1" if formula.intercept else "0", *sorted(formula.labels)]
    left = candidate.text.removesuffix(candidate.right)
    method = candidate.estimator
    named = "" if method == estimator_for(None, family, formula) else f", {method}"
    if formula.zero:
        named += f", zeros ~ {' + '.join(sorted(formula.zero.right.split(' + ')))}"
    return f"{left}{' + '.join(terms)}{formula.bars}, {family.name}, {family.link}{named}"


def to_data(model: "ModelResult", weights: Expression | None) -> dict[str, Any]:
    fit, nodes = model.fit, Nodes()
    assert isinstance(fit, Storable)
    own = {
        "name": model.name,
        "signature": signature(model),
        "variables": [*map(nodes.add, fit.model.design.inputs)],
        "weights": nodes.add(weights),
        **fit_data(fit, nodes),
        **_covariance_data(fit, model.covariance),
    }
    return dict(plain(own, nodes)) | {"nodes": plain(nodes.listed)}


def from_data(stored: Mapping[str, Any]) -> StoredModel:
    nodes = read_nodes(stored["nodes"])
    data = restored(stored, nodes)
    fit, variables = read_fit(data, nodes), tuple(nodes[j] for j in data["variables"])
    return StoredModel(data["name"], fit, _covariance(fit, data), variables, nodes[data["weights"]])


def fit_data(fit: Storable, nodes: Nodes) -> dict[str, Any]:
    response, made = fit.model.response, fit.model.design
    weighted = (
        {"factor": fit.factor, "dispersion": fit.dispersion} if isinstance(fit, WeightedQR) else {}
    )
    return {
        "family": [fit.model.family.name, fit.model.family.link],
        "terms": [made.names[j] for j in fit.kept],
        "columns": [*map(nodes.add, fit.columns)],
        "offset": nodes.add(made.offset),
        "zero": made.zero and _zero_data(made.zero, nodes),
        "target": nodes.add(response.target.expression),
        "left": nodes.add(response.expression),
        "slope": nodes.add(response.slope),
        "inverse": nodes.add(response.inverse),
        "shape": response.shape,
        "log_unit": response.log_unit,
        "anchor": response.anchor,
        "level": fit.model.level,
        "n": fit.n,
        "estimates": fit.estimates,
        **weighted,
        "method": fit.model.estimator.name,
        "options": fit.model.estimator.options,
        **fit.state(),
        "groups": [_table_data(table, nodes) for table in tables_of(fit)],
    }


def read_fit(data: Mapping[str, Any], nodes: Mapping[int | None, Any]) -> Storable:
    response = Response(
        label="",
        expression=nodes[data["left"]],
        target=Target("", nodes[data["target"]]),
        slope=nodes[data["slope"]],
        inverse=nodes[data["inverse"]],
        shape=data["shape"],
        log_unit=data["log_unit"],
        anchor=data["anchor"],
    )
    columns, unused = tuple(nodes[j] for j in data["columns"]), expand(parse("y"), parse("1"), ())
    made = design.Design(unused, {}, columns, data["terms"], (), nodes[data["offset"]])
    if zero := data.get("zero"):
        own = tuple(nodes[j] for j in zero["columns"])
        part = replace(made, columns=own, names=zero["terms"], offset=nodes[zero["offset"]])
        made = replace(made, zero=part)
    distribution, rank = family(*data["family"]), len(columns)
    estimator = estimator_for(data.get("method"), distribution)  # Older runs name no method.
    estimator = estimator.with_options(data.get("options", {}))
    assert isinstance(estimator, Restoring)
    tables = tuple(_table(table, nodes) for table in data.get("groups", ()))
    more: dict[str, Any] = {"tables": tables} if tables else {}
    if "factor" in data:
        factor = np.array(data["factor"]).reshape(rank, rank)
        more |= {"factor": factor, "dispersion": data["dispersion"]}
    return estimator.restore(
        data,
        **more,
        model=Model(made, response, distribution, estimator, level=data.get("level", Model.level)),
        n=data["n"],
        kept=np.arange(rank),
        estimates=np.array(data["estimates"]),
    )


def _covariance_data(fit: Storable, covariance: Covariance | None) -> dict[str, Any]:
    if covariance is None:
        return {}
    if isinstance(fit, WeightedQR):
        return {"meat": covariance.middle if np.ndim(covariance.middle) else None}
    parts = ("df", "inverse_factor", "middle")
    return {"covariance": {name: getattr(covariance, name) for name in parts}}


def _covariance(fit: Storable, data: Mapping[str, Any]) -> Covariance | None:
    if isinstance(fit, WeightedQR):
        if data["meat"] is None:
            return fit.classical()
        return replace(fit.classical(), spec=ErrorSpec("robust"), middle=np.array(data["meat"]))
    if (own := data.get("covariance")) is None:
        return None
    middle = np.array(own["middle"]) if np.ndim(own["middle"]) else own["middle"]
    return Covariance(fit, ErrorSpec("robust"), own["df"], np.array(own["inverse_factor"]), middle)


def _zero_data(zero: design.Design, nodes: Nodes) -> dict[str, Any]:
    columns = [*map(nodes.add, zero.columns)]
    return {"terms": zero.names, "columns": columns, "offset": nodes.add(zero.offset)}


def _table_data(table: GroupTable, nodes: Nodes) -> dict[str, Any]:
    return {
        "label": table.grouping.label,
        "parts": [*map(nodes.add, table.grouping.parts)],
        "columns": [*map(nodes.add, table.columns)],
        "names": table.names,
        **{name: getattr(table, name) for name in _GROUP_ARRAYS},
    }


def _table(data: Mapping[str, Any], nodes: Mapping[int | None, Any]) -> GroupTable:
    return GroupTable(
        grouping=Grouping(data["label"], tuple(nodes[j] for j in data["parts"])),
        columns=tuple(nodes[j] for j in data["columns"]),
        names=data["names"],
        **{name: np.array(data[name], float) for name in _GROUP_ARRAYS},
    )
