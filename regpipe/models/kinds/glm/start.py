"""Starting values for a GLM, since statsmodels cannot step back from impossible means."""

from typing import Any

import numpy as np

from regpipe.models.families import Family
from regpipe.table import Array

STEPS = 25
HALVINGS = 30


def possible(family: Family, y: Array, mu: Array) -> bool:
    """Tell whether these means could have given `y`."""
    if family.name == "gaussian":
        return bool(np.isfinite(mu).all())
    highest = 1.0 if family.name == "binomial" else np.inf
    return bool((np.isfinite(mu) & np.where(y > 0, mu > 0, mu >= 0) & (mu <= highest)).all())


def starting_values(
    matrix: Array, y: Array, offset: Array, weights: Array, family: Family, engine: Any
) -> Array:
    """Take the first steps of R's glm.fit(), which halves any step that leaves the range."""
    mean = np.full(len(y), np.average(y, weights=weights))
    estimates: Array = np.zeros(matrix.shape[1])
    if np.isfinite(flat := engine.predict(mean) - offset).all():
        estimates = np.linalg.lstsq(matrix, flat)[0]  # Somewhere safe to step back to.
    if family.name == "binomial":
        mu = (weights * y + 0.5) / (weights + 1)
    else:
        mu = y + 0.1 if family.is_discrete else y if (y > 0).all() else (y + mean) / 2
    for _ in range(STEPS):
        root = np.sqrt(weights * engine.weights(mu))
        working = root * (engine.predict(mu) - offset + (y - mu) * engine.link.deriv(mu))
        if not np.isfinite(working).all():
            break
        proposed, before = np.linalg.lstsq(matrix * root[:, None], working)[0], mu
        for _ in range(HALVINGS):
            if possible(family, y, mu := engine.fitted(matrix @ proposed + offset)):
                break
            proposed = (proposed + estimates) / 2
        estimates = proposed
        if np.allclose(mu, before, rtol=1e-4, atol=0):
            break
    return estimates
