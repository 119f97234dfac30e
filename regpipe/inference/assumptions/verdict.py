"""The outcome of a check, and the rule that turns a test and an effect size into a level."""

from collections.abc import Mapping
from dataclasses import field
from typing import Any, Literal, TypeAlias

from regpipe.errors import StudyWarning
from regpipe.frozen import frozen
from regpipe.study.assumptions import AssumptionName

Level: TypeAlias = Literal["fine", "look", "problem", "untested"]
Data: TypeAlias = Mapping[str, Any]  # Numbers, text, lists and dicts only.

LEVELS: tuple[Level, ...] = ("fine", "look", "problem")  # From the mildest to the gravest.
ALPHA = 0.01  # Stricter than 0.05, since a model faces up to ten checks.
ALPHA_PROBLEM = 0.001
ALPHA_LARGE = 0.05  # For a large effect, in the conservative tests that try many columns.
FEW_DF = 30  # With fewer residual degrees of freedom, a test misses all but gross faults.
MIN_DF = 5  # With fewer, the residuals show the design and not the errors.


@frozen
class Finding:
    """What a check computes. Its template can use all three mappings."""

    level: Level
    measures: Data = field(default_factory=dict)  # These go into results.json.
    details: Data = field(default_factory=dict)  # What else the reason needs.
    remedy: Data = field(default_factory=dict)  # If given, even a `fine` check has a remedy.
    case: str = ""  # Selects the block CASE_reason in place of NAME_reason, and so for the remedy.


TOO_FEW_ROWS = Finding("look", case="too_few_rows")  # Lack of evidence is no pass.


@frozen(eq=False)
class AssumptionCheck:
    """`reason` and `remedy` are whole sentences. A line for the study stands in backticks."""

    name: AssumptionName
    level: Level
    title: str
    reason: str
    remedy: str
    measures: Data
    case: str = field(repr=False)  # With `variables`, what a page needs to render the same blocks.
    variables: Data = field(repr=False)

    def warning(self) -> StudyWarning:
        return StudyWarning("assumption", f"{self.title}: {self.reason} {self.remedy}", self.name)


@frozen
class Limits:
    """The effect sizes from which a departure is worth a look, and is a problem."""

    look: float
    problem: float
    if_large: float = ALPHA  # The p that earns a look for a departure of a problem's size.

    def level(self, size: float, p: float) -> Level:
        """Return the level. A departure counts only if it is both large and significant."""
        if size >= self.problem and p < ALPHA_PROBLEM:
            return "problem"
        needed = self.if_large if size >= self.problem else ALPHA
        return "look" if size >= self.look and p < needed else "fine"


def worst(*levels: Level) -> Level:
    return max(levels, key=LEVELS.index)


def at_most(level: Level, ceiling: Level) -> Level:
    return min(level, ceiling, key=LEVELS.index)
