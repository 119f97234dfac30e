"""The outcome of a check, and the one rule that turns a test and an effect size into a level."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from regpipe.errors import StudyWarning
from regpipe.study.assumptions import AssumptionName

Level: TypeAlias = Literal["fine", "look", "problem", "untested"]

LEVELS: tuple[Level, ...] = ("fine", "look", "problem")  # By gravity, of the checks that were made.
CLEAR = 0.01  # Stricter than 0.05, since a model faces up to ten checks.
VERY_CLEAR = 0.001
LIKELY = 0.05  # For the cautious tests that look along many columns.
HINT = 0.1
FEW = 30  # With fewer residual degrees of freedom, a test misses all but gross faults.
FEWEST = 5  # With fewer, the residuals show the design and not the errors.

TITLES: dict[AssumptionName, str] = {
    "linearity": "Linearity",
    "constant_variance": "Constant variance",
    "normality": "Normality",
    "independence": "Independence",
    "outliers": "Outliers",
    "influence": "Influence",
    "collinearity": "Collinearity",
    "sample_size": "Sample size",
    "overdispersion": "Overdispersion",
    "zeros": "Zeros",
    "calibration": "Calibration",
}


@dataclass(frozen=True, slots=True, eq=False)
class AssumptionCheck:
    """`reason` and `remedy` are whole sentences. A line for the study stands in backticks."""

    name: AssumptionName
    level: Level
    reason: str
    remedy: str = ""
    measures: Mapping[str, Any] = field(default_factory=dict)  # Plain data, for results.json.

    @property
    def title(self) -> str:
        return TITLES[self.name]

    def warning(self) -> StudyWarning:
        return StudyWarning("assumption", f"{self.title}: {self.reason} {self.remedy}", self.name)


@dataclass(frozen=True, slots=True)
class Limits:
    """The effect sizes from which a departure is worth a look, and is a problem."""

    look: float
    problem: float
    if_large: float = CLEAR  # The p that earns a look for a departure of a problem's size.

    def level(self, size: float, p: float) -> Level:
        """A departure counts only if it is both large enough to matter and beyond chance."""
        if size >= self.problem and p < VERY_CLEAR:
            return "problem"
        needed = self.if_large if size >= self.problem else CLEAR
        return "look" if size >= self.look and p < needed else "fine"


def worst(*levels: Level) -> Level:
    return max(levels, key=LEVELS.index)


def at_most(level: Level, ceiling: Level) -> Level:
    return min(level, ceiling, key=LEVELS.index)


def why_fine(p: float, df_resid: int, limit: str) -> str:
    """End the reason of a check that passed. `limit` is the effect size that would have counted."""
    if p < CLEAR:
        return f" That is beyond chance, but under the {limit} that would matter."
    if df_resid < FEW:
        return " There are too few rows to rule out a moderate departure."
    return " That is a hint, but could be chance." * (p < HINT)


def untestable(name: AssumptionName) -> AssumptionCheck:
    """Lack of evidence is no pass."""
    reason = "There are too few rows beyond the model's coefficients to tell."
    return AssumptionCheck(name, "look", reason, "Use a smaller model, or more data.")
