import numpy as np
from scipy import stats

from regpipe.models.mixture_quantile import negative_binomial_quantile


def test_negative_binomial_quantiles_are_scipys():
    rng = np.random.default_rng(1)
    mean, theta = 10 ** rng.uniform(-3, 6, 2000), 10 ** rng.uniform(-2, 6, 2000)
    p = rng.uniform(0.001, 0.999, 2000)
    with np.errstate(all="ignore"):
        found = negative_binomial_quantile(mean, theta, p)
    assert np.array_equal(found, stats.nbinom.ppf(p, theta, theta / (theta + mean)))
