"""What the chosen model means, in sentences and plots in original units."""

from regpipe import formatting
from regpipe.inference.effects.predictors import ROWS
from regpipe.inference.effects.summary import EffectSummary
from regpipe.report.content import Block, Bullets, Callout, Paragraph, Section
from regpipe.report.figures.effect_plots import figures
from regpipe.report.phrases import sentences
from regpipe.report.phrases.phrasing import Phrasing, series
from regpipe.report.sections.stability import no_better_than_null
from regpipe.report.tables import effect_tables
from regpipe.result import StudyResult
from regpipe.text import Text, code, see

MOST_DESCRIBED = 6
MOST_REVERSALS = 3


def section(result: StudyResult) -> Section | None:
    summary = result.effects
    if summary is None:
        return None
    phrasing = Phrasing(result, summary.surface.fit)
    if not summary.effects:
        return Section(
            "meaning", "What it means", [Paragraph(sentences.constant(phrasing, summary))]
        )
    told, rest = summary.effects[:MOST_DESCRIBED], summary.effects[MOST_DESCRIBED:]
    doubt = "The selection predicts no better than the null model, so all of this may be chance."
    blocks: list[Block] = [Callout("warning", [doubt])] if no_better_than_null(result) else []
    blocks += [
        Paragraph(_how_to_read(phrasing, summary)),
        Bullets([sentences.describe(phrasing, summary, effect) for effect in told]),
    ]
    if summary.reversals:
        turned = [
            sentences.reversal(phrasing, found) for found in summary.reversals[:MOST_REVERSALS]
        ]
        blocks.append(Callout("note", turned, "A slope reverses within groups"))
    if rest:
        blocks.append(Paragraph(_the_rest(summary)))
    plotted = figures(phrasing, summary)
    if plotted:
        pointers = [see(figure.key) for figure in plotted]
        lines = (" Each group has its own line", see("group-lines"), ".") if summary.lines else ""
        together = (", as is its clearest interaction", pointers[1]) if pointers[1:] else ""
        blocks.append(
            Paragraph(("The model is drawn over the data", pointers[0], together, ".", lines))
        )
    tabled = [*filter(sentences.needs_table, told), *(e for e in rest if e.comparisons)]
    if tabled:
        blocks.append(effect_tables.comparisons(phrasing, tabled))
    if summary.lines:
        blocks.append(effect_tables.lines(phrasing, summary.lines))
    return Section("meaning", "What it means", [*blocks, *plotted])


def _how_to_read(phrasing: Phrasing, summary: EffectSummary) -> Text:
    result, predictors = phrasing.result, summary.surface.predictors
    fixed = " and are alike in the others" if len(predictors) > 1 else ""
    notes: list[Text] = [
        f"Each statement compares rows that differ in one predictor{fixed}. It describes an "
        f"association, which need not be cause and effect. CI stands for confidence interval."
    ]
    if phrasing.statistic == "median":
        notes.append(
            (
                " Predictions taken back from ",
                code(phrasing.fit.model.response.label),
                " are medians, not means.",
            )
        )
    if exposures := [phrasing.name(p) for p in predictors if not p.in_terms]:
        notes.append((" The rows compared also have the same ", series(exposures), "."))
    if not summary.surface.covariance.is_classical:
        notes.append(" The intervals use robust standard errors.")
    if result.chosen and result.chosen.standing.candidate.was_searched:
        notes.append(" A search chose the model, so its intervals and p-values are optimistic.")
    if len(predictors) > 2 or (len(predictors) == 2 and not summary.lines):
        sample = f", in a sample of {formatting.count(ROWS)} rows" * (
            result.dataset.sample.rows > ROWS
        )
        kinds = dict.fromkeys(
            "commonest levels" if p.is_categorical else "rounded medians" for p in predictors
        )
        source = "those of a central row" if summary.real_row else " and ".join(kinds)
        notes.append(
            (
                f" At typical values ({source}{sample}), ",
                sentences.held(phrasing, predictors),
                ".",
            )
        )
    return tuple(notes)


def _the_rest(summary: EffectSummary) -> Text:
    total = formatting.count(len(summary.importances))
    text = (
        f"Those are the {MOST_DESCRIBED} largest of {total} predictors. The next follow in a table"
    )
    beyond = len(summary.importances) - len(summary.effects)
    return text, see("comparisons"), f", and the last {beyond:,} are left out." if beyond else "."
