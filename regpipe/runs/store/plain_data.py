"""Values, arrays and expressions as strict JSON that loses nothing, and back.

Reading can only build the operations in `OPERATIONS`, whose names and fields are in the format.
"""

import math
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from regpipe.formula import (
    Builtin,
    Constant,
    Expression,
    Read,
    bases,
    design,
    factors,
    fills,
    time_series,
)

MOST_WRITTEN_OUT = 2_000  # A larger array is kept as its bytes, which is many times as fast.

OPERATIONS: dict[str, type[Any]] = {
    "read": Read, "constant": Constant, "builtin": Builtin,
    "levels": factors.Levels, "intervals": factors.Intervals, "parse": factors.Parse,
    "cells": factors.Cells, "surface": bases.Surface,
    "powers": bases.Powers, "orthogonal": bases.Orthogonal, "spline": bases.Spline,
    "date part": time_series.DatePart, "stack": time_series.Stack,
    "pick": design.Pick, "indicator": design.Indicator, "contrast": design.Contrast,
    "fill": fills.Fill, "merge": fills.Merge,
}  # fmt: skip
_NAMES = {operation: name for name, operation in OPERATIONS.items()}


class Nodes:
    """Lists each distinct expression once, after its arguments."""

    def __init__(self) -> None:
        self.listed: list[object] = []
        self._positions: dict[Expression, int] = {}

    def add(self, expression: Expression | None) -> int | None:
        if expression is None:
            return None
        if expression not in self._positions:
            operation: Any = expression.operation
            arguments = [*map(self.add, expression.arguments)]
            self._positions[expression] = len(self.listed)
            own = {field.name: getattr(operation, field.name) for field in fields(operation)}
            self.listed.append([_NAMES[type(operation)], own, arguments])
        return self._positions[expression]


def read_nodes(listed: Sequence[Any]) -> dict[int | None, Any]:
    """Return the expressions by their positions. No position gives None."""
    nodes = dict[int | None, Any]({None: None})
    for position, (name, own, arguments) in enumerate(restored(listed)):
        nodes[position] = Expression(OPERATIONS[name](**own), *(nodes[a] for a in arguments))
    return nodes


def plain(value: Any, nodes: Nodes | None = None) -> Any:
    """Infinity becomes {"float": "inf"}, and an expression its position among the `nodes`."""
    if isinstance(value, tuple) and {*map(type, value)} == {str}:  # Levels, which may be many.
        return list(value)
    if isinstance(value, np.ndarray) and value.size > MOST_WRITTEN_OUT:
        return {"shape": value.shape, "float64": b64encode(value.astype("<f8").tobytes()).decode()}
    if isinstance(value, np.ndarray) and np.isfinite(value).all():
        return value.tolist()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else {"float": str(value)}
    if isinstance(value, Expression) and nodes:
        return {"node": nodes.add(value)}
    if isinstance(value, dict):
        return {key: plain(item, nodes) for key, item in value.items()}
    return [plain(item, nodes) for item in value] if isinstance(value, list | tuple) else value


def restored(value: Any, nodes: Mapping[int | None, Any] | None = None) -> Any:
    """Undo `plain`. A list becomes a tuple, and so does a small array."""
    if isinstance(value, Mapping):
        if value.keys() == {"float"}:
            return float(value["float"])
        if value.keys() == {"shape", "float64"} and isinstance(value["shape"], list | tuple):
            return np.frombuffer(b64decode(value["float64"]), "<f8").reshape(value["shape"])
        if nodes and value.keys() == {"node"} and isinstance(value["node"], int):
            return nodes[value["node"]]
        return {key: restored(item, nodes) for key, item in value.items()}
    is_list = isinstance(value, list | tuple)
    return tuple(restored(item, nodes) for item in value) if is_list else value
