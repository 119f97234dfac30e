"""What the chained equations work with: the candidates' columns, and how each gap is to be drawn.

Everything is put in the order of its name, so that the order of the models does not matter.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias

import numpy as np

from regpipe.formula import Expression, Levels, apply
from regpipe.formula.groups import ranks
from regpipe.frozen import frozen
from regpipe.inference.imputation.draws import LOGISTIC, least_squares
from regpipe.models import Family, family, trials_of
from regpipe.sample.blocks import Block
from regpipe.sample.dataset import Dataset
from regpipe.sample.filling import FEW_VALUES
from regpipe.selection.candidates import Selection
from regpipe.table import Array, Column, Indices, Mask

Method: TypeAlias = Literal["matching", "logistic", "multinomial"]

MOST_PREDICTORS = 50  # In one column's equation.
MOST_TERMS = 200  # With more columns, or over one for every 4 rows, products are left out.


@frozen(eq=False)
class Outcome:
    """One regression of the response on all the candidates' columns."""

    y: Array
    weights: Array
    family: Family | None  # None for least squares.


@frozen(eq=False)
class Equation:
    """How one column's gaps are drawn. Features are numbered as in `Features.matrix`."""

    name: str
    expression: Expression
    gaps: Mask
    values: Array  # Those that a gap may take, in the order of `line`.
    line: Array | None  # For a number, these values as they are regressed. None for levels.
    own: Indices  # The features that are computed from it.
    predictors: Indices
    is_curved: bool  # Whether it is in a curve or an interaction, which its draws must respect.
    groups: Indices | None  # If it has one value in each of these.

    @property
    def method(self) -> Method:
        if self.line is not None:
            return "matching"
        return "logistic" if len(self.values) <= 2 else "multinomial"


class Features:
    """An intercept, the left sides, the candidates' columns, and then their means in each group."""

    def __init__(self, dataset: Dataset, selection: Selection, clusters: Sequence[str]) -> None:
        block, splitting = dataset.sample.whole, selection.splitting
        self.models = models = selection.models
        lefts = {m.response.expression: m.response.label for m in models}
        columns: dict[Expression, str] = {}
        for model in models:
            for design in model.design.linear_parts:
                for column, name in zip(design.columns, design.names, strict=True):
                    columns[column] = min(name, columns.get(column, name))
            for term in model.design.random:
                columns |= {
                    c: n for c, n in zip(term.columns, term.names, strict=True) if c not in columns
                }
            if model.design.offset:
                columns.setdefault(model.design.offset, str(model.design.offset.columns))
        if len(columns) > min(MOST_TERMS, block.rows / 4):
            columns = {column: name for column, name in columns.items() if ":" not in name}
        if splitting.time:
            columns.setdefault(apply("as.numeric", splitting.time), "")
        if dataset.sample.weights:
            columns.setdefault(apply("log", dataset.sample.weights), " ")
        varying = [_varying(found, block) for found in (lefts, columns)]
        self.lefts, self.expressions = len(varying[0]), [*varying[0], *varying[1]]
        values = block.matrix(self.expressions)
        self.centres, self.scales = values.mean(axis=0), values.std(axis=0)
        groupings = {g.expression: g.label for m in models for g in m.design.groupings}
        groupings |= {dataset.originals[name]: name for name in clusters}
        codes = (ranks(block.values(by)) for by in sorted(groupings, key=groupings.__getitem__))
        # A factor and the column that it is made from are one grouping.
        self.groups = list({own.tobytes(): own for own in codes if own.any()}.values())
        self.width = len(self.expressions)
        self.matrix = np.ones((block.rows, 1 + self.width * (1 + len(self.groups))), order="F")
        self.matrix[:, 1 : 1 + self.width] = (values - self.centres) / self.scales
        self.renew_means(self.matrix, np.arange(1, 1 + self.width))

    def renew_means(self, matrix: Array, which: Indices) -> None:
        """Give each row the mean of these features in the rest of its group, shrunk a little."""
        for place, group in enumerate(self.groups, 1):
            sizes = np.bincount(group)[group]
            for j in which.tolist():
                others = np.bincount(group, matrix[:, j])[group] - matrix[:, j]
                matrix[:, j + place * self.width] = others / (sizes + 1)

    def outcome(self, block: Block) -> Outcome:
        """Take the response as a proportion or a count, or else on the scale that fits best."""
        target = self.models[0].response.target.expression
        kinds = {model.family.outcome: model for model in self.models}
        if "proportion" in kinds:
            return Outcome(block.values(target), trials_of(kinds["proportion"], block), LOGISTIC)
        if "count" in kinds:
            return Outcome(block.values(target), block.weights, family("poisson", None))
        matrix = np.delete(self.matrix, range(1, 1 + self.lefts), axis=1)

        def badness(scale: tuple[Array, Array]) -> float:
            y, slope = scale
            errors = y - matrix @ least_squares(matrix, y, block.weights)
            return float(np.log(block.weights @ errors**2) - 2 * np.log(np.abs(slope)).mean())

        lefts, y = {m.response.expression: m.response for m in self.models}, block.values(target)
        scales = [(block.values(own.expression), block.values(own.slope)) for own in lefts.values()]
        if y.min() > 0 and any(model.family.link == "log" for model in self.models):
            scales.append((np.log(y), 1 / y))
        return Outcome(min(scales, key=badness)[0], block.weights, None)


def _varying(named: Mapping[Expression, str], block: Block) -> list[Expression]:
    return [e for e in sorted(named, key=named.__getitem__) if np.ptp(block.values(e)) > 0]


def equation(name: str, gaps: Mask, dataset: Dataset, features: Features) -> Equation:
    expression, block = dataset.needs[name], dataset.sample.whole
    column = block.column(expression)
    terms = {j: e for j, e in enumerate(features.expressions, 1) if expression in e}
    own = np.array([*terms], dtype=np.intp)
    values, first, codes = np.unique(column.values, return_index=True, return_inverse=True)
    is_curved = any(set(term.columns) != set(expression.columns) for term in terms.values())
    line = None
    if not _has_levels(column, expression, [*terms.values()]):
        line = features.matrix[first, own[0]] if len(own) == 1 else values
        steps = np.diff(line)
        is_curved |= len(own) > 1 or not ((steps > 0).all() or (steps < 0).all())
        if is_curved:
            values, line = _support(column.values[~gaps])
        order = np.argsort(line)
        values, line = values[order], ((line - line.mean()) / line.std())[order]
    groups = next((g for g in features.groups if _is_shared(codes[~gaps], g[~gaps])), None)
    width, units = features.matrix.shape[1], int((~gaps).sum())
    if groups is not None:  # Its equation is in the groups' means already.
        width, units = 1 + features.width, len(np.unique(groups[~gaps]))
    known = codes[~gaps, None] == np.arange(len(values)) if line is None else codes[~gaps, None]
    others = np.setdiff1d(np.arange(1, width), own)
    if line is not None and not is_curved:  # Random intercepts stand in for its own groups' means.
        others = others[~np.isin((others - 1) % features.width + 1, own)]
    predictors = _closest(features, others, known.astype(float), ~gaps, units)
    is_curved = is_curved and groups is None
    return Equation(name, expression, gaps, values, line, own, predictors, is_curved, groups)


def _has_levels(column: Column, expression: Expression, terms: Sequence[Expression]) -> bool:
    parts = (part for term in terms for part in term.walk())
    return (
        column.kind == "factor"
        or len(np.unique(column.values)) <= 2
        or any(isinstance(p.operation, Levels) and p.arguments[0] == expression for p in parts)
    )


def _support(observed: Array) -> tuple[Array, Array]:
    """Return the values that a curved column may take, and them or their logs: the less skewed.

    A curve is decided at its ends, which is where gaps that follow the response tend to lie. So
    the values go on past those observed, except where rows pile up at a bound, and never past 0.
    """
    values, counts = np.unique(observed, return_counts=True)
    is_logged = values[0] > 0 and _skew(np.log(observed)) < _skew(observed)
    line = np.log(observed) if is_logged else observed
    if len(values) > FEW_VALUES:
        low, high = (counts[[0, -1]] <= 2) * line.std() * 2
        more = np.linspace(line.min() - low, line.max() + high, 200)[1:-1]
        more = np.exp(more) if is_logged else more
        more = more if (values % 1).any() else more.round()
        values = np.union1d(values, more[more > 0] if values[0] >= 0 else more)
    return values, np.log(values) if is_logged else values


def _skew(values: Array) -> float:
    return float(abs(np.mean((values - values.mean()) ** 3)) / values.std() ** 3)


def _is_shared(codes: Indices, group: Indices) -> bool:
    """Tell whether every group has a single value, and enough rows repeat it to show that."""
    pairs, groups = len(np.unique(group * (codes.max() + 1) + codes)), len(np.unique(group))
    return pairs == groups and len(codes) >= groups + 10


def _closest(features: Features, among: Indices, known: Array, rows: Mask, units: int) -> Indices:
    """Return the intercept, the left sides, and the best correlated that the units allow."""
    most = min(MOST_PREDICTORS, max(units // 3, features.lefts + 1))
    if len(among) > most:
        one, other = (m - m.mean(axis=0) for m in (features.matrix[np.ix_(rows, among)], known))
        sizes = np.outer(*(np.linalg.norm(m, axis=0).clip(1e-100) for m in (one, other)))
        strength = np.abs(one.T @ other / sizes).max(axis=1).round(10) + (among <= features.lefts)
        among = np.sort(among[np.argsort(-strength, kind="stable")[:most]])
    return np.append(0, among)
