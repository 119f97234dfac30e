"""How groups of rows differ in one variable: the tests and standardised differences of a Table 1.

`groups` holds each group's values, and `counts` has a row for each level and a column for each
group. A result that is undefined is NaN.
"""

from collections.abc import Sequence
from itertools import combinations
from math import comb, prod

import numpy as np
from scipy.special import chdtrc, fdtrc, gammaln

from regpipe.table import Array

MOST_TABLES = 2_000_000  # That Fisher's test may have to list.


def welch_p(groups: Sequence[Array]) -> float:
    """Match R's oneway.test(), which for two groups is t.test()."""
    if min(map(len, groups)) < 2:
        return np.nan
    k = len(groups)
    n, means, variances = np.array([(len(g), g.mean(), g.var(ddof=1)) for g in groups]).T
    with np.errstate(all="ignore"):
        weights = n / variances
        shares = weights / weights.sum()
        spread = np.sum((1 - shares) ** 2 / (n - 1)) / (k**2 - 1)
        f = weights @ (means - shares @ means) ** 2 / (k - 1) / (1 + 2 * (k - 2) * spread)
        return float(fdtrc(k - 1, 1 / (3 * spread), f))


def kruskal_p(groups: Sequence[Array]) -> float:
    """Match R's kruskal.test()."""
    _, which, ties = np.unique(np.concatenate(groups), return_inverse=True, return_counts=True)
    if len(ties) < 2 or not min(map(len, groups)):
        return np.nan
    ranks = (np.cumsum(ties) - ties / 2 - len(which) / 2)[which]  # Centred on their mean.
    parts = np.split(ranks, np.cumsum([len(group) for group in groups])[:-1])
    between = sum(part.sum() ** 2 / len(part) for part in parts)
    return float(chdtrc(len(groups) - 1, between / ranks.var(ddof=1)))


def counts_p(counts: Array) -> tuple[float, str]:
    """Return a p-value, and its test: "chi2" if every expected count is 5 or more, else "fisher".

    They match R's chisq.test(correct = FALSE) and fisher.test(). A table too large for Fisher's
    test gets the other if it meets Cochran's rule, and otherwise none.
    """
    counts = counts[counts.any(axis=1)]
    if len(counts) < 2 or not counts.any(axis=0).all():
        return np.nan, ""
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    if expected.min() < 5:
        cheaper = min(counts, counts.T, key=_most_tables)
        if _most_tables(cheaper) <= MOST_TABLES:
            return _fisher_p(cheaper), "fisher"
        if expected.min() < 1 or (expected < 5).mean() > 0.2:
            return np.nan, ""
    df = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    return float(chdtrc(df, np.sum((counts - expected) ** 2 / expected))), "chi2"


def _most_tables(counts: Array) -> int:
    """Bound the number of tables with these margins. The largest row follows from the others."""
    bars = counts.shape[1] - 1
    return prod(comb(int(total) + bars, bars) for total in np.sort(counts.sum(axis=1))[:-1])


def _fisher_p(counts: Array) -> float:
    """Sum the probabilities of the tables, with these margins, that are no likelier than this."""
    width, left, logs = counts.shape[1], counts.sum(axis=0)[None].astype(int), np.zeros(1)
    for total in np.sort(counts.sum(axis=1))[:-1].astype(int):
        bars = np.array([*combinations(range(total + width - 1), width - 1)])
        rows = np.diff(bars, prepend=-1, append=total + width - 1) - 1
        left = (left[:, None] - rows).reshape(-1, width)
        logs = (logs[:, None] - gammaln(rows + 1).sum(axis=1)).ravel()
        possible = (left >= 0).all(axis=1)
        left, logs = left[possible], logs[possible]
    logs -= gammaln(left + 1).sum(axis=1)
    weights = np.exp(logs - logs.max())
    return float(weights[logs <= 1e-7 - gammaln(counts + 1).sum()].sum() / weights.sum())


def standardised_difference(groups: Sequence[Array]) -> float:
    """Return |difference of means| / √(mean of the variances), averaged over pairs of groups."""
    if min(map(len, groups)) < 2:
        return np.nan
    pairs = combinations([(group.mean(), group.var(ddof=1)) for group in groups], 2)
    with np.errstate(all="ignore"):
        return float(np.mean([abs(a - b) / np.sqrt((u + v) / 2) for (a, u), (b, v) in pairs]))


def standardised_difference_of_shares(counts: Array) -> float:
    """Return the Mahalanobis distance between two groups' shares, averaged over pairs of groups."""
    if not counts.any(axis=0).all():
        return np.nan
    distances = []
    for a, b in combinations((counts / counts.sum(axis=0)).T, 2):
        covariance = (np.diag(a + b) - np.outer(a, a) - np.outer(b, b)) / 2
        squared = (a - b) @ np.linalg.pinv(covariance, 1e-12, hermitian=True) @ (a - b)
        distances.append(np.sqrt(max(squared, 0)) if a @ b else np.inf)
    return float(np.mean(distances))
