"""The first page: the chosen model, what it says, how firm the choice is, and the main caveat."""

from regpipe import formatting
from regpipe.criteria import CRITERIA
from regpipe.errors import StudyWarning
from regpipe.models import Nestable
from regpipe.report.content import Data
from regpipe.report.context.checks import verdict as check_verdict
from regpipe.report.context.meaning import survival
from regpipe.report.context.model import identity
from regpipe.report.context.selection_stability import errors, firmness, no_better_than_null
from regpipe.report.naming import amount, errors_used, inline, label
from regpipe.report.phrases.headline import headline
from regpipe.result import ModelResult, StudyResult
from regpipe.selection.stability import Validation
from regpipe.text import Text

SHOWN = 4  # Warnings on the first page. Any more go in an appendix.

_GRAVEST = ("no better than null", "shift")


def section(result: StudyResult) -> Data:
    chosen, checked = result.chosen, result.stability.validation
    warnings = _by_gravity(result)[:SHOWN]
    more, null = len(result.warnings) - len(warnings), None
    if chosen and (warning := no_better_than_null(result)):
        warnings.remove(warning)
        verdict, stop, evidence = warning.text.partition(". ")
        null = {"verdict": verdict + stop.strip(), "evidence": inline(evidence)}
    caveat, (findings, more_predictors) = _caveat(result, warnings), headline(result)
    return {
        "question": result.study.spec.question,
        "response": label(result, result.plan.target.label),
        "chosen": chosen and identity(chosen),
        "best": result.best and result.best.name,
        "ranked": len(result.ranked),
        "criterion": CRITERIA[result.plan.selection.criteria[0]].label,
        "null": null,
        "null_is": checked.null_is if isinstance(checked, Validation) else "",
        "findings": findings,
        "errors": errors_used(result),
        "search": survival(result.effects),
        "more_predictors": more_predictors,
        "rows_used": result.dataset.sample.rows,
        "rows_read": result.dataset.table.rows,
        "figures": _figures(result, chosen) if chosen else {},
        "transformed": bool(chosen and chosen.fit and not chosen.fit.model.response.is_plain),
        "firmness": chosen and firmness(result, chosen),
        "caveat": _styled(result, caveat),
        "checked": bool(result.assumptions),
        "warnings": [_styled(result, w.text) for w in warnings if w.text != caveat],
        "more_warnings": more,
    }


def all_warnings(result: StudyResult, answered: bool) -> Data | None:
    """List every warning, unless the first page is there and has room for them."""
    if len(result.warnings) <= (SHOWN if answered else 0):
        return None
    return {"texts": [_styled(result, warning.text) for warning in _by_gravity(result)]}


def _styled(result: StudyResult, text: str) -> Text | Data:
    """Return a warning's text or, if it quotes a check, what renders that check's blocks."""
    for check in result.assumptions:
        if text == check.warning().text:
            return check_verdict(check)
        if text == f"{check.title}: {check.reason}":
            return {**check_verdict(check), "remedy": None}
    return inline(text)


def _figures(result: StudyResult, chosen: ModelResult) -> dict[str, str]:
    """Write the key figures that the chosen model has."""
    standing, fit, checked = chosen.standing, chosen.fit, result.stability.validation
    searched = chosen is result.best and standing.candidate.was_searched
    if isinstance(checked, Validation) and searched:  # The usual figures flatter such a model.
        return errors(result, checked)
    figures = {}
    if isinstance(fit, Nestable) and fit.family.is_discrete and fit.null_deviance:
        figures["deviance"] = formatting.percent(1 - fit.deviance / fit.null_deviance)
    else:
        figures["adj_r2"] = formatting.fixed(standing.values["adj_r2"])
    if chosen.detail and not result.plan.target.levels:
        figures["loocv"] = amount(result, chosen.detail.diagnostics.loocv_rmse)
    if len(result.ranked) > 1:
        figures["weight"] = formatting.fixed(result.weight_of(standing))
    return {key: value for key, value in figures.items() if value != formatting.DASH}


def _by_gravity(result: StudyResult) -> list[StudyWarning]:
    """Put first what bears on the chosen model, and last what is about other candidates."""
    others = {model.name for model in result.models if model is not result.chosen}
    return sorted(result.warnings, key=lambda c: (c.kind not in _GRAVEST, c.subject in others))


def _caveat(result: StudyResult, warnings: list[StudyWarning]) -> str:
    """Return the gravest warning or failed check, if there is one."""
    if warnings and (warnings[0].kind in _GRAVEST or result.chosen is None):
        return warnings[0].text
    for level in ("problem", "look"):
        for check in result.assumptions:
            if check.level == level:
                repeated = (warning.text for warning in warnings if check.reason in warning.text)
                return next(repeated, f"{check.title}: {check.reason}")
    return ""
