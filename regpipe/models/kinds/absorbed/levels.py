"""Predicting with absorbed factors, from a fit or from its stored effects."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property, reduce
from operator import iadd
from typing import Any

import numpy as np

from regpipe.formula import Expression, Grouping, Scope
from regpipe.frozen import frozen
from regpipe.models.capabilities import Storable, Uncertainty
from regpipe.models.kinds.absorbed.projection import balanced_variances
from regpipe.models.kinds.absorbed.within import places_among
from regpipe.models.kinds.ols import SquaresFit
from regpipe.table import Array, Indices, Mask


class WithLevels(SquaresFit, Storable):
    """Its arrays have a row for each level of each factor, and a last one for an unknown level."""

    @abstractmethod
    def places(self, scope: Scope) -> list[Indices]:
        """Return each row's level of each factor. -1 is an unknown one."""

    @abstractmethod
    def effects_of(self, columns: Sequence[Expression]) -> Array:
        """Return the levels' effects on each of these columns of the model."""

    @abstractmethod
    def level_variances(self, places: Sequence[Indices], weights: Array | float) -> Array:
        """Return what the levels add to the variance of the intercept, where the errors' is 1."""

    @property
    @abstractmethod
    def null_vector(self) -> Array:
        """Arbitrary effects that sum to 0 in each row that is estimable."""

    def state(self) -> dict[str, Any]:
        return {"absorbed_df": self.absorbed_df}

    @cached_property
    def _column_effects(self) -> Array:
        return self.effects_of(self.columns)

    @cached_property
    def _level_effects(self) -> Array:
        effects = self.effects_of([*self.columns, self.model.columns[-1]])
        return np.asarray(effects @ np.append(-self.estimates, 1))

    def shift(self, scope: Scope) -> Array | float:
        return sum(map(self._level_effects.take, self.places(scope)), super().shift(scope))

    def within(self, scope: Scope, matrix: Array, columns: Sequence[Expression] = ()) -> Array:
        effects = self.effects_of(columns) if columns else self._column_effects
        fitted = reduce(iadd, (effects.take(own, axis=0) for own in self.places(scope)))
        return np.subtract(matrix, fitted, order="F")

    def uncertainty(self, scope: Scope, matrix: Array) -> Uncertainty:
        known = self.dispersion * self.level_variances(self.places(scope), 1.0)
        return Uncertainty(self.within(scope, matrix), known)

    def is_estimable(self, scope: Scope) -> Mask:
        places = np.array(self.places(scope))
        is_linked = np.abs(self.null_vector[places].sum(axis=0)) < 1e-5
        return np.asarray((places >= 0).all(axis=0) & is_linked)


@frozen(eq=False, kw_only=True)
class StoredLevels(WithLevels):
    """With several factors, its levels' variances are those of a balanced table."""

    stored: Mapping[str, Any]

    def scoring_state(self) -> dict[str, Any]:
        return {key: self.stored[key] for key in ("factors", "effects", "sizes", "null_vector")}

    @cached_property
    def _factors(self) -> list[tuple[Grouping, Array]]:
        each = self.stored["factors"]
        return [(Grouping("", parts), np.array(keys, float)) for parts, keys in each]

    def places(self, scope: Scope) -> list[Indices]:
        return places_among(self._factors, scope)

    def effects_of(self, columns: Sequence[Expression]) -> Array:
        known = dict(self.stored["effects"])
        return np.column_stack([known[column] for column in columns])

    def level_variances(self, places: Sequence[Indices], weights: Array | float) -> Array:
        sizes = np.asarray(self.stored["sizes"])
        total = sizes[: len(self._factors[0][1])].sum()
        more = balanced_variances(sizes, places, weights) - 1 / total
        return np.where(np.min(places, axis=0) < 0, 0, more.clip(0))

    @property
    def null_vector(self) -> Array:
        return np.asarray(self.stored["null_vector"])
