"""What predicting needs to know of the fitted rows: which new rows are beyond them, and how."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from regpipe.errors import listing
from regpipe.formula import Expression, Scope, read, recode
from regpipe.formula.fills import fills_in
from regpipe.frozen import frozen
from regpipe.models import Fit, LinearPredictor, SharedQR, WeightedQR
from regpipe.models.linear_algebra import back_substitute, norms, solve
from regpipe.sample.blocks import Block
from regpipe.table import Array, Column, Frame, Mask, Table

Aliases = Mapping[Expression, tuple[Array, float]]


@frozen(eq=False)
class Domain:
    """The columns, ranges and levels that a model was fitted to. It holds none of the rows."""

    columns: Frame  # Empty: the kind and the levels of each of the file's columns that is read.
    inputs: Mapping[Expression, str]  # What a row must supply, with its name in a message.
    groups: Sequence[str]  # The columns that tell a row's groups.
    ranges: Mapping[str, tuple[float, float]]
    future: Sequence[str]  # The time and any dates: later values are what a forecast is for.
    lags: Sequence[str]
    max_leverage: float
    aliases: Aliases
    fills: Mapping[Expression, tuple[bool, Array]]  # Whether each met a gap, and the levels it met.

    def reasons(self, fit: Fit, block: Block, unestimable: Mask) -> Array:
        """Return why each row cannot be predicted, or None. A later reason replaces an earlier."""
        reasons = np.full(block.rows, None, dtype=object)
        if not self.fills:
            reasons[unestimable] = (
                "the data has no such combination of values, so the model cannot estimate it"
            )
        if isinstance(fit, LinearPredictor):
            text = "the data gives no estimate of the absorbed effect of"
            self._explain(reasons, ~fit.is_estimable(block), block, self.groups, text)
        for expression, label in self.inputs.items():
            column = block.column(expression)
            is_defined = np.asarray(np.isfinite(column.values.reshape(block.rows, -1)).all(axis=1))
            text = (
                "the model has not seen the level"
                if column.kind == "factor"
                else f"{label} is undefined at"
            )
            self._explain(reasons, ~is_defined, block, expression.columns, text)
        for name in fit.model.response.inputs:
            reasons[np.isnan(block.frame[name].values)] = self._missing(name)
        return reasons

    def notes(self, fit: Fit, block: Block, unestimable: Mask) -> Array:
        """Return how each row lies outside the fitted data, or None."""
        notes = np.full(block.rows, None, dtype=object)
        if isinstance(fit, WeightedQR) and np.isfinite(self.max_leverage):
            # A trend is not to count against a future row, and nor is the last time's season.
            far = self._is_far(fit, block)
            if self.future and far.any():
                far &= self._is_far(fit, self._as_if_now(block))
            notes[far] = "this combination of values is unlike any in the data"
        notes[unestimable] = "the data has no such combination of values"
        for fill, (had_gaps, seen) in self.fills.items():
            given, made = block.column(fill.arguments[0]), block.column(fill)
            is_gap, name = np.isnan(given.values), listing(fill.columns)
            if is_gap.any() and not had_gaps:
                stand_in = made.text(int(is_gap.argmax()))
                notes[is_gap] = f"{name} is missing, and was taken as {stand_in}"
            if given.levels:
                for row in np.flatnonzero(~np.isin(given.values, seen) & ~is_gap).tolist():
                    notes[row] = (
                        f"{name} = {given.text(row)} is new, and was taken as {made.text(row)}"
                    )
        for name, (low, high) in reversed(list(self.ranges.items())):
            column = block.frame[name]
            outside = (column.values < low) | ((column.values > high) & (name not in self.future))
            if outside.any():
                ends = f"is outside the data's {column.describe(low)} to {column.describe(high)}"
                found_at, which = np.unique(column.values[outside], return_inverse=True)
                texts = [f"{name} = {column.describe(value)} {ends}" for value in found_at.tolist()]
                notes[outside] = np.array(texts, dtype=object)[which]
        return notes

    def unestimable(self, fit: Fit, block: Block) -> Mask:
        """Mark the rows whose predictions depend on which aliased columns were left out."""
        found = np.zeros(block.rows, dtype=bool)
        if not (self.aliases and isinstance(fit, LinearPredictor)):
            return found
        with np.errstate(all="ignore"):
            matrix = fit.within(block, block.matrix(fit.columns))
            for column, (weights, size) in self.aliases.items():
                slack = 1e-5 * (np.abs(matrix) @ np.abs(weights) + size)
                own = fit.within(block, block.matrix([column]), [column])[:, 0]
                found |= np.abs(own - matrix @ weights) > slack
        return found

    def _is_far(self, fit: WeightedQR, rows: Scope) -> Mask:
        with np.errstate(all="ignore"):
            basis = fit.orthonormal(fit.within(rows, rows.matrix(fit.columns)))
        return norms(basis.T) ** 2 > self.max_leverage * (1 + 1e-6)

    def _as_if_now(self, block: Block) -> Scope:
        """Move each future row back to the last time that was fitted."""
        frame = dict(block.frame)
        for name in self.future:
            frame[name] = replace(
                frame[name], values=np.minimum(frame[name].values, self.ranges[name][1])
            )
        return Scope(frame, block.rows)

    def _explain(
        self, reasons: Array, rows: Mask, block: Block, names: Sequence[str], text: str
    ) -> None:
        """Give these rows a reason: a gap in one of the columns, or else `text` and the values."""
        if not rows.any():
            return
        columns = {name: block.frame[name] for name in names}
        for name, column in reversed(columns.items()):
            reasons[rows & np.isnan(column.values)] = self._missing(name)
        values = np.column_stack([column.values for column in columns.values()])
        rows = rows & ~np.isnan(values).any(axis=1)
        distinct, which = np.unique(values[rows], axis=0, return_inverse=True)
        pairs = (zip(columns.items(), row, strict=True) for row in distinct.tolist())
        given = (", ".join(f"{n} = {c.describe(value)}" for (n, c), value in row) for row in pairs)
        reasons[rows] = np.array([f"{text} {one}" for one in given], dtype=object)[which.ravel()]

    def _missing(self, name: str) -> str:
        if name in self.lags:
            return f"{name} needs an earlier period, for which there is no value"
        return f"{name} is missing"


def domain_of(fit: Fit, qr: SharedQR, max_leverage: float, time: Expression | None) -> Domain:
    """Summarise the fitted rows. A leverage above `max_leverage` counts as extrapolation."""
    sample, design = qr.sample, fit.model.design
    names, groups = inputs(fit), grouping_columns([fit])
    parts = design.linear_parts
    labels = {part.offset: "the offset" for part in parts}
    labels |= {v.expression: label for part in parts for label, v in part.variables.items()}
    lags = [name for name in names if sample.lags and name in sample.lags.windows]
    read_too = sample.lags.sources if sample.lags and lags else ()
    columns = {name: sample.probe(read(name)) for name in (*names, *groups, *read_too)}
    numbers = [name for name in names if columns[name].kind != "factor"]
    found = zip(numbers, sample.ranges([*map(read, numbers)]), strict=True)
    ranges = {name: (own.low, own.high) for name, own in found if own.low <= own.high}
    times = time.columns if time else ()
    fills = dict.fromkeys(part for given in design.inputs for part in fills_in(given))
    return Domain(
        columns=columns,
        inputs={part: labels.get(part, "a random slope") for part in design.inputs},
        groups=groups,
        ranges=ranges,
        future=[name for name in ranges if name in times or columns[name].kind == "date"],
        lags=lags,
        max_leverage=max_leverage,
        aliases=aliased_columns(fit, qr) if isinstance(fit, LinearPredictor) else {},
        fills={fill: _met(sample.evaluate(fill.arguments[0])) for fill in fills},
    )


def _met(column: Column) -> tuple[bool, Array]:
    gaps = np.isnan(column.values)
    return bool(gaps.any()), np.unique(column.values[~gaps]) if column.levels else np.zeros(0)


def inputs(fit: Fit) -> list[str]:
    """List the file's columns that a prediction needs."""
    return list(dict.fromkeys([*fit.model.design.sources, *fit.model.response.inputs]))


def grouping_columns(fits: Iterable[Fit | None]) -> list[str]:
    """List the file's columns that tell a row's groups."""
    groupings = (grouping for fit in fits if fit for grouping in fit.model.design.groupings)
    return list(dict.fromkeys(name for grouping in groupings for name in grouping.columns))


def conformed(new: Table, names: Iterable[str], old: Frame) -> Table:
    """Return `new` with the fitted levels first in each factor. An absent column is missing."""
    columns = {}
    for name in names:
        fitted = old[name]
        column = new.columns.get(name)
        if column is None or np.isnan(column.values).all():
            column = replace(fitted, values=np.full(new.rows, np.nan))
        elif fitted.kind == "factor":
            levels = tuple(dict.fromkeys([*fitted.levels, *column.levels]))
            column = Column(recode(column, levels), "factor", levels, fitted.ordered)
        else:
            column = replace(column, kind=fitted.kind)
        columns[name] = column
    return replace(new, columns=columns)


def aliased_columns(fit: LinearPredictor, qr: SharedQR) -> dict[Expression, tuple[Array, float]]:
    """Write each aliased column in terms of the kept ones, with its typical size.

    One that a penalty set to zero is not aliased.
    """
    aliases = {}
    kept = set(fit.columns)
    estimates = zip(fit.model.design.columns, fit.parameters(), strict=False)
    for column in (c for c, (_, value) in estimates if c not in kept and value != 0):
        matrix = fit.model.estimator.reduced(fit.model, qr).of([*fit.columns, column])
        _, factor, effects, _ = solve(matrix)
        aliases[column] = back_substitute(factor, effects), float(norms(matrix)[-1] / fit.n**0.5)
    return aliases
