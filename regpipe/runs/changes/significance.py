"""When a difference between two runs is more than chance."""

import math

from scipy.special import stdtr

from regpipe.frozen import frozen

# For each kind of test, shared among the columns or coefficients that it is made on. At the
# usual 5%, a weekly report would raise so many false alarms that it would go unread.
FALSE_ALARMS = 0.002


@frozen
class Overlap:
    """The numbers of rows in two runs, and of those that are in both, or were edited."""

    before: int
    after: int
    shared: int
    edited: int = 0

    @property
    def turnover(self) -> float:
        """The share of the rows that is not common to both."""
        return 1 - self.shared / max(self.before, self.after)

    def is_surprising(self, change: float, se: tuple[float, float], df: float, tests: int) -> bool:
        """Return whether an estimate changed significantly, allowing for the rows in both runs.

        For appended rows, the variance of the change is Hausman's: the old less the new.
        """
        old, new = se[0] ** 2, se[1] ** 2
        covariance = self.shared * min(new / self.before, old / self.after)
        spread = math.sqrt(max(old + new - 2 * covariance, 0))
        if not spread:
            return change != 0
        return bool(2 * stdtr(max(df, 1), -abs(change) / spread) < FALSE_ALARMS / tests)
