"""The capabilities of fits whose likelihood has parameters besides those of `eta`."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from regpipe.errors import StudyWarning, Unfittable
from regpipe.formula import Design
from regpipe.frozen import frozen
from regpipe.models.base import Model
from regpipe.models.capabilities import LinearPredictor, Nestable, Storable
from regpipe.models.covariance import CLASSICAL, Covariance, ErrorSpec
from regpipe.models.distributions import normal_scores
from regpipe.models.in_memory import MAX_CELLS
from regpipe.models.linear_algebra import independent, triangle
from regpipe.models.newton import Peak, RowLikelihood
from regpipe.models.qr import SharedQR
from regpipe.models.score_sandwich import score_sandwich
from regpipe.sample.blocks import Block, Sample
from regpipe.table import Array, Indices
from regpipe.templating import warning


class FurtherRows(NamedTuple):
    """The rows that follow the design's in the table of coefficients."""

    names: Sequence[str]
    contrasts: Array  # Of all the parameters.


@frozen(eq=False, kw_only=True)
class JointFit(Nestable, Storable):
    """Its parameters are the `estimates` and then the `further` ones, such as thresholds.

    Its covariance and its `uncertainty` are over them all. As a `WeightedQR`, for leverage and the
    checks, it holds the further ones fixed.
    """

    further: Array
    root: Array  # Times its transpose, it is the classical covariance.

    residual_type: ClassVar[Literal["quantile"]] = "quantile"

    @abstractmethod
    def further_rows(self) -> FurtherRows: ...

    @abstractmethod
    def row_likelihood(self, block: Block) -> RowLikelihood: ...

    @abstractmethod
    def log_density(self, eta: Array, block: Block) -> Array:
        """Return the log of the probability of each row's response."""

    @abstractmethod
    def tails(self, eta: Array, block: Block) -> tuple[Array, Array]:
        """Return the probabilities of a response below each row's, and of one above it."""

    def parts(self, covariance: Covariance) -> dict[str, Covariance]:
        """Return, by name, each linear predictor that has effects of its own to report."""
        return {}

    @property
    def all_estimates(self) -> Array:
        return np.append(self.estimates, self.further)

    def tabulated(self) -> tuple[Array, Indices]:
        further, after = self.further_rows().contrasts, len(self.model.design.names)
        contrasts = np.vstack([np.eye(self.rank, len(self.root)), further])
        return contrasts, np.append(self.kept, after + np.arange(len(further)))

    @property
    def df_resid(self) -> int:
        return self.n - len(self.root)

    def parameters(self) -> list[tuple[str, float]]:
        names, contrasts = self.further_rows()
        values = (contrasts @ self.all_estimates).tolist()
        return [*super().parameters(), *zip(names, values, strict=True)]

    def scores(self, eta: Array, block: Block, seed: int) -> Array:
        """Give Dunn and Smyth's randomised quantile residuals."""
        (below, above), step = self.tails(eta, block), np.exp(self.log_density(eta, block))
        jitter = np.random.default_rng([seed, block.start]).random(block.rows)
        return normal_scores(below + step * jitter, above + step * (1 - jitter))

    def classical(self) -> Covariance:
        return Covariance(self, CLASSICAL, np.inf, self.root, 1.0)

    def covariance(self, spec: ErrorSpec, sample: Sample) -> Covariance:
        return self.classical() if spec == CLASSICAL else score_sandwich(self, sample, spec)

    def warnings(self) -> Iterator[StudyWarning]:
        yield from super().warnings()
        if columns := self.diverged_columns.tolist():
            yield warning("separation", case="limit", terms=self.model.design.terms_named(columns))

    def state(self) -> dict[str, Any]:
        return {"further": self.further, "root": self.root, "diverged": self.diverged}

    @staticmethod
    def at_peak(model: Model, kept: Indices, peak: Peak, sample: Sample) -> dict[str, Any]:
        """Return the fields that a peak gives. The `factor` is left for `factorised`."""
        return {
            "model": model,
            "n": sample.n,
            "kept": kept,
            "estimates": peak.parameters[: len(kept)],
            "further": peak.parameters[len(kept) :],
            "root": peak.root,
            "diverged": peak.diverged,
            "factor": np.eye(0),
            "dispersion": 1.0,
        }

    @staticmethod
    def restored(state: Mapping[str, Any]) -> dict[str, Any]:
        """Return the fields that `state` kept."""
        arrays = {name: np.array(state[name], float) for name in ("further", "root")}
        return {**arrays, "diverged": state["diverged"]}

    def factorised(self, sample: Sample) -> "JointFit":
        """Return it with the `factor` that its working weights give."""
        block = sample.whole
        matrix = block.matrix(self.columns)
        root = np.sqrt(self.working(self.eta(block, matrix), block)[0])
        return replace(self, factor=triangle(matrix * root[:, None]))


@frozen(eq=False, kw_only=True)
class OrderedLevels(JointFit):
    """It gives each level of the response a probability. Its mean is that of their `values`."""

    values: Array  # In order. For text, the levels' places, from 1.
    labels: tuple[str, ...]

    @abstractmethod
    def cuts(self, eta: Array) -> Array:
        """Return the link of the probability of being at or below each level but the last."""

    @abstractmethod
    def probabilities(self, eta: Array) -> Array:
        """Return (rows, levels)."""

    @abstractmethod
    def gradient(self, eta: Array, matrix: Array, weights: Array) -> Array:
        """Return (rows, parameters): the derivatives of `probabilities(eta) @ weights`."""


@frozen(eq=False, kw_only=True)
class Part(LinearPredictor):
    """One linear predictor of a `JointFit`, taken alone. It has effects, but no residuals."""

    def scores(self, eta: Array, block: Block, seed: int) -> Array:
        return np.full(block.rows, np.nan)


def orthonormal_axes(design: Design, qr: SharedQR) -> tuple[Indices, Array]:
    """Return the columns that are not aliased, and what makes them orthonormal per unit weight."""
    kept, factor = independent(qr.of(design.columns))
    return kept, np.linalg.inv(factor) * np.sqrt(qr.sample.whole.weights.sum())


def require_room(parameters: int, qr: SharedQR) -> None:
    """Raise `Unfittable` if the rows are too few for so many parameters, or too many to hold."""
    if flaw := qr.saturation(parameters):
        raise Unfittable(flaw)
    if qr.sample.rows * parameters > MAX_CELLS:
        raise Unfittable(f"this model takes at most {MAX_CELLS:,} rows times parameters.")
