"""Intervals and tests that profile the likelihood, as R's confint() and drop1().

An end of an interval is where the deviance, least over the other estimates, has risen by a given
amount. Three methods are tried in turn, each on what the one before could not settle: a series,
where the likelihood is nearly normal; steps that reuse the fit's information, for all the ends at
once; and a search that refits the model at each value.
"""

from copy import copy
from dataclasses import field
from functools import cached_property, partial

import numpy as np
from scipy.special import stdtr, stdtrit

from regpipe.frozen import frozen
from regpipe.models.capabilities import Nestable, Profile
from regpipe.models.families import Family
from regpipe.models.kinds.glm.irls import CACHED, Irls, Point, Scale
from regpipe.models.kinds.glm.rows import Part, Rows
from regpipe.models.kinds.glm.separation import Separation
from regpipe.models.linear_algebra import norms
from regpipe.sample.blocks import Sample
from regpipe.table import Array, Mask

SERIES_ERROR = 5e-4  # The most that the series may be out by, in standard errors.
SERIES_ROWS = 10_000  # Enough rows to estimate its small correction from, if they are typical.
_POWERS = ("identity", "inverse", "sqrt")  # Under the other links, `eta` has no units.
SHARED_STEPS = 15
SETTLED = 1e-7  # In deviance, over the dispersion.


@frozen(eq=False)
class GlmProfile(Profile):
    fit: Nestable
    sample: Sample
    separation: Separation | None
    _bases: dict[bytes, tuple[Array, float]] = field(default_factory=dict)

    def margins(self, contrasts: Array, level: float, df: float = np.inf) -> Array:
        critical = float(stdtrit(df, (1 + level) / 2))
        found = np.tile(critical * self.fit.classical().se(contrasts), (2, 1))
        with np.errstate(all="ignore"):
            if (which := np.flatnonzero(found[0] > 0)).size:
                found[:, which] = self._margins(contrasts[which], critical)
        return found

    def p_values(self, contrasts: Array, departures: Array) -> Array:
        classical = self.fit.classical()
        with np.errstate(all="ignore"):
            found = np.abs(departures / classical.se(contrasts))
            if (which := np.flatnonzero(np.isfinite(found))).size:
                own = self._deviates(contrasts[which], departures[which])
                found[which] = np.where(np.isnan(own), found[which], own)
        return np.asarray(2 * stdtr(classical.df, -found))

    def _margins(self, contrasts: Array, critical: float) -> Array:
        """Return how far each interval reaches below and above its estimate."""
        paths, se = self._paths(contrasts)
        found, regular = np.full((2, len(se)), np.nan), ~self._is_separated(contrasts)
        signed = critical * np.array([[-1.0], [1.0]])
        if (which := np.flatnonzero(regular)).size:
            root, skew = self._series(paths[:, which], critical)
            found[:, which] = (critical / root + skew * signed * critical / 6) * se[which]
        sides, which = np.nonzero(np.isnan(found) & regular)
        if which.size:
            own = paths[:, which] * np.sign(signed[sides, 0])
            found[sides, which] = self._together(own, critical) * se[which]
        for side, j in zip(*np.nonzero(np.isnan(found)), strict=True):
            found[side, j] = self._search(np.sign(signed[side]) * contrasts[j], critical) * se[j]
        return found

    def _deviates(self, contrasts: Array, departures: Array) -> Array:
        """Return the root of the likelihood ratio statistic for each departure. NaN if unknown."""
        paths, se = self._paths(contrasts)
        shifts = -departures / se
        root, skew = self._series(paths, 2.0)
        # Far out the series is rough, but so small a p-value is only ever shown as a bound.
        found = np.abs(shifts) * root * np.exp(-skew * np.clip(shifts, -10, 10) / 6)
        for j in np.flatnonzero(np.isnan(found)):
            (base, floor), move = self._base(contrasts[j]), shifts[j] * paths[:, j]
            point = self._constrained(contrasts[j], base + move)
            if point is None and self.separation:
                point = self._constrained(contrasts[j], self.fit.estimates + move)
            if point:
                found[j] = np.sqrt(max(self._rise(point) - floor, 0))
        return np.asarray(found)

    @cached_property
    def _irls(self) -> Irls:
        fit = self.fit
        rows = Rows(fit.model, fit.columns, self.sample)
        return Irls(rows, fit.family, Scale(0.0, fit.dispersion), SETTLED / 10 * fit.dispersion)

    @cached_property
    def _few(self) -> Rows:
        return Rows(self.fit.model, self.fit.columns, self.sample.thinned(SERIES_ROWS))

    @cached_property
    def _peak(self) -> Array:
        return self.separation.limit if self.separation else self.fit.estimates

    @cached_property
    def _least(self) -> float:
        sums = self._irls.rows.reduce(partial(_slopes, self.fit.family, self._peak[:, None]))
        return float(sums[0, 0])

    def _rise(self, point: Point) -> float:
        return (point.deviance - self._least) / self.fit.dispersion

    def _is_separated(self, contrasts: Array) -> Mask:
        return (
            self.separation.moves(contrasts) if self.separation else np.zeros(len(contrasts), bool)
        )

    def _paths(self, contrasts: Array) -> tuple[Array, Array]:
        """Return how the estimates move as each contrast rises by its standard error, and that."""
        root = self.fit.inverse_factor * np.sqrt(self.fit.dispersion)
        rotated = root.T @ contrasts.T
        return root @ (rotated / norms(rotated)), norms(rotated)

    def _series(self, paths: Array, critical: float) -> Array:
        """Return the root of the likelihood's curvature along each path, and its third derivative.

        Both are NaN where the terms after those could matter.
        """
        fit, sample, found = self.fit, self.sample, np.full((2, paths.shape[1]), np.nan)
        if self.separation:
            return found
        thin = sample.rows > 2 * SERIES_ROWS and fit.family.link == fit.family.canonical
        for rows in [self._few, self._irls.rows] if thin else [self._irls.rows]:
            if not (which := np.flatnonzero(np.isnan(found[0]))).size:
                break
            add = partial(_derivatives, fit.family, fit.estimates, paths[:, which])
            sums = rows.reduce(add)
            sums *= sample.rows / rows.sample.rows / fit.dispersion
            expected, observed, noise, third, fourth = sums
            root = np.sqrt(observed / expected)
            error = critical**3 / 24 * fourth + critical * noise * fit.rank / sample.rows
            close = (error < SERIES_ERROR) & (np.abs(expected - 1) < 0.1)
            found[:, which[close]] = root[close], third[close]
        return found

    def _together(self, paths: Array, critical: float) -> Array:
        """Find every end at once, in standard errors, by Venzon and Moolgavkar's steps."""
        fit, found = self.fit, np.full(paths.shape[1], np.nan)
        # In these coordinates the information is the identity, and each path is a unit vector.
        root = fit.inverse_factor * np.sqrt(fit.dispersion)
        units = fit.factor @ paths / np.sqrt(fit.dispersion)
        moves, which = critical * units, np.arange(len(found))
        for _ in range(SHARED_STEPS):
            points = self._peak[:, None] + root @ moves
            sums = self._irls.rows.reduce(partial(_slopes, fit.family, points))
            short = critical**2 - (sums[0] - self._least) / fit.dispersion
            scores = root.T @ sums[1:] / fit.dispersion
            steps = scores + units * np.sqrt(short + norms(scores) ** 2)
            moves, sizes = moves + steps, norms(steps)
            done, going = sizes < 1e-3, (sizes >= 1e-3) & (sizes < 2 * critical)
            found[which[done]] = (moves * units).sum(axis=0)[done]
            moves, units, which = moves[:, going], units[:, going], which[going]
            if not which.size:
                break
        return np.where(found > 0, found, np.nan)

    def _search(self, contrast: Array, critical: float) -> float:
        """Return how many standard errors the contrast can rise by."""
        paths, se = self._paths(contrast[None])
        estimates, path = self.fit.estimates, paths[:, 0]
        is_open, (last, floor) = self._is_separated(contrast[None])[0], self._base(contrast)
        low, high, at = 0.0, np.inf, critical / 2
        tangent, last_at = path, 0.0
        for _ in range(40):
            point = self._constrained(contrast, last + (at - last_at) * tangent)
            if point is None and self.separation:
                point = self._constrained(contrast, estimates + at * path)
            if point is None:  # The start was too far out, or the family allows no such means.
                if abs(at - last_at) < 1e-3:
                    break
                at = (at + last_at) / 2
                continue
            rise = self._rise(point) - floor
            if is_open and rise <= 10 * SETTLED:  # It is convex, so it never rises this way.
                return np.inf
            deviate = np.sqrt(max(rise, 1e-12))
            step = (deviate - critical) * deviate * self.fit.dispersion / (point.score @ path)
            if abs(step) < 1e-3:
                return float(at + step)
            low, high = (at, high) if deviate < critical else (low, at)
            last, last_at = point.estimates, at
            if not self.separation:
                tangent = point.solve(contrast) * se[0] / (contrast @ point.solve(contrast))
            inside = low < at + step < min(high, 3 * at + 1)
            at = at + step if inside else min((low + high) / 2, 3 * at + 1)
        # The end is somewhere beyond `low`.
        return np.inf if is_open else float(min(max(low, critical), high))

    def _base(self, contrast: Array) -> tuple[Array, float]:
        """Return the best fit with the contrast at its own estimate, and the rise there.

        Firth's estimate is off the peak. Measured from the limit, an interval would be too short,
        and could miss the estimate.
        """
        if not self._is_separated(contrast[None])[0]:
            return self._peak, 0.0
        key = (contrast / contrast[np.abs(contrast).argmax()] + 0.0).tobytes()
        if key not in self._bases:
            own = self._constrained(contrast, self.fit.estimates)
            self._bases[key] = (
                (own.estimates, self._rise(own)) if own else (self.fit.estimates, 0.0)
            )
        return self._bases[key]

    def _constrained(self, contrast: Array, start: Array) -> Point | None:
        """Fit the model with the contrast held at its value in `start`."""
        irls = copy(self._irls)  # One ill-conditioned fit need not slow all the others.
        return irls.climb(irls.at(start), 100, within=contrast)


def _derivatives(family: Family, estimates: Array, paths: Array, part: Part) -> Array:
    """Add up derivatives of the likelihood along each path.

    The rows are the expected and the observed information, their squared difference, the third
    derivative, and the size of the fourth.
    """
    with np.errstate(all="ignore"):
        eta, moves = part.eta(estimates), part.matrix @ paths
        squares = moves * moves
        step = 0.01 * np.sqrt(squares.max(axis=1)) + 1e-8 * np.abs(eta) + 1e-150
        _, score, weight = family.terms(part.y, eta)
        below, above = (family.terms(part.y, eta + h).score for h in (-step, step))
        observed, third = (below - above) / (2 * step), (below - 2 * score + above) / step / step
        fourth = third * third / weight + weight * (family.link not in _POWERS)
        seconds = weight, observed, (observed - weight) ** 2 / weight
        sums = (
            *((each, squares) for each in seconds),
            (third, squares * moves),
            (fourth, squares**2),
        )
        return np.array([(part.weights * each) @ powers for each, powers in sums])


def _slopes(family: Family, points: Array, part: Part) -> Array:
    """Return, for each column of `points`, the loss and under it the score."""
    sums, size = np.zeros((1 + len(points), points.shape[1])), max(CACHED // points.shape[1], 256)
    with np.errstate(all="ignore"):
        for start in range(0, len(part.y), size):
            matrix, y, weights, offset = (whole[start : start + size] for whole in part)
            loss, score, _ = family.terms(y, (matrix @ points).T + offset)
            sums[0] += loss @ weights
            sums[1:] += ((score * weights) @ matrix).T
    return sums
