"""What the checks look at: the chosen model, and a bounded subsample of its rows."""

from collections.abc import Callable
from dataclasses import field, replace
from functools import cached_property
from typing import TypeVar, cast

import numpy as np
from scipy.linalg.blas import dtrsm
from scipy.linalg.lapack import dpstrf

from regpipe.frozen import frozen
from regpipe.inference.assumptions.covariates import Covariate, covariates
from regpipe.inference.coefficients import Coefficient, coefficients
from regpipe.inference.residuals import Diagnostics, diagnose
from regpipe.inference.vif import Inflation, inflation
from regpipe.models import Covariance, WeightedQR
from regpipe.sample.blocks import Block, Sample
from regpipe.sample.dataset import Dataset
from regpipe.selection.candidates import Candidate
from regpipe.selection.comparison import Comparison
from regpipe.study.schema import Clustered, StudySpec
from regpipe.table import Array, Indices

T = TypeVar("T")

SUBSAMPLE = 5_000  # Enough rows to measure any effect that is large enough to matter.
ROWS_PER_COLUMN = 2  # A very wide model needs more.
FEWEST_SAMPLED = 200  # Groups.
MOST_LABELS = 20  # Rows named in results.json.


@frozen(eq=False)
class Subsample:
    """Some of a fit's rows, in the file's order, as a weighted least-squares problem."""

    block: Block
    eta: Array
    root: Array  # Of the working weights.
    residual: Array  # The working residuals, times `root`.
    matrix: Array  # The design, times `root`.
    basis: Array  # Orthonormal columns that span `matrix` and a constant.
    constant: Array  # The last of them, if the design cannot make a constant. Else no column.


@frozen(eq=False)
class CheckContext:
    spec: StudySpec
    dataset: Dataset
    comparison: Comparison
    candidate: Candidate
    fit: WeightedQR
    coefficients: tuple[Coefficient, ...]
    diagnostics: Diagnostics
    vif: tuple[Inflation, ...]
    is_trial: bool = False  # Of a remedy, which needs no remedies of its own.
    _computed: dict[object, object] = field(default_factory=dict, init=False)

    @property
    def sample(self) -> Sample:
        return self.dataset.sample

    @property
    def most_rows(self) -> int:
        return max(SUBSAMPLE, ROWS_PER_COLUMN * self.fit.rank)

    @property
    def is_robust(self) -> bool:
        """Whether the study itself asks for robust errors."""
        errors = self.spec.standard_errors
        if self.fit.model.design.random:  # A mixed fit takes no other kind.
            return errors == "cluster" or isinstance(errors, Clustered)
        return errors not in ("auto", "classical")

    @cached_property
    def offered(self) -> set[str]:
        """The file's columns that some candidate, or some search, could use as predictors."""
        candidates = [s.candidate for s in self.comparison.standings]
        candidates += [searched.search.scope for searched in self.comparison.searches]
        inputs = {part for c in candidates if c.model for part in c.model.design.inputs}
        return {name for part in inputs for name in part.columns}

    @cached_property
    def covariates(self) -> list[Covariate]:
        return covariates(self.fit, self.dataset, self.spec.id)

    @cached_property
    def subsample_indices(self) -> Indices:
        """The subsample's rows, as indices into `diagnostics.rows`."""
        typical = np.flatnonzero(self.diagnostics.rows.typical)
        if len(typical) <= self.most_rows:
            return typical
        rng = np.random.default_rng([self.spec.seed, 2 << 20])
        return np.sort(rng.choice(typical, self.most_rows, replace=False))

    @cached_property
    def subsample(self) -> Subsample:
        return self.subsample_at(self.diagnostics.rows.positions[self.subsample_indices])

    @cached_property
    def within_groups(self) -> Subsample:
        """The subsample or, with absorbed factors, one that has several rows of each group."""
        absorbed, rows = self.fit.model.design.absorbed, self.sample.rows
        if not (absorbed and self.sampled):
            return self.subsample
        each = (self.sample.codes(g.expression) for g in absorbed)
        codes, rng = max(each, key=np.max), np.random.default_rng([self.spec.seed, 3 << 20])
        count = int(codes.max()) + 1
        wanted = max(count * self.most_rows // rows, FEWEST_SAMPLED)
        own = np.flatnonzero((rng.permutation(count) < wanted)[codes])
        return self.subsample_at(np.sort(rng.permutation(own)[: self.most_rows]))

    @property
    def sampled(self) -> int | None:
        """The number of rows in the subsample, or None if it has them all."""
        rows = len(self.subsample_indices)
        return rows if rows < self.sample.rows else None

    def for_fit(
        self, candidate: Candidate, fit: WeightedQR, covariance: Covariance
    ) -> "CheckContext":
        """Return the context of another fit to the same rows."""
        return replace(
            self,
            candidate=candidate,
            fit=fit,
            coefficients=coefficients(fit, covariance),
            diagnostics=diagnose(fit, self.sample, self.spec.seed),
            vif=inflation(fit),
        )

    def row_labels(self, positions: Indices) -> list[int | str]:
        return [self.sample.label(int(position)) for position in positions[:MOST_LABELS]]

    def pearson(self, positions: Indices) -> tuple[Array, Array, Array]:
        """Return, for some rows, the root of the working weights, the Pearson residuals and Q."""
        fit, block = self.fit, self.sample.take(positions).whole
        matrix = block.matrix(fit.columns)
        weights, working = fit.working(fit.eta(block, matrix), block)
        root = np.sqrt(weights)
        return root, root * working, fit.orthonormal(fit.within(block, matrix) * root[:, None])

    def once(self, compute: "Callable[[CheckContext], T]") -> T:
        """Share a test between a check and the safeguards that depend on it."""
        if compute not in self._computed:
            self._computed[compute] = compute(self)
        return cast(T, self._computed[compute])

    def subsample_at(self, positions: Indices) -> Subsample:
        fit, block = self.fit, self.sample.take(positions).whole
        matrix = block.matrix(fit.columns)
        eta = fit.eta(block, matrix)
        weights, working = fit.working(eta, block)
        root = np.sqrt(weights)
        matrix = fit.within(block, matrix) * root[:, None]
        basis = fit.orthonormal(matrix)  # Orthonormal over all the rows, but not over some.
        basis = basis if block.rows == self.sample.rows else orthonormal(basis)
        # A missing intercept shifts every residual, which would show in each column tested.
        constant = orthogonal_part(basis, root[:, None])
        return Subsample(
            block, eta, root, root * working, matrix, np.hstack([basis, constant]), constant
        )


def orthonormal(columns: Array) -> Array:
    """Return an orthonormal basis for columns of length up to about 1, ignoring rounding error."""
    gram = columns.T @ columns
    if gram.diagonal().max(initial=0) <= 1e-10:  # LAPACK never applies `tol` to the first column.
        return columns[:, :0]
    factor, order, rank, _ = dpstrf(gram, tol=1e-10)  # Cholesky with pivoting.
    kept = columns[:, order[:rank] - 1]
    return np.asarray(dtrsm(1.0, factor[:rank, :rank], kept, side=1, overwrite_b=True))


def orthogonal_part(basis: Array, columns: Array) -> Array:
    """Return an orthonormal basis for the part of `columns` that is orthogonal to `basis`."""
    return orthonormal(unspanned(basis, columns))


def unspanned(basis: Array, columns: Array, demean: Callable[[Array], Array] = np.asarray) -> Array:
    """Scale each column to length 1, and return what `basis` leaves of it."""
    scaled = demean(columns / np.linalg.norm(columns, axis=0).clip(1e-300))
    return np.asarray((scaled.T - scaled.T @ basis @ basis.T).T)  # Stored by column.
