"""What the chosen model means, in sentences and plots in original units."""

from regpipe import numbers
from regpipe.inference.effects.predictors import ROWS
from regpipe.inference.effects.reading import Reading
from regpipe.report.kit.document import Block, Bullets, Callout, Paragraph, Section
from regpipe.report.kit.text import Text, code, see
from regpipe.report.meaning import sentences, tables
from regpipe.report.meaning.figures import figures
from regpipe.report.meaning.reading import reading_of
from regpipe.report.meaning.words import Words, series
from regpipe.report.sections.firmness import no_better_than_null
from regpipe.result import StudyResult

MOST_DESCRIBED = 6
MOST_REVERSALS = 3


def section(result: StudyResult) -> Section | None:
    reading = reading_of(result)
    if reading is None:
        return None
    words = Words(result, reading.surface.fit)
    if not reading.effects:
        return Section("meaning", "What it means", [Paragraph(sentences.constant(words, reading))])
    told, rest = reading.effects[:MOST_DESCRIBED], reading.effects[MOST_DESCRIBED:]
    doubt = "The selection predicts no better than the null model, so all of this may be chance."
    blocks: list[Block] = [Callout("warning", [doubt])] if no_better_than_null(result) else []
    blocks += [
        Paragraph(_how_to_read(words, reading)),
        Bullets([sentences.describe(words, reading, effect) for effect in told]),
    ]
    if reading.reversals:
        turned = [sentences.reversal(words, found) for found in reading.reversals[:MOST_REVERSALS]]
        blocks.append(Callout("note", turned, "A slope reverses within groups"))
    if rest:
        blocks.append(Paragraph(_the_rest(reading)))
    plotted = figures(words, reading)
    if plotted:
        pointers = [see(figure.key) for figure in plotted]
        lines = (" Each group has its own line", see("group-lines"), ".") if reading.lines else ""
        together = (", as is its clearest interaction", pointers[1]) if pointers[1:] else ""
        blocks.append(
            Paragraph(("The model is drawn over the data", pointers[0], together, ".", lines))
        )
    tabled = [*filter(sentences.needs_table, told), *(e for e in rest if e.comparisons)]
    if tabled:
        blocks.append(tables.comparisons(words, tabled))
    if reading.lines:
        blocks.append(tables.lines(words, reading.lines))
    return Section("meaning", "What it means", [*blocks, *plotted])


def _how_to_read(words: Words, reading: Reading) -> Text:
    result, predictors = words.result, reading.surface.predictors
    fixed = " and are alike in the others" if len(predictors) > 1 else ""
    notes: list[Text] = [
        f"Each statement compares rows that differ in one predictor{fixed}. It describes an "
        f"association, which need not be cause and effect. CI stands for confidence interval."
    ]
    if words.statistic == "median":
        notes.append(
            (
                " Predictions taken back from ",
                code(words.fit.model.response.label),
                " are medians, not means.",
            )
        )
    if exposures := [words.name(p) for p in predictors if not p.in_terms]:
        notes.append((" The rows compared also have the same ", series(exposures), "."))
    if reading.surface.errors.meat is not None:
        notes.append(" The intervals use robust standard errors.")
    if result.chosen and result.chosen.standing.candidate.was_searched:
        notes.append(" A search chose the model, so its intervals and p-values are optimistic.")
    if len(predictors) > 2 or (len(predictors) == 2 and not reading.lines):
        sample = f", in a sample of {numbers.count(ROWS)} rows" * (
            result.dataset.sample.rows > ROWS
        )
        kinds = dict.fromkeys(
            "commonest levels" if p.is_categorical else "rounded medians" for p in predictors
        )
        source = "those of a central row" if reading.real_row else " and ".join(kinds)
        notes.append(
            (
                f" At typical values ({source}{sample}), ",
                sentences.held(words, predictors),
                ".",
            )
        )
    return tuple(notes)


def _the_rest(reading: Reading) -> Text:
    total = numbers.count(len(reading.importances))
    text = (
        f"Those are the {MOST_DESCRIBED} largest of {total} predictors. The next follow in a table"
    )
    beyond = len(reading.importances) - len(reading.effects)
    return text, see("comparisons"), f", and the last {beyond:,} are left out." if beyond else "."
