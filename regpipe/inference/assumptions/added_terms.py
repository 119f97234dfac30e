"""Tests of whether more columns would explain a fit's residuals."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import fdtrc

from regpipe.frozen import frozen
from regpipe.inference.assumptions.context import orthonormal, unspanned
from regpipe.table import Array, Indices

FEWEST_FOR_SANDWICH = 12  # Groups.
PROJECTED_AT_ONCE = 200  # Columns. With only a few, reading a wide basis takes all the time.


class Units(NamedTuple):
    """Rows that depend on one another: groups, or periods in their order."""

    codes: Indices
    serial: bool


class Test(NamedTuple):
    share: float  # The fall in the residual variance.
    p: float


@frozen(eq=False)
class Residuals:
    """Weighted residuals, and orthonormal columns that have been fitted already."""

    given: Array
    basis: Array
    root: Array  # Of the weights.
    dependence: Sequence[Units] = ()
    demean: Callable[[Array], Array] = np.asarray  # Takes out any absorbed factors.
    absorbed_df: int = 0

    @cached_property
    def values(self) -> Array:
        return np.asarray(self.given - self.basis @ (self.basis.T @ self.given))

    @cached_property
    def leverage(self) -> Array:
        return np.asarray(np.einsum("ij,ij->i", self.basis, self.basis))

    @property
    def df(self) -> int:
        return int(len(self.given) - self.basis.shape[1] - self.absorbed_df)

    def new_parts(self, terms: Iterable[Array]) -> Iterator[tuple[Array, Array]]:
        """Yield each term's unweighted columns, and an orthonormal basis for what they add."""
        for batch in _batches(terms, min(PROJECTED_AT_ONCE, self.basis.shape[1])):
            rows = np.vstack([columns.T for columns in batch]) * self.root
            rest = unspanned(self.basis, rows.T, self.demean)
            ends = np.cumsum([columns.shape[1] for columns in batch])
            yield from zip(batch, map(orthonormal, np.hsplit(rest, ends[:-1])), strict=True)

    def after(self, columns: Array) -> Self:
        """Return the residuals that are left when these columns are fitted too."""
        [(_, added)] = self.new_parts([columns])
        return replace(self, basis=np.hstack([self.basis, added]))

    def test(self, added: Array) -> Test | None:
        """Test columns from `new_parts` by F, and by Wald tests. The largest p counts.

        Uneven variance, one wild row or dependence can pass for a pattern in the F test alone.
        """
        effects, df = self.values @ added, added.shape[1]
        found = _f_test(self.values, float(effects @ effects), df, self.df)
        if found is None:
            return None
        free = 1 - self.leverage - np.einsum("ij,ij->i", added, added)
        rest = self.values - added @ effects
        scores = added * (rest / free.clip(1e-6))[:, None]
        covariances = [(scores.T @ scores, float(self.df - df))]  # HC3, with its df.
        for units, spent in zip(self.dependence, self._df_spent_between, strict=True):
            covariances.append(self._under_dependence(units, spent, added, rest))
            count = int(units.codes.max()) + 1
            # Slopes may differ between the groups too, which only a sandwich allows for.
            if not units.serial and count >= FEWEST_FOR_SANDWICH + df:
                sums = _sums(units.codes, scores)
                covariances.append((sums.T @ sums * count / (count - df), count - df))
        floor = 1e-15 * (self.values @ self.values) * np.eye(df)
        walds = (
            float(fdtrc(df, own_df, effects @ np.linalg.lstsq(matrix + floor, effects)[0] / df))
            for matrix, own_df in covariances
        )
        return Test(found.share, max(found.p, *walds))

    @cached_property
    def _df_spent_between(self) -> list[float]:
        """For each kind of unit, the degrees of freedom between units that the basis takes."""
        return [float(np.square(self._between(u, self.basis)).sum()) for u in self.dependence]

    def _sizes(self, units: Units) -> Array:
        return np.asarray(np.bincount(units.codes, self.root**2).clip(1e-300))

    def _between(self, units: Units, columns: Array) -> Array:
        """Return the columns' coordinates on the units' orthonormal indicators."""
        sums = _sums(units.codes, columns * self.root[:, None])
        return np.asarray(sums / np.sqrt(self._sizes(units))[:, None])

    def _under_dependence(
        self, units: Units, spent: float, added: Array, rest: Array
    ) -> tuple[Array, float]:
        """Return the covariance of the added columns' effects, and its degrees of freedom.

        Groups have random intercepts, and periods follow an AR(1). Both are estimated with the
        columns fitted, so a pattern is not excused by the dependence that it causes itself.
        """
        sizes = self._sizes(units)
        between, means = self._between(units, added), self._between(units, rest[:, None])
        count, squares = len(sizes), float(np.square(means).sum())
        df_between = max(count - np.square(between).sum() - spent, 1)
        df_within = max(self.df - added.shape[1] - df_between, 1)
        within = max(float(rest @ rest) - squares, 0) / df_within
        if units.serial:
            phi = float(means[1:, 0] @ means[:-1, 0]) / max(squares, 1e-300)
            # Smooth columns take some of the autocorrelation with them.
            phi = float(np.clip(phi + (1 + abs(phi)) * (added.shape[1] + 3) / count, 0, 0.99))
            waves = np.fft.fft(between, 2 * count, axis=0, norm="ortho")
            spectrum = (1 - phi**2) / (
                1 + phi**2 - 2 * phi * np.cos(np.pi * np.arange(2 * count) / count)
            )
            shared = squares / df_between * ((waves.conj().T * spectrum) @ waves).real
            df_between = max(df_between * (1 - phi) / (1 + phi), 3)
        else:
            intercepts = max(squares / df_between - within, 0) / sizes.mean()
            shared = (between.T * (within + sizes * intercepts)) @ between
        whole = shared + within * (np.eye(added.shape[1]) - between.T @ between)
        share = np.trace(shared) / max(np.trace(whole), 1e-300)
        return whole, float(1 / (share**2 / df_between + (1 - share) ** 2 / df_within))

    def test_groups(self, codes: Indices) -> Test | None:
        """Test a mean for each group by F. Sweeping them out costs the same for any number."""
        sizes = np.sqrt(np.bincount(codes, self.root**2)).clip(1e-300)
        sums = np.array([np.bincount(codes, self.root * v) for v in (self.values, *self.basis.T)])
        between, design = sums[0] / sizes, sums[1:] / sizes
        if np.square(design).sum() > len(sizes) - 1e-9:  # Each group has its mean already.
            return None
        vectors, lengths, _ = np.linalg.svd(design, full_matrices=False)
        within = lengths**2 < 1 - 1e-9  # The directions of the design that the groups do not span.
        shifts = (design @ between) @ vectors[:, within]
        gain = between @ between + (shifts**2 / (1 - lengths[within] ** 2)).sum()
        return _f_test(self.values, float(gain), len(sizes) - int((~within).sum()), self.df)


def _batches(terms: Iterable[Array], width: int) -> Iterator[list[Array]]:
    """Gather consecutive terms until they have `width` columns."""
    batch: list[Array] = []
    for columns in terms:
        batch.append(columns)
        if sum(own.shape[1] for own in batch) >= width:
            yield batch
            batch = []
    if batch:
        yield batch


def _sums(codes: Indices, columns: Array) -> Array:
    """Add up the rows of each group."""
    sums = [np.bincount(codes, column) for column in columns.T]
    return np.array(sums, dtype=float).reshape(-1, codes.max() + 1).T


def _f_test(residual: Array, gain: float, df: int, df_resid: int) -> Test | None:
    """Return the fall in the residual variance and the p-value, as R's anova() of the two fits."""
    total = float(residual @ residual)
    if df < 1 or df_resid - df < 3 or not total > 0:
        return None
    variance = max(total - gain, 1e-15 * total) / (df_resid - df)
    p = float(fdtrc(df, df_resid - df, max(gain, 0) / df / variance))
    return Test(max(0.0, 1 - variance * df_resid / total), p)
