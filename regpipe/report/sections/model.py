"""The chosen model: its equation, its coefficients and its analysis of variance."""

from dataclasses import replace

from regpipe.report import naming
from regpipe.report.kit.document import Block, Markdown, Paragraph, Section
from regpipe.report.kit.text import Text, code, see, strong
from regpipe.report.meaning.equation import equation, symbols
from regpipe.report.meaning.reading import reading_of
from regpipe.report.meaning.shares import anova_table, importance_figure
from regpipe.report.meaning.summary import coefficient_table, facts
from regpipe.report.meaning.words import Words, spaced
from regpipe.result import ModelResult, StudyResult


def section(result: StudyResult) -> Section | None:
    chosen, reading = result.chosen, reading_of(result)
    if chosen is None or reading is None:
        return None
    words, candidate = Words(result, reading.surface.fit), chosen.standing.candidate
    name = "" if naming.is_its_formula(candidate) else f", {naming.named(chosen.name)},"
    opening = (
        (f"The chosen model{name} is ", code(candidate.text)),
        f" ({candidate.family}). Its fitted equation is",
    )
    table, figure = anova_table(words, chosen), importance_figure(words, reading)
    pointers: list[Text] = [("Each term has its own test", see("anova"), ".")] if table else []
    if figure:
        largest = words.name(reading.importances[0].predictor)
        pointers.append(
            ("The largest standardised effect is that of ", largest, see("importance"), ".")
        )
    blocks = [
        Paragraph(opening),
        equation(words),
        Paragraph(symbols(words)),
        *_note(result, chosen),
        coefficient_table(words, chosen) if chosen.coefficients else None,
        facts(words, chosen),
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
            "" if candidate.family.is_least_squares else f" ({candidate.family})",
        ),
        (". It is not ranked: ", naming.inline(reason)) if reason else "",
    )
    blocks = [Paragraph(opening), *_note(result, model)]
    if model.fit is None:
        return blocks
    words = Words(result, model.fit)
    figures = spaced(
        (strong(name, ":"), " ", value, ".") for name, value in facts(words, model).items
    )
    if not model.coefficients:
        return [*blocks, Paragraph(figures, "small")]
    table = coefficient_table(words, model)
    return [*blocks, replace(table, footnote=spaced([figures, table.footnote]))]


def _note(result: StudyResult, model: ModelResult) -> list[Block]:
    note = result.study.spec.models[model.standing.candidate.entry].note
    return [Markdown(note)] if note else []
