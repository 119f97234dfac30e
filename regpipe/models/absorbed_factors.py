"""The capability of fits that give each level of some factors a mean, and do not list them."""

from abc import abstractmethod
from collections.abc import Callable

from regpipe.frozen import frozen
from regpipe.models.capabilities import Nestable
from regpipe.sample.blocks import Block
from regpipe.table import Array


@frozen(eq=False, kw_only=True)
class AbsorbedFactors(Nestable):
    """`eta` includes the effects of a row's levels, which average 0 over the fitted rows.

    So the intercept is that of an average group, which stands in for a level that is not known.
    """

    @abstractmethod
    def levels(self) -> dict[str, int]:
        """Count the levels of each factor."""

    @abstractmethod
    def demeaning(self, block: Block) -> tuple[Callable[[Array], Array], int]:
        """Return what takes the factors out of weighted columns of these rows, and the df spent."""
