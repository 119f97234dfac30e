"""The subsets of one GLM's columns, fitted together for a search or an average."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from regpipe.formula import ONE
from regpipe.models.base import Model
from regpipe.models.kinds.glm.totals import totals
from regpipe.models.linear_algebra import norms
from regpipe.models.links import LINKS
from regpipe.models.qr import SharedQR
from regpipe.models.searchable import Expansion, SubsetFits
from regpipe.models.subset_fits import Peaks, SubsetFitter, newton_steps
from regpipe.table import Array, Mask

# A variance this many times what an orthogonal column would have means aliasing, separation or too
# few digits for normal equations. Such a set is left to the ordinary fit.
MOST_INFLATION = 1e5
NEAR = 2e-8  # Of the deviance. What remains is then known from the quadratic, to its power 1.5.
DRIFT = 1.3  # The rows' standard errors are found anew once the information changes this much.


class Subsets:
    """Holds the design, centred where there is an intercept, with columns of norm one."""

    def __init__(
        self, model: Model, qr: SharedQR, likelihood: Callable[[Array], Array], concordant: bool
    ) -> None:
        """`likelihood` turns deviances into log-likelihoods."""
        design, block, response = model.design, qr.sample.whole, totals(model, qr)
        self.model, self.qr, self.likelihood, self.concordant = model, qr, likelihood, concordant
        matrix = block.matrix(list(design.columns))
        self.intercept = design.columns[:1] == (ONE,)
        before, self.centres = norms(matrix), np.zeros(matrix.shape[1])
        if self.intercept:
            self.centres[1:] = matrix[:, 1:].mean(0)
            matrix -= self.centres
        sizes = norms(matrix)
        self.scales = np.divide(1, sizes, out=np.zeros(len(sizes)), where=sizes > 1e-6 * before)
        matrix *= self.scales
        offset = 0.0 if design.offset is None else block.values(design.offset)
        y = block.values(model.response.expression)
        self.fitter = SubsetFitter(model.family, matrix, y, block.weights, offset)
        self.flat = np.zeros(len(sizes))
        with np.errstate(all="ignore"):
            level = LINKS[model.family.link].of(np.array([response.mean]))
            self.usual = model.family.terms(level * 0 + response.mean, level).weight[0]
            self.usual *= block.weights.mean()
        if self.intercept:
            self.flat[0] = (level[0] - np.mean(offset)) * sizes[0]
        self._whitened: tuple[Array, float] | None = None
        qr.work += 400 + 0.01 * matrix.size

    def fit(self, columns: Mask, near: Expansion | None, errors: bool) -> SubsetFits:
        fits, width = SubsetFits.unknown(*columns.shape), columns.shape[1]
        near = near or self._largest
        # With many rows, a model is quicker on its own columns than in a batch on all of them.
        together = self.fitter.cross_products.suits_batches
        size = max((1 << 20) // width**2, 1) if together else 1
        for first in range(0, len(columns), size):
            masks, fitter = columns[first : first + size], self.fitter
            starts, used = self._starts(masks, near), np.ones(width, dtype=bool)
            if not together and masks.any():
                used = masks[0]
                fitter = fitter.of_columns(used)
            peaks = fitter.fit(masks[:, used], starts[:, used])
            self._charge(fitter)
            sound, inverse = self._judge(peaks, masks[:, used])
            rows = first + np.flatnonzero(sound)
            fits.log_likelihood[rows] = self.likelihood(peaks.deviance[sound])
            fits.k[rows] = masks[sound].sum(1) + self.model.family.parameters
            back = self._back[used][:, used]
            at, absent = np.ix_(rows, used), np.where(masks[sound][:, used], 0, np.nan)
            fits.estimates[at] = peaks.estimates[sound] @ back.T + absent
            if errors and rows.size:
                inverse = self._covariances(fitter, peaks, masks[:, used], inverse)[sound]
                fits.variances[at] = (back @ inverse * back).sum(2) + absent
        return fits

    def expand(self, columns: Mask, near: Expansion | None) -> Expansion | None:
        starts, known = self._starts(columns[None], near), self.qr.sample.starts
        key = ("expansion", self.model.columns, self.model.family, columns.tobytes())
        is_first = near is None and self.concordant and bool(self.scales.all())
        if is_first and key in known:  # A fold starts where the search of all the rows did.
            starts = np.linalg.solve(self._back, known[key])[None] * columns
        peaks = self.fitter.fit(columns[None], starts, NEAR)
        self._charge(self.fitter)
        if not self._judge(peaks, columns[None])[0][0]:
            return None
        if is_first:
            known.setdefault(key, self._back @ peaks.estimates[0])
        information = peaks.information[0]
        return Expansion(
            log_likelihood=float(self.likelihood(peaks.deviance)[0]),
            estimates=peaks.estimates[0],
            score=peaks.score[0],
            information=information,
            reach=self._reach(information) if self.concordant else np.inf,
        )

    @cached_property
    def _largest(self) -> Expansion | None:
        return self.expand(np.ones(len(self.flat), dtype=bool), None)

    @cached_property
    def _back(self) -> Array:
        """The matrix that turns estimates into those of the design's own columns."""
        back = np.diag(self.scales)
        back[:1] -= self.centres * self.scales
        return back

    def _starts(self, masks: Mask, near: Expansion | None) -> Array:
        """Return the peak, within each set, of the quadratic about `near`."""
        if near is None:
            return masks * self.flat
        information = np.broadcast_to(near.information, (len(masks), *near.information.shape))
        slopes = (near.estimates * ~masks) @ near.information + near.score
        return near.estimates * masks + newton_steps(information, slopes, masks)

    def _judge(self, peaks: Peaks, masks: Mask) -> tuple[Mask, Array]:
        """Mark the fits that can be trusted, and give the inverse of each one's information."""
        sound = peaks.converged & (peaks.deviance > 1e-8 * len(self.fitter.y))
        sound &= masks.sum(1) < len(self.fitter.y)
        inverse = self._inverse(peaks.information, masks & sound[:, None])
        inflation = inverse.diagonal(0, 1, 2) * self.usual
        return sound & ((inflation >= 0) & (inflation < MOST_INFLATION)).all(1), inverse

    def _inverse(self, information: Array, masks: Mask) -> Array:
        pairs = masks[:, :, None] & masks[:, None, :]
        padded = np.where(pairs, information, 0)
        diagonal = np.einsum("ijj->ij", padded)
        diagonal += 1e-14 * (diagonal + self.usual) + ~masks
        return np.asarray(np.linalg.inv(padded) * pairs)

    def _covariances(
        self, fitter: SubsetFitter, peaks: Peaks, masks: Mask, inverse: Array
    ) -> Array:
        """Return R's vcov(), which has the expected information and any dispersion."""
        family = self.model.family
        if family.link == family.canonical and not family.has_dispersion:
            return inverse
        information, dispersion = np.empty_like(inverse), np.ones(len(masks))
        for i, estimates in enumerate(peaks.estimates):
            _, score, weight = family.terms(fitter.y, fitter.matrix @ estimates + fitter.offset)
            information[i] = (fitter.matrix.T * (weight * fitter.weights)) @ fitter.matrix
            if family.has_dispersion:
                df = self.qr.sample.n - masks[i].sum()
                dispersion[i] = fitter.weights @ (score * score / weight) / df
        usable = masks & peaks.converged[:, None]
        return self._inverse(information, usable) * dispersion[:, None, None]

    def _reach(self, information: Array) -> float:
        """Bound the largest standard error of any row's linear predictor, under the whole design.

        It is found exactly at one information, and follows at others from the least eigenvalue of
        their ratio.
        """
        if self._whitened:
            basis, largest = self._whitened
            low, high = np.linalg.eigvalsh(basis.T @ information @ basis)[[0, -1]]
            if 1 / DRIFT < low <= high < DRIFT:
                return float(largest / np.sqrt(low))
        values, vectors = np.linalg.eigh(information)
        if values[0] < self.usual / MOST_INFLATION**2:  # Aliased, or as good as separated.
            spanned = np.linalg.eigh(self.fitter.matrix.T @ self.fitter.matrix)
            inside = spanned[1][:, spanned[0] > 1e-12]
            values, vectors = np.linalg.eigh(inside.T @ information @ inside)
            vectors = inside @ vectors
            if not values.min(initial=1) > 0:
                return np.inf
        basis = vectors / np.sqrt(values)
        self._whitened = basis, float(norms(basis.T @ self.fitter.matrix.T).max())
        return self._whitened[1]

    def _charge(self, fitter: SubsetFitter) -> None:
        self.qr.work, fitter.work = self.qr.work + fitter.work + 700, 0.0
