"""The first page: what the chosen model says, a figure, how firm the choice is, and the caveats."""

import math
from dataclasses import replace

from regpipe import formatting
from regpipe.criteria import CRITERIA
from regpipe.errors import ABOUT_GAPS, GRAVE, StudyWarning
from regpipe.inference.assumptions.verdict import TOO_FEW_ROWS
from regpipe.inference.effects.predictors import Predictor
from regpipe.models import Nestable, Penalised
from regpipe.report.content import Data, Figure
from regpipe.report.context import questions, test_rows
from regpipe.report.context.all_warnings import SHOWN, by_gravity, styled
from regpipe.report.context.kinds import penalty, quantiles, random_effects
from regpipe.report.context.meaning import survival
from regpipe.report.context.model import identity
from regpipe.report.context.selection_stability import (
    doubt_about_null,
    errors,
    errors_disagree,
    firmness,
)
from regpipe.report.figures import answer_plot
from regpipe.report.naming import amount, errors_used, inline, label
from regpipe.report.phrases.headline import Headline, headline
from regpipe.report.phrases.phrasing import Phrasing
from regpipe.report.phrases.sentences import held
from regpipe.result import ModelResult, StudyResult
from regpipe.selection.validation import Validation


def section(result: StudyResult) -> Data:
    chosen, checked = result.chosen, result.stability.validation
    warnings = by_gravity(result)[:SHOWN]
    more, null = len(result.warnings) - len(warnings), doubt_about_null(result)
    failed = next((warning for warning in warnings if warning.kind == "failed rival"), None)
    warnings = [warning for warning in warnings if warning not in (failed, null)]
    brief, splitting = result.study.spec.report.brief, result.stability
    shrunken, validated = penalty.summary(result), _validated(result)
    caveat, said = _caveat(result, warnings), headline(result, lay=brief)
    figures = _figures(result, chosen) if chosen else {}
    data = {
        "brief": brief,
        "question": result.study.spec.question,
        "response": label(result, result.plan.target.label),
        "chosen": chosen and identity(chosen),
        "best": result.best and result.best.name,
        "quantiles": quantiles.outline(result),
        "ranked": len(result.ranked),
        "criterion": CRITERIA[result.plan.selection.criteria[0]].label,
        "failed": failed and _lead(failed),
        "null": null and _lead(null),
        "null_is": checked.null_is if isinstance(checked, Validation) else "",
        "focus": None if brief else questions.focus(result),
        "findings": said.sentences,
        "figure": _figure(result, said, shrunken),
        "test": test_rows.outcome(result),
        "terms": chosen and len(chosen.standing.candidate.formula.terms),
        "errors": errors_used(result),
        "penalty": shrunken,
        "scope": random_effects.scope(result),
        "search": survival(result.effects),
        "more_predictors": said.more_predictors,
        "exposures": _exposures(result, said, shrunken),
        "rows_used": result.dataset.sample.rows,
        "rows_read": result.dataset.table.rows,
        "figures": {key: text for key, text in figures.items() if text != formatting.DASH},
        "held_out": "time" if splitting.time else "group" if splitting.group else None,
        "group": result.plan.selection.splitting.spec.group,
        "errors_disagree": bool(validated and errors_disagree(validated)),
        "transformed": bool(chosen and chosen.fit and not chosen.fit.model.response.is_plain),
        "firmness": chosen and firmness(result, chosen),
        "caveat": styled(result, caveat),
        "weak": any(w.text == caveat and w.kind.endswith("better than null") for w in warnings),
        "checked": bool(result.assumptions),
        "warnings": [styled(result, w.text) for w in warnings if w.text != caveat],
        "more_warnings": more,
    }
    return data | _for_lay_readers(result, said) if brief else data


def _exposures(result: StudyResult, said: Headline, shrunken: Data | None) -> Data | None:
    """Name what makes the stated effects those of a rate, and its typical value."""
    fit, found = result.chosen and result.chosen.fit, list[Predictor]()
    if said.effects and result.effects:
        found = (said.surface or result.effects.surface).exposures
    elif shrunken and shrunken["effects"] and not shrunken["may_be_chance"]:
        found = [*result.shrunken_effects[0].exposures]
    if not (fit and found):
        return None
    phrasing = Phrasing(result, fit)
    return {"names": [*map(phrasing.name, found)], "held": held(phrasing, found)}


def _figure(result: StudyResult, said: Headline, shrunken: Data | None) -> Figure | None:
    """Draw the findings. A search without any has only its error to show."""
    if said.effects and (summary := result.effects):
        if said.surface:
            summary = replace(summary, surface=said.surface, effects=(*said.effects,), lines=None)
        return answer_plot.of_effects(Phrasing(result, summary.surface.fit), summary, said.effects)
    fit = result.chosen and result.chosen.fit
    if fit and shrunken and shrunken["effects"] and not shrunken["may_be_chance"]:
        return answer_plot.of_changes(Phrasing(result, fit), result.shrunken_effects)
    checked = _validated(result)
    return answer_plot.of_errors(result, checked) if checked else None


def _for_lay_readers(result: StudyResult, said: Headline) -> Data:
    """Give the checks that did not pass, and only those warnings that have no plainer words."""
    told = ("assumption", "criteria", "disagreement", "gaps", *(GRAVE if result.chosen else ()))
    notes = [warning for warning in by_gravity(result) if warning.kind not in told]
    return {
        "faults": [
            {"name": c.name, "level": c.level, "too_few_rows": c.case == TOO_FEW_ROWS.case}
            for c in result.assumptions
            if c.level in ("problem", "look")
        ]
        + [
            {"name": warning.kind, "level": "look", "too_few_rows": False}
            for warning in result.warnings
            if warning.kind in ABOUT_GAPS
        ],
        "too_narrow": not all(focus.holds for focus in result.focus),
        "odds": any(effect.scale.kind == "odds" for effect in said.effects),
        "weak": any(warning.kind.endswith("better than null") for warning in result.warnings),
        "warnings": [inline(warning.text) for warning in notes[:SHOWN]],
        "more_warnings": len(notes[SHOWN:]),
    }


def _lead(warning: StudyWarning) -> Data:
    """Split a warning that opens the page into its first sentence and the rest."""
    verdict, stop, evidence = warning.text.partition(". ")
    return {"verdict": verdict + stop.strip(), "evidence": inline(evidence)}


def _validated(result: StudyResult) -> Validation | None:
    """Return the validation if a search made the chosen model, which other figures flatter."""
    chosen, checked = result.chosen, result.stability.validation
    searched = chosen and chosen is result.best and chosen.standing.candidate.was_searched
    return checked if searched and isinstance(checked, Validation) else None


def _figures(result: StudyResult, chosen: ModelResult) -> dict[str, str]:
    """Write the chosen model's key figures, with a dash for any that is undefined."""
    standing, fit, held_out = chosen.standing, chosen.fit, result.stability.held_out
    figures = {}
    if checked := _validated(result):
        return errors(result, checked)
    if mixed := random_effects.mixed(fit):
        figures = {key: formatting.fixed(value) for key, value in mixed.statistics().items()}
    elif isinstance(fit, Nestable) and fit.family.is_discrete and fit.null_deviance:
        figures["deviance"] = formatting.percent(1 - fit.deviance / fit.null_deviance)
    elif isinstance(fit, Penalised):  # Figures from the rows fitted would flatter it.
        figures["honest"] = amount(result, standing.values.get("cv", math.nan))
    else:
        figures["adj_r2"] = formatting.fixed(standing.values["adj_r2"])
    if held_out:
        figures["honest"] = amount(result, held_out.rmse)
    elif chosen.detail and not result.plan.target.levels:
        figures["loocv"] = amount(result, chosen.detail.diagnostics.loocv_rmse)
    # Akaike weights assume the likelihood, and overstate where the findings had to leave it.
    if len(result.ranked) > 1 and not (chosen.safeguards and chosen.safeguards.reason):
        figures["weight"] = formatting.fixed(result.weight_of(standing))
    return figures


def _caveat(result: StudyResult, warnings: list[StudyWarning]) -> str:
    """Return the gravest warning or failed check, if there is one."""
    if warnings and (warnings[0].kind in GRAVE or result.chosen is None):
        return warnings[0].text
    for level in ("problem", "look"):
        for check in result.assumptions:
            if check.level == level:
                repeated = (warning.text for warning in warnings if check.reason in warning.text)
                return next(repeated, f"{check.title}: {check.reason}")
    return ""
