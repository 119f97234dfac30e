"""A fit as a function of its predictors: design rows, their differences and their uncertainty."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from regpipe.formula import Expression, constant
from regpipe.formula.calculus import name_of
from regpipe.inference.coefficients import profile_of
from regpipe.inference.domain import aliased_columns
from regpipe.inference.effects.effect_scale import scale_of
from regpipe.inference.effects.joint_range import JointRange
from regpipe.inference.effects.predictors import (
    Predictor,
    Setting,
    leaves,
    typical_row,
    written_out,
)
from regpipe.inference.effects.seasons import seasons_of
from regpipe.inference.nested import wald_test
from regpipe.inference.prediction_limits import Limits
from regpipe.inference.predictions import Bands, bands
from regpipe.models import Covariance, SharedQR
from regpipe.sample.blocks import Block
from regpipe.table import Array, Mask


class Surface:
    """Predictions and contrasts. A row has every design column, aliased or not, then the offset."""

    def __init__(
        self,
        covariance: Covariance,
        qr: SharedQR,
        predictors: Sequence[Predictor],
        rows: Block,
        limits: Callable[[], Limits | None] = lambda: None,
    ) -> None:
        fit, design = covariance.fit, covariance.fit.model.design
        self.covariance, self.fit, self.predictors, self.rows = covariance, fit, predictors, rows
        self.limits = limits  # Only plots ask for prediction limits.
        self.profile = profile_of(covariance, qr.sample)
        self.scale = scale_of(fit, rows)
        self.typical = typical_row(predictors)
        self.observed = self.typical.at({p: p.values for p in predictors})
        self.expressions = [*design.columns, design.offset or constant(0)]
        self.estimates = np.zeros(len(self.expressions))
        self.estimates[fit.kept], self.estimates[-1] = fit.estimates, 1
        # The columns that each predictor is part of, and the sets that it acts together with.
        self.columns = defaultdict[Predictor, list[int]](list)
        self.partners = defaultdict[Predictor, set[frozenset[Predictor]]](set)
        known = {predictor.expression: predictor for predictor in predictors}
        whole = [written_out(column, self.typical.followers) for column in self.expressions]
        for j, column in enumerate(whole):
            parts = _addends(column, known)
            sets = [frozenset(known[leaf] for leaf in leaves(part, known)) for part in parts]
            for predictor in frozenset().union(*sets):
                self.columns[predictor].append(j)
                self.partners[predictor].update(s - {predictor} for s in sets if predictor in s)
        # The predictors that act through another linear predictor too, such as a zero part's.
        others = (
            written_out(e, self.typical.followers)
            for p in design.linear_parts[1:]
            for e in p.inputs
        )
        self.elsewhere = {known[leaf] for other in others for leaf in leaves(other, known)}
        self._null, self._slack = self._null_space(qr)
        self.joint_range = JointRange(predictors)
        self.seasons = {
            p: found
            for p in predictors
            if not p.is_categorical
            and (found := seasons_of(p, [whole[j] for j in self.columns[p]]))
        }

    def trend(self) -> "Surface":
        """Return the surface with each predictor's seasons held at one point of their cycle."""
        other = copy(self)
        for part in (p for found in self.seasons.values() if found.has_trend for p in found.parts):
            value = self.typical.values(part)
            other.typical = other.typical.assume(part, value)
            other.observed = other.observed.assume(part, value)
        return other

    def _null_space(self, qr: SharedQR) -> tuple[Array, Array]:
        """Find the combinations of columns that are zero in every row, and their rounding error."""
        aliases = aliased_columns(self.fit, qr)
        dropped = np.setdiff1d(np.arange(len(self.expressions) - 1), self.fit.kept)
        null, slack = np.zeros((len(self.expressions), len(dropped))), np.zeros(len(dropped))
        for i, j in enumerate(dropped):
            column = self.expressions[j]
            if column in aliases:
                weights, size = aliases[column]
                null[self.fit.kept, i] = weights
                slack[i] = 1e-7 * np.ptp(self.rows.values(column)) + 1e-12 * size
            else:  # The very same expression is among the kept columns.
                null[self.expressions.index(column), i] = 1
            null[j, i] = -1
        if self.fit.absorbed_df:  # The average group is taken to have the typical values.
            null[0] -= np.nan_to_num(self.typical.matrix(self.expressions)[0]) @ null
        # Nor can anything be estimated that rests on a coefficient that is really infinite.
        infinite = self.fit.diverged_columns
        lost = np.equal.outer(np.arange(len(null)), infinite)
        return np.hstack([null, lost]), np.append(slack, np.zeros(len(infinite)))

    @property
    def exposures(self) -> list[Predictor]:
        """The predictors that only an offset or the left side uses."""
        return [predictor for predictor in self.predictors if not predictor.in_terms]

    def moderators(self, predictor: Predictor) -> list[Predictor]:
        together = frozenset().union(*self.partners[predictor])
        return [other for other in self.predictors if other in together]

    def part(self, columns: Sequence[int], setting: Setting) -> Array:
        return setting.matrix([self.expressions[j] for j in columns])

    def widen(self, columns: Sequence[int], part: Array) -> Array:
        """Return contrasts over all the columns, with `part` in `columns` and zeros elsewhere."""
        whole = np.zeros((len(part), len(self.expressions)))
        whole[:, columns] = part
        return whole

    def estimable(self, rows: Array, columns: Sequence[int] | None = None) -> Mask:
        """Tell which rows or contrasts do not depend on which aliased columns were dropped."""
        null = self._null if columns is None else self._null[list(columns)]
        slack = 1e-6 * (np.abs(rows) @ np.abs(null)) + self._slack
        return np.asarray((np.abs(rows @ null) <= slack).all(1) & np.isfinite(rows).all(1))

    def estimate(self, contrasts: Array) -> tuple[Array, Array]:
        """Return each contrast's value and its margin of error; NaN if it is not estimable."""
        known = np.where(self.estimable(contrasts), 1.0, np.nan)
        margin = self.covariance.margin(contrasts[:, self.fit.kept])
        return known * (contrasts @ self.estimates), known * margin

    def tests(self, contrasts: Array) -> tuple[Array, Array, Array]:
        """Return each contrast's value, two rows of margins below and above it, and its p-value."""
        (values, margin), covariance = self.estimate(contrasts), self.covariance
        own = contrasts[:, self.fit.kept]
        if self.profile is None:
            return values, np.array([margin, margin]), covariance.p_values(own, values)
        own = np.where(np.isnan(values)[:, None], np.nan, own)
        margins = self.profile.margins(own, covariance.level, covariance.df)
        return values, margins, self.profile.p_values(own, values)

    def at_level(self, level: float) -> "Surface":
        other = copy(self)
        other.covariance = replace(self.covariance, level=level)
        return other

    def joint_p(self, contrasts: Array) -> float:
        """Test that all the estimable contrasts are zero, by Wald's test."""
        contrasts = contrasts[self.estimable(contrasts)]
        return wald_test(self.covariance, contrasts[:, self.fit.kept], contrasts @ self.estimates).p

    def predicted(self, setting: Setting) -> tuple[Array, Array, Array]:
        """Return the design rows, their predictions in original units, and d(prediction)/d(eta)."""
        rows = setting.matrix(self.expressions)
        with np.errstate(all="ignore"):
            eta = np.where(self.estimable(rows), rows @ self.estimates, np.nan)
            step = 1e-4 * self.covariance.se(rows[:, self.fit.kept]) + 1e-9 * np.abs(eta) + 1e-300
            below, centre, above = (self.fit.centre(eta + h, setting) for h in (-step, 0, step))
            return rows, centre, (above - below) / (2 * step)

    def bands(self, runs: Sequence[Mapping[Predictor, Array | float]]) -> list[Bands]:
        """Predict along each run of values, with the other predictors at their typical values.

        The runs are joined, since a GLM's prediction limits cost as much for one row as for many.
        """
        lengths = [max(map(np.size, run.values()), default=1) for run in runs]
        changes = {
            p: np.concatenate(
                [np.resize(run.get(p, p.typical), n) for run, n in zip(runs, lengths, strict=True)]
            )
            for p in dict.fromkeys(p for run in runs for p in run)
        }
        setting = self.typical.at(changes)
        with np.errstate(all="ignore"):
            known = self.estimable(setting.matrix(self.expressions))
        found = bands(self.fit, self.covariance, setting, self.limits())
        values = np.where(known, [*found.columns().values()], np.nan)
        return [Bands(*part) for part in np.split(values, np.cumsum(lengths)[:-1], axis=1)]


def _addends(expression: Expression, stops: Container[Expression]) -> Iterator[Expression]:
    """Split a sum, since the predictors in I(a - b) or log(a / b) do not interact."""
    name, parts = name_of(expression), expression.arguments
    scaled = (name == "*" and parts[0].is_constant) or (name in ("*", "/") and parts[1].is_constant)
    if expression not in stops and (scaled or name in ("+", "-", "as.numeric")):
        for part in parts:
            yield from _addends(part, stops)
    elif expression not in stops and name in ("log", "log2", "log10"):
        yield from _multiplicands(parts[0], stops)
    else:
        yield expression


def _multiplicands(expression: Expression, stops: Container[Expression]) -> Iterator[Expression]:
    if expression not in stops and name_of(expression) in ("*", "/"):
        for part in expression.arguments:
            yield from _multiplicands(part, stops)
    else:
        yield expression
