"""The appendix of candidates other than the chosen one."""

from regpipe.report.content import Block, Column, Paragraph, Section, Subsection, Table
from regpipe.report.figures.residual_plots import diagnostic_figure
from regpipe.report.phrases.equation import centring
from regpipe.report.phrases.phrasing import spaced
from regpipe.report.sections import ranking
from regpipe.report.sections.model import summary
from regpipe.report.tables.coefficient_table import INTERACTIONS
from regpipe.result import ModelResult, StudyResult
from regpipe.text import Text, abridged, code

MOST_UNRANKED = 12
MOST_LISTED = 300  # Thousands of rows would take minutes to typeset.


def section(result: StudyResult) -> Section | None:
    others = [model for model in result.models if model is not result.chosen]
    if not others:
        return None
    blocks: list[Block] = [_formulas(result)]
    if len(result.ranked) > ranking.MOST_ROWS:
        blocks.append(ranking.table(result, result.ranked[:MOST_LISTED], "full-ranking"))
    unranked = [model for model in others if model.fit and not model.standing.rank]
    noted = [model for model in others if _has_note(result, model) and model.fit]
    shown = [m for m in others if m.detail or m in noted or m in unranked[:MOST_UNRANKED]]
    blocks += [Paragraph(_key(result, shown)), *(_one(result, m) for m in shown)] if shown else []
    if any(model.standing.rank and not model.detail for model in others):
        rest = "results.json has every candidate's coefficients. For all their diagnostics, write "
        blocks.append(Paragraph((rest, code("report: {detail: all}"), "."), "small"))
    return Section("candidates", "The other candidates", blocks, appendix=True)


def _key(result: StudyResult, models: list[ModelResult]) -> Text:
    """Say once what holds for all the summaries."""
    formulas = [model.standing.candidate.formula for model in models]
    plots = (
        "The six plots show residuals against fitted values, normal Q–Q and scale–location above, "
        "and leverage, row order and a histogram below. Orange curves are trends, grey bands are "
        "95% envelopes, and red dashes are the limits for influence and for outliers."
    )
    return spaced(
        [
            "The summaries below follow R's summary().",
            centring(result, formulas),
            INTERACTIONS * any(len(term) > 1 for formula in formulas for term in formula.terms),
            plots * any(model.detail for model in models),
        ]
    )


def _has_note(result: StudyResult, model: ModelResult) -> bool:
    """Tell whether it is the best-placed candidate of an entry on which the author wrote."""
    entry = model.standing.candidate.entry
    if not result.study.spec.models[entry].note:
        return False
    return model is next(m for m in result.models if m.standing.candidate.entry == entry)


def _formulas(result: StudyResult) -> Table:
    standings = [model.standing for model in result.models[:MOST_LISTED]]
    columns = [
        Column("Rank", [standing.rank for standing in standings], "count"),
        Column("Candidate", [standing.name for standing in standings], "text"),
        Column("Formula", [abridged(standing.candidate.text) for standing in standings], "code"),
    ]
    if not all(standing.candidate.estimator.is_default for standing in standings):
        columns.append(Column("Fitted by", [s.candidate.fitted_by for s in standings], "text"))
    caption = "Every candidate."
    if len(result.models) > MOST_LISTED:
        caption = f"The first {MOST_LISTED} of {len(result.models):,} candidates. "
        caption += "results.json has them all."
    return Table("formulas", caption, columns)


def _one(result: StudyResult, model: ModelResult) -> Subsection:
    standing, blocks = model.standing, summary(result, model)
    if model.detail:
        blocks.append(diagnostic_figure(result, model, small=True))
    place = f"rank {standing.rank}" if standing.rank else "unranked"
    return Subsection(f"{model.name} ({place})", blocks, folded=True)
