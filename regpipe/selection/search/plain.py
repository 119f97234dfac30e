"""Judge least-squares models one at a time."""

from collections.abc import Sequence

import numpy as np

from regpipe.selection.search.space import Problem, Scorer, Subset
from regpipe.table import Array


def judged(judge: Problem | Scorer, models: Sequence[Subset]) -> tuple[Array, Array, Array]:
    """Return the score, rank and residual sum of squares of each model."""
    if not isinstance(judge, Problem):
        return *judge(models), np.full(len(models), np.nan)
    norms = np.linalg.norm(judge.factor, axis=0)
    scaled = judge.factor / np.where(norms > 0, norms, 1)
    rss, rank = np.zeros((2, len(models)))
    for i, model in enumerate(models):
        x = scaled[:, np.concatenate([judge.base, *(judge.columns[t] for t in model)])]
        beta, _, rank[i], _ = np.linalg.lstsq(x, judge.factor[:, -1], rcond=1e-10)
        rss[i] = np.sum((judge.factor[:, -1] - x @ beta) ** 2)
    usable = (rank < judge.n) & (rss > 1e-24 * norms[-1] ** 2)
    with np.errstate(all="ignore"):
        return np.where(usable, judge.score(rss, rank), np.inf), rank, rss
