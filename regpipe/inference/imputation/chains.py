"""Chained equations: each column's gaps are drawn in turn, given all the other columns.

A regression of x on the response would flatten any curve or interaction in x. So such a column is
drawn from its regression on the other predictors, times the likelihood of the response, as in
Bartlett's substantive-model-compatible imputation.
"""

from dataclasses import replace

import numpy as np

from regpipe import progress
from regpipe.errors import InputError
from regpipe.formula import Scope, read
from regpipe.frozen import frozen
from regpipe.inference.imputation import draws
from regpipe.inference.imputation.equations import Equation, Features, Method, Outcome, equation
from regpipe.sample.blocks import CELLS, Sample
from regpipe.sample.dataset import Dataset
from regpipe.selection.candidates import Selection
from regpipe.study.study import Study
from regpipe.table import Array, Indices, Mask

SWEEPS = 5
MORE_SWEEPS = 7  # Where draws rest on earlier draws of their own column: curves, and groups.
PROPOSALS = 15
REACH = 1.7  # Proposals spread this many times too widely, so that they find the tails.
FEWEST_GROUPS = 10
MAX_CELLS = 250_000_000


@frozen
class Imputed:
    column: str
    rows: int
    method: Method
    keeps_curves: bool
    by_group: bool


@frozen(eq=False)
class Imputations:
    samples: tuple[Sample, ...]  # The completed data sets.
    columns: tuple[Imputed, ...]


def impute(study: Study, dataset: Dataset, selection: Selection) -> Imputations:
    """Run an independent chain for each completed data set, from the sample's starting values."""
    sample, count = dataset.sample, study.spec.imputations
    width = max((len(model.columns) for model in selection.models), default=0)
    if sample.table.rows * (4 * width + count * len(dataset.to_impute)) > MAX_CELLS:
        raise InputError(
            f"{study.where('impute')}: {count} completed copies of these rows would hold over "
            f"{MAX_CELLS:,} values. Ask for fewer, as in `impute: {{multiple: 5}}`."
        )
    clusters = [name for place, name in study.spec.structure.items() if place[-1] != "time"]
    features = Features(dataset, selection, clusters)
    equations = [equation(*pair, dataset, features) for pair in sorted(dataset.to_impute.items())]
    outcome = features.outcome(sample.whole) if any(e.is_curved for e in equations) else None
    sweeps = SWEEPS if len(equations) > 1 else 1
    more = MORE_SWEEPS if outcome or features.groups else 0
    samples = []
    with progress.track("Imputing", count) as advance, np.errstate(all="ignore"):
        for number in range(count):
            chain = _Chain(
                sample, features, np.random.default_rng([study.spec.seed, 5 << 20, number])
            )
            for sweep in range(sweeps + more):
                for one in equations:
                    # The first sweep brings the random start near enough to fit the outcome to.
                    chain.step(one, outcome if sweep and one.is_curved else None)
            samples.append(chain.completed(equations))
            advance(1)
    columns = (
        Imputed(e.name, int(e.gaps.sum()), e.method, e.is_curved, e.groups is not None)
        for e in equations
    )
    return Imputations(tuple(samples), tuple(columns))


class _Chain:
    def __init__(self, sample: Sample, features: Features, rng: np.random.Generator) -> None:
        self.sample, self.features, self.rng = sample, features, rng
        self.matrix = features.matrix.copy(order="F")
        names = dict.fromkeys(name for part in features.expressions for name in part.columns)
        sources = [*map(read, names), *sample.filled]
        self.columns = {source: sample.whole.column(source) for source in sources}
        self.starts: dict[object, Array] = {}

    def completed(self, equations: list[Equation]) -> Sample:
        filled, rows = dict(self.sample.filled), self.sample.table_rows(np.arange(self.sample.rows))
        for one in equations:
            values = filled[one.expression].values.copy()
            values[rows] = self.columns[one.expression].values
            filled[one.expression] = replace(filled[one.expression], values=values)
        return replace(self.sample, filled=filled)

    def step(self, one: Equation, outcome: Outcome | None) -> None:
        """Draw one column's gaps afresh, and renew the features that rest on it."""
        column, rows = self.columns[one.expression], np.flatnonzero(one.gaps)
        order = np.argsort(one.values)
        codes = order[np.searchsorted(one.values[order], column.values)]
        if outcome:
            drawn = self._given_outcome(one, codes, outcome)
        elif one.groups is None:
            drawn = self._draw(one, self.matrix[:, one.predictors], codes, one.gaps)
        else:
            drawn = self._by_group(one, one.groups, codes)
        own = self._features(one, rows, drawn)
        is_defined = np.isfinite(own).all(axis=1)  # Observed values can still make log(a - b) fail.
        values, rows = column.values.copy(), rows[is_defined]
        values[rows] = one.values[drawn[is_defined]]
        self.columns[one.expression] = replace(column, values=values)
        self.matrix[np.ix_(rows, one.own)] = own[is_defined]
        self.features.renew_means(self.matrix, one.own)

    def _weights(self) -> Array:
        """Draw a Bayesian bootstrap's weights, for whole groups if there are enough of them."""
        enough = [group for group in self.features.groups if group.max() + 1 >= FEWEST_GROUPS]
        unit = min(enough, key=np.max) if enough else np.arange(len(self.matrix))
        return np.asarray(self.rng.exponential(size=unit.max() + 1)[unit])

    def _features(self, one: Equation, rows: Indices, codes: Indices) -> Array:
        """Return a column's own features in these rows, if it took the values of these codes."""
        features, places = self.features, one.own - 1
        terms = [features.expressions[j] for j in places]
        used = {part for term in terms for part in term.walk()}
        given = {part: column[rows] for part, column in self.columns.items() if part in used}
        given[one.expression] = replace(self.columns[one.expression], values=one.values[codes])
        values = Scope({}, len(rows), given).matrix(terms)
        return np.asarray((values - features.centres[places]) / features.scales[places])

    def _draw(self, one: Equation, matrix: Array, codes: Indices, gaps: Mask) -> Indices:
        """Regress the known codes on the matrix, and draw the rest."""
        known, wanted, codes = matrix[~gaps], matrix[gaps], codes[~gaps]
        is_by_row = one.groups is None
        weights = self._weights()[~gaps] if is_by_row else self.rng.exponential(size=len(known))
        if one.line is None:
            return draws.choose(wanted @ self._logits(one, known, codes, weights).T, self.rng)
        estimates = draws.least_squares(known, one.line[codes], weights)
        theirs, own = known @ estimates, wanted @ estimates
        for group in self.features.groups if is_by_row else ():
            errors = one.line[codes] - theirs
            effects = draws.group_effects(errors, group[~gaps], group.max() + 1, self.rng)[group]
            theirs, own = theirs + effects[~gaps], own + effects[gaps]
        donor = draws.donors(theirs, weights, own, self.rng)
        # Where no donor is close, its value alone would pull the draw towards the observed rows.
        errors = one.line[codes[donor]] - theirs[donor]
        return draws.nearest(one.line, own + errors / np.sqrt(draws.shrinkage(known)))

    def _by_group(self, one: Equation, groups: Indices, codes: Indices) -> Indices:
        """Draw one value for each group that has none, from the groups' means."""
        sizes = np.bincount(groups)
        means = np.array([np.bincount(groups, self.matrix[:, j]) / sizes for j in one.predictors])
        own = np.full(len(sizes), -1)
        own[groups[~one.gaps]] = codes[~one.gaps]
        if (lacking := own < 0).any():
            own[lacking] = self._draw(one, means.T, own, lacking)
        return own[groups[one.gaps]]

    def _logits(self, one: Equation, matrix: Array, codes: Indices, weights: Array) -> Array:
        key = one, matrix.shape[1]
        start = self.starts.get(key, np.zeros((len(one.values), matrix.shape[1])))
        self.starts[key] = draws.multinomial(matrix, codes, weights, start)
        return self.starts[key]

    def _given_outcome(self, one: Equation, codes: Indices, outcome: Outcome) -> Indices:
        """Offer each gap some values, and choose by how likely each makes the row's response."""
        rng, rows = self.rng, np.flatnonzero(one.gaps)
        others = one.predictors[(one.predictors == 0) | (one.predictors > self.features.lefts)]
        matrix, weights = self.matrix[:, others], self._weights()
        if one.line is None:
            logs = matrix[rows] @ self._logits(one, matrix, codes, weights).T
            offers = np.tile(np.arange(len(one.values)), (len(rows), 1))
        else:
            means = matrix @ draws.least_squares(matrix, one.line[codes], weights)
            variance = np.average(np.square(one.line[codes] - means), weights=weights)
            sd = np.sqrt(variance / draws.shrinkage(matrix)) + 1e-9
            scores = rng.normal(0, REACH, (len(rows), PROPOSALS))
            offers = draws.nearest(one.line, means[rows, None] + sd * scores)
            # With the present value on offer, a few others will do.
            offers[:, 0], scores[:, 0] = codes[rows], (one.line[codes] - means)[rows] / sd
            logs = np.square(scores) * (1 / REACH**2 - 1) / 2
        estimates, dispersion = self._fit_outcome(outcome)
        slopes = estimates[one.own]
        rest = (self.matrix @ estimates - self.matrix[:, one.own] @ slopes)[rows]
        pieces = 1 + offers.size * len(slopes) // CELLS
        for part in np.array_split(np.arange(len(rows)), pieces):
            each = np.repeat(rows[part], offers.shape[1])
            eta = self._features(one, each, offers[part].ravel()) @ slopes
            eta += np.repeat(rest[part], offers.shape[1])
            y = outcome.y[each]
            loss = outcome.family.terms(y, eta).loss if outcome.family else np.square(y - eta)
            loss = np.where(np.isfinite(loss), outcome.weights[each] * loss / dispersion, np.inf)
            logs[part] -= loss.reshape(len(part), -1) / 2
        return offers[np.arange(len(rows)), draws.choose(logs, rng)]

    def _fit_outcome(self, outcome: Outcome) -> tuple[Array, float]:
        """Return a coefficient for every feature, 0 for the left sides, and the dispersion."""
        width, y = self.matrix.shape[1], outcome.y
        used = np.delete(np.arange(width), range(1, 1 + self.features.lefts))
        matrix, estimates = self.matrix[:, used], np.zeros(width)
        weights = outcome.weights * self._weights()
        spare = len(y) * draws.shrinkage(matrix)
        if outcome.family is None:
            estimates[used] = draws.least_squares(matrix, y, weights)
            return estimates, float(weights @ np.square(y - self.matrix @ estimates)) / spare
        start = self.starts.get(outcome, np.zeros(len(used)))
        estimates[used] = self.starts[outcome] = draws.glm(
            matrix, y, weights, outcome.family, start
        )
        if outcome.family.outcome == "proportion" and (outcome.weights == 1).all():
            return estimates, 1.0
        _, score, information = outcome.family.terms(y, self.matrix @ estimates)
        return estimates, max(float(weights @ (score**2 / information)) / spare, 1.0)
