"""Which of a searched model's predictors survive the search having been made.

Each is tested in the search's largest model, which the data did not choose, with Bonferroni's
allowance for all the terms on offer.
"""

from collections.abc import Set
from dataclasses import field, replace

import numpy as np

from regpipe.errors import Unfittable
from regpipe.formula import Design
from regpipe.frozen import frozen
from regpipe.inference.nested import wald_test
from regpipe.models import Covariance, Fit, SharedQR

FEWEST_DF = 5


@frozen
class Survivors:
    offered: int  # The terms that the search could keep or drop.
    overall_level: float  # The study's.
    tested: bool = False  # False if the rows are too few for the largest model.
    jointly: bool = False  # Whether the main effects on offer matter when tested together.
    terms: set[frozenset[str]] = field(default_factory=set)  # Each as the file's columns in it.
    kept: set[str] = field(default_factory=set)  # Columns that are only in the terms of `keep`.

    @property
    def level(self) -> float:
        """The level at which each interval must hold for all of them to hold together."""
        return 1 - (1 - self.overall_level) / max(self.offered, 1)

    def include(self, *columns: list[str]) -> bool:
        """Tell whether a surviving term has some column of each of these predictors."""
        return any(all(not term.isdisjoint(own) for own in columns) for term in self.terms)


def survivors(scope: Design, keep: Set[int], covariance: Covariance, qr: SharedQR) -> Survivors:
    """Test the fit's terms in `scope`, the largest model. `keep` numbers those that had to stay."""
    terms, chosen = scope.formula.terms, covariance.fit.model.design.formula.terms
    sources = [
        frozenset(name for label in term for name in scope.variables[label].expression.columns)
        for term in terms
    ]
    picked = [t for t, term in enumerate(terms) if term in chosen]
    free = [t for t in picked if t not in keep]
    found = Survivors(len(terms) - len(keep), covariance.level)
    found.kept.update(*(sources[t] for t in keep))
    searched = frozenset[str]().union(*sources)
    found.kept.update({name for part in scope.linear_parts[1:] for name in part.sources} - searched)
    found.kept.difference_update(*(sources[t] for t in free))
    for order in sorted({len(sources[t]) for t in free}):
        lower = [t for t in range(len(terms)) if len(sources[t]) < order]
        peers = [t for t in range(len(terms)) if len(sources[t]) == order]
        own = [t for t in picked if t in peers]
        # The chosen terms go first, so that it is the others that are dropped as aliased.
        largest = _fitted(scope, covariance, [*lower, *dict.fromkeys([*own, *peers])], qr)
        if largest is None and lower:
            largest = _fitted(scope, covariance, [*lower, *own], qr)
        if largest is None:
            break
        found, offered = replace(found, tested=True), [t for t in peers if t not in keep]
        if not lower and _joint_p(largest, offered) < 1 - covariance.level:
            found = replace(found, jointly=True)
        for columns in {sources[t] for t in own}:  # x and I(x^2) are tested together.
            if _joint_p(largest, [t for t in peers if sources[t] == columns]) < 1 - found.level:
                found.terms.add(columns)
    return found if free else replace(found, tested=True)


def _joint_p(covariance: Covariance, terms: list[int]) -> float:
    fit = covariance.fit
    contrasts = np.eye(fit.rank)[np.isin(fit.assign, terms)]
    return wald_test(covariance, contrasts, contrasts @ fit.estimates).p


def has_room(fit: Fit, columns: int) -> bool:
    """Tell whether the fit's rows are enough to test this many columns."""
    # With many columns for its rows, a GLM's estimates are too large and their tests too bold.
    return columns <= (fit.n - FEWEST_DF if fit.family.has_dispersion else fit.n / 4)


def _fitted(scope: Design, like: Covariance, terms: list[int], qr: SharedQR) -> Covariance | None:
    """Fit these terms of the scope in the way of the chosen model, if the rows allow it."""
    columns = [j for t in (-1, *terms) for j in np.flatnonzero(np.equal(scope.assign, t)).tolist()]
    if not has_room(like.fit, len(columns)):
        return None
    try:
        return like.refit(scope.keeping(columns), qr)
    except Unfittable:
        return None
