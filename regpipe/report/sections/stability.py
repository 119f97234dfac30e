"""How firm the choice is: near rivals, the bootstrap, and the error of the whole selection."""

from regpipe import formatting
from regpipe.criteria import CRITERIA
from regpipe.errors import StudyWarning, listing
from regpipe.report.content import Block, Column, Paragraph, Subsection, Table
from regpipe.report.naming import amount, inline, named
from regpipe.report.phrases.phrasing import spaced
from regpipe.result import StudyResult
from regpipe.selection.ranking_warnings import disagreement
from regpipe.selection.stability import Bootstrap, Validation
from regpipe.text import Text, code, see

_WORDS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def no_better_than_null(result: StudyResult) -> StudyWarning | None:
    """Find that warning, if the model that it is about is the chosen one."""
    found = (warning for warning in result.warnings if warning.kind == "no better than null")
    return next(found, None) if result.chosen is result.best else None


def how_firm(result: StudyResult) -> Text:
    assert result.chosen is not None
    standing, drawn = result.chosen.standing, result.stability.bootstrap
    sentences: list[Text] = []
    if isinstance(drawn, Bootstrap):
        share = drawn.share(standing)
        mood = "Firm" if share >= 0.8 else "Fairly firm" if share >= 0.6 else "Not firm"
        wins = "these exact terms win" if standing.candidate.was_searched else "it wins"
        often = formatting.percent(share) if share else "none"
        sentences.append(f"{mood}: {wins} in {often} of {drawn.resamples:,} resamples of the rows.")
    sentences.append((_rivals(result), see("ranking"), "."))
    standings = [model.standing for model in result.models]
    sentences += filter(None, [disagreement(standings, result.plan.selection.criteria)])
    if isinstance(drawn, str) and len(result.ranked) > 1:
        sentences.append("The choice was not repeated on resamples.")
    return spaced(sentences)


def _rivals(result: StudyResult) -> str:
    distinct = [model.standing for model in result.ranked if not model.standing.same_as]
    criterion = result.plan.selection.criteria[0]
    if len(distinct) < 2:
        return "It had no ranked rival"
    near = [named(standing.name) for standing in distinct if standing.about_as_good]
    if near:
        count = _WORDS[len(near)] if len(near) < len(_WORDS) else f"{len(near):,}"
        verb = "is" if len(near) == 1 else "are"
        names = f", {listing(near)}," if len(near) <= 3 else ""
        rivals = "rival" if len(near) == 1 else "rivals"
        return f"{count.capitalize()} {rivals}{names} {verb} about as good as the best"
    delta, label = distinct[1].delta, CRITERIA[criterion].label
    gap = formatting.fixed(delta, 1) if CRITERIA[criterion].penalty else formatting.number(delta, 2)
    return f"The runner-up, {named(distinct[1].name)}, is {gap} behind in {label}"


def blocks(result: StudyResult) -> list[Block]:
    drawn, checked = result.stability.bootstrap, result.stability.validation
    if len(result.ranked) < 2 and not result.searches:
        return []
    found = _bootstrap(result, drawn) if isinstance(drawn, Bootstrap) else []
    found += [_validation(result, checked)] if isinstance(checked, Validation) else []
    for name, check in (("bootstrap", drawn), ("cross-validation", checked)):
        if isinstance(check, str):
            found.append(
                Paragraph((f"The {name} of the whole selection was skipped: ", inline(check)))
            )
    return [Subsection("How firm the choice is", found)]


def _bootstrap(result: StudyResult, drawn: Bootstrap) -> list[Block]:
    searches = ", searches included," if result.searches else ""
    opening = (
        f"The whole selection{searches} was repeated on {drawn.resamples:,} bootstrap resamples of "
        f"the rows, which gave {formatting.counted(len(drawn.wins), 'winner', 'different winners')}"
    )
    top = drawn.wins[:5]
    if all(win.name for win in top):
        shares = [f"{named(str(win.name))} in {formatting.percent(win.share)}" for win in top]
        rest = ["others less often"] * (len(drawn.wins) > len(top))
        return [Paragraph(f"{opening}: {listing([*shares, *rest], most=6)}.")]
    if len(drawn.wins) == drawn.resamples:
        return [Paragraph(f"{opening}: no model won twice.")]
    table = Table(
        "wins",
        "The most frequent winners in resamples.",
        [
            Column("Wins", [win.share for win in top], "percent"),
            Column("Model", [w.name or code(w.formula) for w in top], "text"),
        ],
        footnote="A formula is shown for a model that a search found only in resamples.",
    )
    return [Paragraph((opening, see("wins"), ".")), table]


def _validation(result: StudyResult, checked: Validation) -> Block:
    honest, repeats = checked.honest, formatting.counted(checked.repeats, "repeat")
    verdict = "better" if checked.beats_null else "no better"
    return Paragraph(
        f"The selection was also repeated on part of the rows, to predict the rest "
        f"({checked.folds} folds, {repeats}). Its root mean squared error on "
        f"those held-out rows, the honest error, is {amount(result, honest.rmse)}, with a standard "
        f"error of {formatting.number(honest.se, 2)}. The apparent error, on the rows that chose "
        f"the winner, is {amount(result, checked.apparent)}. The null model, which is "
        f"{checked.null_is} alone, gives {amount(result, checked.null.rmse)}, so the selection "
        f"predicts {verdict}."
    )
