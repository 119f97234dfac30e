"""The factorisation of a sample's columns within the levels of some factors."""

from collections.abc import Sequence

import numpy as np

from regpipe.errors import Unfittable
from regpipe.formula import ONE, Expression, Grouping, Scope
from regpipe.formula.groups import lies_within, numbered
from regpipe.frozen import frozen
from regpipe.models.kinds.absorbed.projection import Projection
from regpipe.models.linear_algebra import ALIASED, merge, norms, triangle
from regpipe.models.qr import Columns, SharedQR, pass_work
from regpipe.sample.blocks import CELLS, Block
from regpipe.table import Array, Indices
from regpipe.workers import in_order

MAX_EFFECTS = 100_000_000  # Levels times columns, which are held in memory.


@frozen(eq=False)
class Factor:
    grouping: Grouping
    keys: Array
    codes: Indices


def places_among(factors: Sequence[tuple[Grouping, Array]], scope: Scope) -> list[Indices]:
    """Number each row's level on from one factor's keys to the next. -1 is an unknown level."""
    starts = np.cumsum([0, *(len(keys) for _, keys in factors)])
    found = (grouping.find(keys, scope) for grouping, keys in factors)
    return [np.where(own < 0, -1, own + s) for own, s in zip(found, starts, strict=False)]


class WithinQR(SharedQR):
    """Stands for columns less their levels' effects. They keep their means, for the intercept."""

    def __init__(self, plain: SharedQR, groupings: Sequence[Grouping]) -> None:
        super().__init__(plain.sample)
        sample, self.plain = plain.sample, plain
        found = [
            Factor(g, *numbered(np.column_stack([sample.evaluate(p).values for p in g.parts])))
            for g in groupings
        ]
        self.counts = {factor.grouping.label: len(factor.keys) for factor in found}
        self.factors: list[Factor] = []
        for factor in sorted(found, key=lambda f: (-len(f.keys), f.grouping.label)):
            # An industry adds nothing to its firms.
            if not any(lies_within(finer.codes, factor.codes) for finer in self.factors):
                self.factors.append(factor)
        weights = np.concatenate(list(sample.map(lambda block: block.weights)))
        self.projection = Projection([factor.codes for factor in self.factors], weights)
        self.weight = float(weights.sum())
        self._effects = {ONE: np.zeros(len(self.projection.sizes) + 1)}
        self.constant: set[Expression] = set()  # The columns of which the factors leave nothing.
        plain.work += 1_000 * len(found) ** 2 + 0.06 * sample.rows * len(found)

    def places(self, scope: Scope) -> list[Indices]:
        """Return each row's level of each factor, as a row of `effects`. -1 is an unknown one."""
        starts = self.projection.starts
        if isinstance(scope, Block) and scope.token is self.sample.token:
            rows = slice(scope.start, scope.start + scope.rows)
            return [f.codes[rows] + s for f, s in zip(self.factors, starts, strict=False)]
        return places_among([(factor.grouping, factor.keys) for factor in self.factors], scope)

    def effects(self, columns: Columns) -> Array:
        """Return (levels, columns), and a last row of zeros. Each factor's average 0."""
        if not all(column in self._effects for column in columns):
            self.of(columns)
        return np.column_stack([self._effects[column] for column in columns])

    def _factorise(self, columns: Columns) -> None:
        # All that the candidates need is demeaned together.
        columns, projection = self.plain.beside([ONE, *columns]), self.projection
        if len(projection.sizes) * len(columns) > MAX_EFFECTS:
            raise Unfittable(
                f"absorbed levels times columns may be at most {MAX_EFFECTS:,}. Drop terms, or "
                "move a factor with many levels to after the |."
            )
        plain = triangle(self.plain.of([ONE, *columns]))
        means, spreads = plain[0, 1:] / plain[0, 0], norms(plain[1:, 1:])
        if new := [j for j, column in enumerate(columns) if column not in self._effects]:
            self._demean([columns[j] for j in new], means[new], spreads[new])
        effects = self.effects(columns)

        def reduce(block: Block) -> Array:
            matrix = block.matrix(list(columns)) - means
            for own in self.places(block):
                matrix -= effects.take(own, axis=0)
            return triangle(matrix * np.sqrt(block.weights)[:, None] if block.weighted else matrix)

        within = merge(self.sample.map(reduce, len(columns)))
        is_spent = norms(within) <= ALIASED * norms(plain[:, 1:])
        within[:, is_spent] = 0
        varies = spreads > ALIASED * norms(plain[:, 1:])
        self.constant.update(columns[j] for j in np.flatnonzero(is_spent & varies))
        factor = triangle(np.vstack([np.sqrt(self.weight) * means, within]))
        self._groups.append(({column: j for j, column in enumerate(columns)}, factor))
        self.plain.work += 3 * pass_work(self.sample.rows, len(columns)) + projection.work
        projection.work = 0

    def _demean(self, columns: Columns, means: Array, spreads: Array) -> None:
        projection, pairs = self.projection, zip(columns, means, strict=True)
        centred = (self.sample.evaluate(column).values - mean for column, mean in pairs)
        is_long = self.sample.rows > CELLS // 8
        sums = [
            *(
                in_order(projection.sums, centred, ahead=2)
                if is_long
                else map(projection.sums, centred)
            )
        ]
        effects = projection.effects(np.column_stack(sums), spreads)
        bounds = projection.starts[1:-1]
        for own, sizes in zip(
            np.split(effects, bounds), np.split(projection.sizes, bounds), strict=True
        ):
            own -= sizes @ own / self.weight
        self._effects.update(zip(columns, np.pad(effects.T, ((0, 0), (0, 1))), strict=True))
