"""The first page: the chosen model, what it says, how firm the choice is, and the main caveat."""

from regpipe import formatting
from regpipe.criteria import CRITERIA
from regpipe.errors import StudyWarning
from regpipe.models.capabilities import Nestable
from regpipe.report.content import Block, Bullets, Callout, Facts, Paragraph, Section
from regpipe.report.naming import amount, inline, is_its_formula, label, named
from regpipe.report.phrases.headline import headline
from regpipe.report.sections.checks import mentioned
from regpipe.report.sections.stability import how_firm, no_better_than_null
from regpipe.result import ModelResult, StudyResult
from regpipe.selection.stability import Validation
from regpipe.text import Text, code, see, strong

SHOWN = 4  # Warnings on the first page. Any more go in an appendix.

_GRAVEST = ("no better than null", "shift")


def section(result: StudyResult) -> Section:
    spec, chosen = result.study.spec, result.chosen
    response = label(result, result.plan.target.label)
    question = spec.question or f"Which of these models describes {response} best?"
    blocks: list[Block] = [Paragraph(question, "lead")]
    warnings = _by_gravity(result)[:SHOWN]
    more = len(result.warnings) - len(warnings)
    if chosen is None:
        blocks.append(Callout("answer", ["No candidate could be ranked. The reasons follow."]))
    else:
        said = [_choice(result, chosen), *headline(result)]
        if doubt := no_better_than_null(result):
            warnings.remove(doubt)
            # A search finds "significant" terms in pure noise, so they are not shown as findings.
            if chosen.standing.candidate.was_searched:
                said[1:] = [("Do not report its effects", see("meaning"), " as findings.")]
            verdict, stop, evidence = doubt.text.partition(". ")
            said.insert(0, (strong(verdict, stop), inline(evidence)))
        blocks += [
            Callout("answer", said),
            Facts(_figures(result, chosen), strip=True),
            Paragraph((strong("How firm is the choice? "), how_firm(result))),
        ]
    caveat = _caveat(result, warnings)
    blocks.append(Paragraph((strong("Main caveat. "), _styled(result, caveat))))
    if others := [_styled(result, warning.text) for warning in warnings if warning.text != caveat]:
        rest = [(f"The full list has {more:,} more", see("warnings"), ".")] if more else []
        blocks.append(Callout("warning", [*others, *rest], "Warnings" * (len(others) > 1)))
    return Section("answer", "The answer", blocks)


def all_warnings(result: StudyResult, answered: bool) -> Section | None:
    """List every warning, unless the first page is there and has room for them."""
    if len(result.warnings) <= SHOWN * answered:
        return None
    texts = [_styled(result, warning.text) for warning in _by_gravity(result)]
    return Section("warnings", "Warnings", [Bullets(texts)], appendix=True)


def _styled(result: StudyResult, text: str) -> Text:
    quoted = (check for check in result.assumptions if check.reason in text)
    return inline(text, [name for check in quoted for name in mentioned(check)])


def _choice(result: StudyResult, chosen: ModelResult) -> Text:
    candidate, best = chosen.standing.candidate, result.best
    criterion = CRITERIA[result.plan.selection.criteria[0]].label
    family = "" if candidate.estimator.is_default else f" ({candidate.fitted_by})"
    stop = "" if f"{candidate.text}{family}".endswith(".") else "."
    name = "" if is_its_formula(candidate) else (strong(named(chosen.name)), ": ")
    model = (name, code(candidate.text), family, stop)
    if chosen is best and len(result.ranked) == 1:
        only = "The search chose " if candidate.was_searched else "The only ranked candidate is "
        return (only, model)
    if chosen is best:
        return (f"The best of {len(result.ranked):,} candidates by {criterion} is ", model)
    if best is None or chosen.standing.rank is None:
        return ("The author chose the unranked candidate ", model)
    place = f" It is number {chosen.standing.rank} by {criterion}, which prefers "
    return ("The author chose ", model, place, named(best.name), ".")


def _figures(result: StudyResult, chosen: ModelResult) -> list[tuple[Text, Text]]:
    standing, fit, dataset = chosen.standing, chosen.fit, result.dataset
    used = formatting.count(dataset.sample.rows)
    if dataset.sample.rows < dataset.table.rows:
        used += f" of {formatting.count(dataset.table.rows)}"
    figures: list[tuple[Text, Text]] = [("Rows used", used)]
    checked = result.stability.validation
    if (
        isinstance(checked, Validation)
        and chosen is result.best
        and standing.candidate.was_searched
    ):
        return [  # The usual figures flatter a searched model.
            *figures,
            ("Error on these rows", amount(result, checked.apparent)),
            ("Error on held-out rows", amount(result, checked.honest.rmse)),
            (f"Error of {checked.null_is} alone", amount(result, checked.null.rmse)),
        ]
    if isinstance(fit, Nestable) and fit.family.is_discrete and fit.null_deviance:
        figures.append(
            ("Deviance explained", formatting.percent(1 - fit.deviance / fit.null_deviance))
        )
    else:
        scale = "" if fit is None or fit.model.response.is_plain else ", original units"
        figures.append((f"Adjusted R²{scale}", formatting.fixed(standing.values["adj_r2"])))
    if chosen.detail and not result.plan.target.levels:
        figures.append(
            ("Leave-one-out error", amount(result, chosen.detail.diagnostics.loocv_rmse))
        )
    if len(result.ranked) > 1:
        figures.append(("Akaike weight", formatting.fixed(result.weight_of(standing))))
    return [(name, value) for name, value in figures if value != formatting.DASH]


def _by_gravity(result: StudyResult) -> list[StudyWarning]:
    """Put first what bears on the chosen model, and last what is about other candidates."""
    others = {model.name for model in result.models if model is not result.chosen}
    return sorted(result.warnings, key=lambda c: (c.kind not in _GRAVEST, c.subject in others))


def _caveat(result: StudyResult, warnings: list[StudyWarning]) -> str:
    if warnings and (warnings[0].kind in _GRAVEST or result.chosen is None):
        return warnings[0].text
    for level in ("problem", "look"):
        for check in result.assumptions:
            if check.level == level:
                repeated = (warning.text for warning in warnings if check.reason in warning.text)
                return next(repeated, f"{check.title}: {check.reason}")
    if result.chosen and result.chosen.standing.candidate.was_searched:
        return "A search picked these terms, so their p-values and intervals are optimistic."
    return "No check found a fault. Even so, " * bool(result.assumptions) + (
        f"{'the' if result.assumptions else 'The'} model describes associations within the range "
        "of these rows; it does not show what would happen if a predictor were changed."
    )
