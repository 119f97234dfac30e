"""The rows that a robust fit gives less than full weight."""

import numpy as np

from regpipe.frozen import frozen
from regpipe.models import Downweighting
from regpipe.sample.blocks import Sample
from regpipe.table import Array, Indices

HEAVILY = 0.5  # Under normal errors, 18% of the rows lose some weight, but only 0.7% half of it.


@frozen(eq=False)
class Downweighted:
    """One value for each such row, from the lightest up, on the scale of the left side."""

    positions: Indices
    weight: Array
    observed: Array
    fitted: Array

    @property
    def heavily(self) -> int:
        return int((self.weight < HEAVILY).sum())

    def columns(self) -> dict[str, Array]:
        return {"weight": self.weight, "observed": self.observed, "fitted": self.fitted}


def downweighted(fit: Downweighting, sample: Sample) -> Downweighted:
    block = sample.whole
    weights = fit.robustness_weights(block)
    light = np.flatnonzero(weights < 1)
    light = light[np.argsort(weights[light], kind="stable")]
    observed, fitted = block.values(fit.model.response.expression), fit.expected(fit.eta(block))
    return Downweighted(light, weights[light], observed[light], fitted[light])
