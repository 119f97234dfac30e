"""How firm the choice is: near rivals, the bootstrap, and the error of the whole selection."""

from regpipe import numbers
from regpipe.errors import listing
from regpipe.fitting.criteria import CRITERIA
from regpipe.report.kit.document import Block, Column, Paragraph, Subsection, Table
from regpipe.report.kit.text import Text, code
from regpipe.report.naming import amount, inline, named
from regpipe.result import StudyResult
from regpipe.selection.cautions import disagreement
from regpipe.selection.stability import Bootstrap, Validation

_WORDS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def how_firm(result: StudyResult) -> Text:
    """Sum up in a few sentences, with no full stop at the end."""
    assert result.chosen is not None
    standing, drawn = result.chosen.standing, result.stability.bootstrap
    sentences = []
    if isinstance(drawn, Bootstrap):
        share = drawn.share(standing)
        mood = "Firm" if share >= 0.8 else "Fairly firm" if share >= 0.5 else "Not firm"
        sentences.append(f"{mood}: it wins in {numbers.percent(share)} of resamples.")
    sentences.append(_rivals(result))
    standings = [model.standing for model in result.models]
    sentences += filter(None, [disagreement(standings, result.plan.contest.criteria)])
    checked = result.stability.validation
    if isinstance(checked, Validation) and result.searches:
        sentences.append(
            f"On held-out rows the error of the whole selection is "
            f"{amount(result, checked.honest.rmse)}, against {amount(result, checked.apparent)} on "
            "the rows that it saw."
        )
    if isinstance(drawn, str) and len(result.ranked) > 1:
        sentences.append("The bootstrap of the selection was skipped.")
    return " ".join(sentences).removesuffix(".")


def _rivals(result: StudyResult) -> str:
    distinct = [model.standing for model in result.ranked if not model.standing.same_as]
    criterion = result.plan.contest.criteria[0]
    if len(distinct) < 2:
        return "It had no ranked rival."
    near = [f"“{standing.name}”" for standing in distinct if standing.about_as_good]
    if near:
        count = _WORDS[len(near)] if len(near) < len(_WORDS) else f"{len(near):,}"
        verb = "candidate is" if len(near) == 1 else "candidates are"
        names = f" ({listing(near)})" if len(near) <= 3 else ""
        best = "" if result.chosen is result.best else " as the best"
        return f"{count.capitalize()} other {verb} about as good{best}{names}."
    delta, label = distinct[1].delta, CRITERIA[criterion].label
    gap = numbers.fixed(delta, 1) if CRITERIA[criterion].penalty else numbers.number(delta, 2)
    return f"The runner-up, “{distinct[1].name}”, is {gap} behind in {label}."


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
        f"The whole selection{searches} was repeated on {drawn.resamples:,} bootstrap resamples."
    )
    different = numbers.counted(len(drawn.wins), "different model")
    top = drawn.wins[:5]
    if all(win.name for win in top):
        leaders = [
            (", " if place else "", named(str(win.name)), f" in {numbers.percent(win.share)}")
            for place, win in enumerate(top)
        ]
        return [
            Paragraph(
                (
                    f"{opening} {different} won: ",
                    *leaders,
                    "." if len(drawn.wins) <= 5 else ", and others less often.",
                )
            )
        ]
    table = Table(
        "wins",
        "The most frequent winners in resamples.",
        [
            Column("Wins", [win.share for win in top], "percent"),
            Column("Model", [named(w.name) if w.name else code(w.formula) for w in top], "text"),
        ],
        footnote="A formula is shown for a model that a search found only in resamples.",
    )
    return [Paragraph(f"{opening} {different} won."), table]


def _validation(result: StudyResult, checked: Validation) -> Block:
    honest = checked.honest
    verdict = "better than" if checked.beats_null else "no better than"
    return Paragraph(
        f"Choosing and fitting on some rows, then predicting the rest ({checked.folds} folds, "
        f"{numbers.counted(checked.repeats, 'repeat')}), gives an honest error of "
        f"{amount(result, honest.rmse)} (standard error {numbers.number(honest.se, 2)}). The "
        "apparent error, on the rows that chose the winner, is "
        f"{amount(result, checked.apparent)}. The mean alone gives "
        f"{amount(result, checked.null.rmse)}, so the selection predicts {verdict} the null model."
    )
