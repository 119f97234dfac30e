"""A covariance for predictions, whose degrees of freedom need none of the fitted rows."""

import numpy as np
from scipy.special import stdtrit

from regpipe.frozen import frozen
from regpipe.models.covariance import Covariance
from regpipe.models.linear_algebra import norms
from regpipe.table import Array, Indices

STEPS = 16


@frozen(eq=False, kw_only=True)
class SteppedDf(Covariance):
    """A contrast has the least df of the fitted rows whose leverage is like its own."""

    edges: Array  # Between the steps, on the scale of the root of a leverage.
    steps: Array

    def degrees(self, contrasts: Array) -> Array:
        return self.steps[self._step(contrasts)]

    def critical(self, contrasts: Array) -> Array:
        return np.asarray(stdtrit(self.steps, (1 + self.level) / 2)[self._step(contrasts)])

    def _step(self, contrasts: Array) -> Indices:
        return np.searchsorted(self.edges, norms(self._rotated(contrasts)))


def without_rows(own: Covariance, contrasts: Array) -> Covariance:
    """Return a covariance that holds no row of the data. `contrasts` are of some fitted rows."""
    if type(own) is Covariance and own.units is None and not own.parts:
        return own
    sizes = norms(own.inverse_factor[: contrasts.shape[1]].T @ contrasts.T).clip(1e-150)
    edges = np.geomspace(sizes.min() / 1.001, sizes.max() * 1.001, STEPS + 1)[1:-1]
    steps = np.full(STEPS, np.nan)
    np.fmin.at(steps, np.searchsorted(edges, sizes), own.degrees(contrasts))
    known = np.flatnonzero(~np.isnan(steps))
    steps = np.interp(np.arange(STEPS), known, steps[known]) if known.size else np.ones(STEPS)
    factors = own.inverse_factor, own.middle
    return SteppedDf(own.fit, own.spec, own.df, *factors, edges=edges, steps=steps)
