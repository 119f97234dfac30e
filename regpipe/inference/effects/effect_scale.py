"""The scale on which a difference in the linear predictor means the same in every row."""

from typing import Literal

import numpy as np

from regpipe.formula import Scope
from regpipe.frozen import frozen
from regpipe.models import Fit
from regpipe.table import Array


@frozen
class Scale:
    """A difference in the response, a ratio of it, or a ratio of odds.

    Where none of them is constant, a comparison is between two `predicted` values.
    """

    kind: Literal["difference", "ratio", "odds", "predicted"]
    unit: float = 1.0  # Units of the response, or of its natural log, per unit of eta.

    @property
    def is_ratio(self) -> bool:
        return self.kind in ("ratio", "odds")

    def express(self, estimates: Array, margin: Array) -> tuple[Array, Array, Array]:
        """Return estimates, lower and upper limits, from differences in eta and their margins.

        `margin` may be two rows: the margins below, and those above.
        """
        below, above = np.broadcast_to(margin, (2, *np.shape(estimates)))
        ends = self.unit * np.array([estimates - below, estimates + above])
        found = np.array([self.unit * estimates, ends.min(axis=0), ends.max(axis=0)])
        estimate, low, high = np.exp(found) if self.is_ratio else found
        return estimate, low, high


PREDICTED = Scale("predicted")


def scale_of(fit: Fit, rows: Scope) -> Scale:
    """Return the scale of effects. By its derivative, log10(y / area) is a log; log1p(y) is not."""
    response, link = fit.model.response, fit.model.family.link
    if link == "logit":
        return Scale("odds")
    y, slope = rows.values(response.target.expression), rows.values(response.slope)
    if link == "identity" and response.shape == "linear" and _same(slope, slope[0]):
        return Scale("difference", 1 / slope[0])
    logged = link == "identity" and response.shape == "log" and (y > 0).all()
    if logged and _same(y * slope, y[0] * slope[0]):
        return Scale("ratio", 1 / (y[0] * slope[0]))
    proportional = response.shape == "linear" and _same(y * slope, rows.values(response.expression))
    return Scale("ratio") if link == "log" and proportional and slope.min() > 0 else PREDICTED


def _same(a: Array, b: Array) -> bool:
    return bool(np.allclose(a, b, rtol=1e-12, atol=0))
