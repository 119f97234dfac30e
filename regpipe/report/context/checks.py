"""The checks of the chosen model: each with its verdict, reason, remedy and plot."""

from regpipe.inference.assumptions import AssumptionCheck
from regpipe.inference.assumptions.verdict import ALPHA, ALPHA_LARGE
from regpipe.report.content import Data, Figure
from regpipe.report.context.kinds import downweighted_rows
from regpipe.report.figures.assumption_plots import check_figure, scale_figure
from regpipe.report.figures.residual_plots import Plots, diagnostic_figure
from regpipe.result import StudyResult

_UNPLOTTED = {
    "sample_size", "penalty", "kept_columns", "group_effects", "random_slopes",
    "influential_groups",
}  # fmt: skip


def section(result: StudyResult) -> Data | None:
    chosen = result.chosen
    if not (chosen and chosen.fit and chosen.detail):
        return None
    checks: dict[str, AssumptionCheck] = {check.name: check for check in result.assumptions}
    plots = Plots(chosen.fit, chosen.detail.diagnostics, result.dataset.sample)
    six = diagnostic_figure(result, chosen)
    further = check_figure(result, plots, checks) if checks and chosen.safeguards else None
    return {
        "name": chosen.name,
        "fitted_by": chosen.fit.model.label,
        "residual_type": chosen.fit.residual_type,
        "random": bool(chosen.fit.model.design.random),
        "has_tests": bool(chosen.safeguards),
        "p_limit": ALPHA,
        "p_limit_if_large": ALPHA_LARGE,
        "names": {
            level: [check.name for check in checks.values() if check.level == level]
            for level in ("fine", "look", "problem", "untested")
        },
        "verdicts": [verdict(check, _shown_in(check, six, further)) for check in checks.values()],
        "diagnostics": six,
        "further": further,
        "scales": scale_figure(result, chosen),
        "downweighted": downweighted_rows.subsection(result),
    }


def verdict(check: AssumptionCheck, figure: Figure | None = None) -> Data:
    """Return what the page needs to render the check's own blocks."""
    return {
        "name": check.name,
        "level": check.level,
        "figure": figure and figure.key,
        "reason": f"{check.case}_reason",
        "remedy": f"{check.case}_remedy" if check.remedy else None,
        "variables": check.variables,
    }


def _shown_in(check: AssumptionCheck, six: Figure, further: Figure | None) -> Figure | None:
    match check.name:
        case "linearity":
            strongest = check.measures.get("patterns") or [{"column": None}]
            if strongest[0].get("other"):  # No plot of one column shows an interaction.
                return None
            return further if strongest[0]["column"] else six
        case "constant_variance":
            return further if check.level != "fine" and check.measures.get("column") else six
        case "collinearity":
            return further if check.measures["real"] else None
        case "proportional_odds":
            return further if check.measures else None
        case "overdispersion" | "zeros" | "frequencies" | "calibration":
            return further
    return None if check.name in _UNPLOTTED else six
