"""The chosen model: its equation, its coefficients and its analysis of variance."""

from regpipe.report import naming
from regpipe.report.kit.document import Block, Markdown, Paragraph, Section
from regpipe.report.kit.text import Text, code, see
from regpipe.report.meaning.equation import centring, equation, symbols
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
    opening = (
        ("The chosen model is ", naming.named(chosen.name), f" ({candidate.family}): "),
        (code(candidate.text), ". Its fitted equation is"),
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
        *_estimates(words, chosen),
        Paragraph(spaced(pointers)) if pointers else None,
        table,
        figure,
    ]
    return Section("model", "The chosen model", [block for block in blocks if block])


def summary(result: StudyResult, model: ModelResult) -> list[Block]:
    """Summarise any candidate: its formula, its note and, if it was fitted, R's summary()."""
    candidate, reason = model.standing.candidate, model.standing.reason
    words = Words(result, model.fit) if model.fit else None
    centred = centring(words) if words else ""
    opening = (
        (code(candidate.text), f" ({candidate.family})."),
        (" ", centred) if centred else "",
        f" It is not ranked: {reason}" if reason else "",
    )
    return [Paragraph(opening), *_note(result, model), *(_estimates(words, model) if words else [])]


def _note(result: StudyResult, model: ModelResult) -> list[Block]:
    note = result.study.spec.models[model.standing.candidate.entry].note
    return [Markdown(note)] if note else []


def _estimates(words: Words, model: ModelResult) -> list[Block]:
    table = [coefficient_table(words, model)] if model.coefficients else []
    return [*table, facts(words, model)]
