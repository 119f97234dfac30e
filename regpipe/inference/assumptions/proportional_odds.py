"""Whether each term has one effect at every split of the ordered levels.

Each term gets a score test of coefficients of its own at each split. Rare levels, which make that
test too bold, are first merged with a neighbour: the model holds for merged levels if it holds.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtri

from regpipe.formula.groups import ranks
from regpipe.inference.assumptions import independence, remedies
from regpipe.inference.assumptions.context import CheckContext
from regpipe.inference.assumptions.dependence import Dependence
from regpipe.inference.assumptions.trials import Fault
from regpipe.inference.assumptions.verdict import LEVELS, Finding, Level, Limits
from regpipe.models import OrderedLevels
from regpipe.models.links import LINKS
from regpipe.table import Array, Indices

# Cohen's w. These are about what coefficients 0.25 and 0.65 apart give, per standard deviation.
DEPARTURE = Limits(0.1, 0.25)
FEWEST_ROWS = 10  # Of a level.
MOST_LEVELS = 7
MOST_COLUMNS = 200


class TermTest(NamedTuple):
    term: int
    size: float
    p: float
    column: int  # Among the kept: the one that departs most.
    shifts: Array  # Of its coefficient at each split, by one step of Fisher's scoring.
    se: Array


def check(context: CheckContext) -> Finding | None:
    fit, block = context.fit, context.subsample.block
    assert isinstance(fit, OrderedLevels)
    if fit.rank < 2:
        return None
    codes = np.searchsorted(fit.values, block.values(fit.model.response.expression))
    splits = _splits(np.bincount(codes, block.weights, len(fit.values)).astype(float))
    if len(splits) < 2 or fit.rank > MOST_COLUMNS or fit.diverged:
        cause = "separation" if fit.diverged else "rare" if len(splits) < 2 else "wide"
        return Finding("untested", {}, {"cause": cause}, case="proportional_odds_untested")
    tests = _tests(context, fit, splits, np.searchsorted(splits, codes))
    tests = [test._replace(p=min(1.0, test.p * len(tests))) for test in tests]
    levels = [DEPARTURE.level(test.size, test.p) for test in tests]
    level, worst = min(zip(levels, tests, strict=True), key=_worst_first)
    design, common = fit.model.design, fit.estimates[worst.column]
    reach = ndtri((1 + fit.model.level) / 2) * worst.se
    names = fit.further_rows().names
    measures = {
        "term": design.formula.labels[worst.term],
        "size": worst.size,
        "p": worst.p,
        "coefficient": design.names[fit.kept[worst.column]],
        "common": float(common),
        "splits": [
            {"name": names[j], "estimate": at, "ci_low": at - margin, "ci_high": at + margin}
            for j, at, margin in zip(
                splits, (common + worst.shifts).tolist(), reach.tolist(), strict=True
            )
        ],
    }
    details = {
        "tested": len(tests),
        "others": [
            design.formula.labels[test.term]
            for test, own in zip(tests, levels, strict=True)
            if own != "fine" and test is not worst
        ],
        "merged": len(splits) < len(names),
        "odds": fit.family.link == "logit",
        "sampled": context.sampled,
    }
    remedy = {} if level == "fine" else remedies.other_family(context, Fault(check, level))
    return Finding(level, measures, details, remedy)


def _worst_first(judged: tuple[Level, TermTest]) -> tuple[float, ...]:
    level, test = judged
    return -LEVELS.index(level), test.p, -test.size


def _splits(counts: Array) -> list[int]:
    """Merge the rarest level with its rarer neighbour, in turn. Return the splits that are left."""
    sizes, splits = counts.tolist(), list(range(len(counts) - 1))
    while splits and (min(sizes) < FEWEST_ROWS or len(sizes) > MOST_LEVELS):
        rarest = int(np.argmin(sizes))
        beside = [j for j in (rarest - 1, rarest) if 0 <= j < len(splits)]
        j = min(beside, key=lambda j: sizes[j] + sizes[j + 1])
        sizes[j : j + 2] = [sizes[j] + sizes[j + 1]]
        del splits[j]
    return splits


def _tests(
    context: CheckContext, fit: OrderedLevels, splits: list[int], codes: Indices
) -> list[TermTest]:
    block, eta, count = context.subsample.block, context.subsample.eta, len(splits)
    matrix = block.matrix(fit.columns)
    matrix[:, 1:] -= matrix[:, 1:].mean(axis=0)
    units = np.abs(matrix).max(axis=0).clip(1e-300)
    scores, information = _by_split(fit, eta, splits, codes, matrix / units, block.weights)
    # Directions among all the splits' coefficients: those that the model has, and each one alone.
    alone = np.eye(count * fit.rank).reshape(-1, count, fit.rank)
    fitted = np.hstack([alone[:, :, 0], alone[:, :, 1:].sum(axis=1)])
    bread = np.linalg.pinv(fitted.T @ information @ fitted, hermitian=True)
    clusters = [_clusters(context, found) for found in independence.to_allow_for(context)]
    assign, tests = fit.assign, []
    for term in np.unique(assign[assign >= 0]).tolist():
        own = np.flatnonzero(assign == term)
        added = alone[:, 1:, own].reshape(len(alone), -1)
        added = added - fitted @ bread @ (fitted.T @ information @ added)
        values, vectors = np.linalg.eigh(added.T @ information @ added)
        usable = values > 1e-10 * values.max()
        axes = added @ vectors[:, usable] / np.sqrt(values[usable])
        rows, df = scores @ axes, axes.shape[1]
        total = rows.sum(axis=0)
        p = float(chdtrc(df, total @ total))
        for cluster in clusters:  # The generalised score test.
            sums = np.array([np.bincount(cluster, column) for column in rows.T])
            p = max(p, float(chdtrc(df, total @ np.linalg.lstsq(sums @ sums.T, total)[0])))
        shifts = (axes @ total).reshape(count, -1)
        spread = np.ptp(shifts[:, own], axis=0) * (matrix / units)[:, own].std(axis=0)
        column = int(own[spread.argmax()])
        variances = np.square(axes).sum(axis=1) + (fitted @ bread * fitted).sum(axis=1)
        se = np.sqrt(variances).reshape(count, -1)[:, column] / units[column]
        size = float(np.sqrt(max(total @ total - df, 0) / block.weights.sum()))
        tests.append(TermTest(term, size, p, column, shifts[:, column] / units[column], se))
    return tests


def _by_split(
    fit: OrderedLevels, eta: Array, splits: list[int], codes: Indices, matrix: Array, weights: Array
) -> tuple[Array, Array]:
    """Return the rows' scores and the expected information, for coefficients at each split."""
    link, cuts, count = LINKS[fit.family.link], fit.cuts(eta)[:, splits], len(splits)
    starts = [0, *(j + 1 for j in splits)]
    inverse = 1 / np.add.reduceat(fit.probabilities(eta), starts, axis=1).clip(1e-12)
    density = link.slope(cuts, link.mean(cuts))
    slopes = density * np.diff((codes[:, None] == np.arange(count + 1)) * inverse)
    scores = (slopes * weights[:, None])[:, :, None] * matrix[:, None, :]
    information = np.zeros((count, fit.rank, count, fit.rank))
    for j in range(count):
        own = density[:, j] ** 2 * (inverse[:, j] + inverse[:, j + 1])
        information[j, :, j] = (matrix.T * (weights * own)) @ matrix
        if j:
            shared = -density[:, j - 1] * density[:, j] * inverse[:, j]
            between = (matrix.T * (weights * shared)) @ matrix
            information[j, :, j - 1] = information[j - 1, :, j] = between
    return scores.reshape(len(eta), -1), information.reshape(count * fit.rank, -1)


def _clusters(context: CheckContext, found: Dependence) -> Indices:
    block, by = context.subsample.block, found.by
    codes = ranks(block.values(by.expression)) if by.expression else np.arange(block.rows)
    return codes * by.runs // (codes.max() + 1) if by.runs else codes
