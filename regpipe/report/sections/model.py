"""The chosen model: its equation, its coefficients and its analysis of variance."""

from dataclasses import replace

from regpipe.models.capabilities import LinearPredictor
from regpipe.report import naming
from regpipe.report.content import Block, Markdown, Paragraph, Section
from regpipe.report.phrases.equation import equation, symbols
from regpipe.report.phrases.phrasing import Phrasing, spaced
from regpipe.report.tables.anova_table import anova_table, importance_figure
from regpipe.report.tables.coefficient_table import coefficient_table, facts
from regpipe.result import ModelResult, StudyResult
from regpipe.text import Text, code, see, strong


def section(result: StudyResult) -> Section | None:
    chosen, effects = result.chosen, result.effects
    if chosen is None or chosen.fit is None:
        return None
    phrasing, candidate = Phrasing(result, chosen.fit), chosen.standing.candidate
    name = "" if naming.is_its_formula(candidate) else f", {naming.named(chosen.name)},"
    opening = (
        (f"The chosen model{name} is ", code(candidate.text)),
        f" ({candidate.fitted_by}).",
        " Its fitted equation is" if isinstance(chosen.fit, LinearPredictor) else "",
    )
    table, figure = (
        anova_table(phrasing, chosen),
        importance_figure(phrasing, effects) if effects else None,
    )
    pointers: list[Text] = [("Each term has its own test", see("anova"), ".")] if table else []
    if figure and effects:
        largest = phrasing.name(effects.importances[0].predictor)
        pointers.append(
            ("The largest standardised effect is that of ", largest, see("importance"), ".")
        )
    fitted: list[Block] = []
    if isinstance(chosen.fit, LinearPredictor):
        fitted = [equation(phrasing, chosen.fit), Paragraph(symbols(phrasing))]
    blocks = [
        Paragraph(opening),
        *fitted,
        *_note(result, chosen),
        coefficient_table(phrasing, chosen) if chosen.coefficients else None,
        facts(phrasing, chosen),
        Paragraph(spaced(pointers)) if pointers else None,
        table,
        figure,
    ]
    return Section("model", "The chosen model", [block for block in blocks if block])


def summary(result: StudyResult, model: ModelResult) -> list[Block]:
    """Summarise any candidate briefly: its formula, its note and, if fitted, R's summary()."""
    candidate, reason = model.standing.candidate, model.standing.reason
    opening = (
        (
            code(candidate.text),
            "" if candidate.estimator.is_default else f" ({candidate.fitted_by})",
        ),
        (". It is not ranked: ", naming.inline(reason)) if reason else "",
    )
    blocks = [Paragraph(opening), *_note(result, model)]
    if model.fit is None:
        return blocks
    phrasing = Phrasing(result, model.fit)
    figures = spaced(
        (strong(name, ":"), " ", value, ".") for name, value in facts(phrasing, model).items
    )
    if not model.coefficients:
        return [*blocks, Paragraph(figures, "small")]
    table = coefficient_table(phrasing, model)
    return [*blocks, replace(table, footnote=spaced([figures, table.footnote]))]


def _note(result: StudyResult, model: ModelResult) -> list[Block]:
    note = result.study.spec.models[model.standing.candidate.entry].note
    return [Markdown(note)] if note else []
