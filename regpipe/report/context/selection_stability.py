"""How firm the choice is: near rivals, the bootstrap, and the error of the whole selection."""

from regpipe import formatting
from regpipe.criteria import CRITERIA
from regpipe.errors import StudyWarning
from regpipe.report.content import Column, Data, Table
from regpipe.report.naming import amount, inline
from regpipe.result import ModelResult, StudyResult
from regpipe.selection.ranking_warnings import disagreement
from regpipe.selection.stability import Bootstrap, Validation
from regpipe.text import code


def no_better_than_null(result: StudyResult) -> StudyWarning | None:
    """Find that warning, if the model that it is about is the chosen one."""
    found = (warning for warning in result.warnings if warning.kind == "no better than null")
    return next(found, None) if result.chosen is result.best else None


def firmness(result: StudyResult, chosen: ModelResult) -> Data:
    """Give what the first page says of it."""
    drawn, criteria = result.stability.bootstrap, result.plan.selection.criteria
    distinct = [model.standing for model in result.ranked if not model.standing.same_as]
    runner_up, gap = (distinct[1].name, distinct[1].delta) if distinct[1:] else (None, None)
    penalised = CRITERIA[criteria[0]].penalty
    return {
        "resamples": drawn.resamples if isinstance(drawn, Bootstrap) else 0,
        "share": drawn.share(chosen.standing) if isinstance(drawn, Bootstrap) else None,
        "skipped": isinstance(drawn, str) and len(result.ranked) > 1,
        "near": [standing.name for standing in distinct if standing.about_as_good],
        "runner_up": runner_up,
        "gap": formatting.fixed(gap, 1) if penalised else formatting.number(gap, 2),
        "disagreement": disagreement([model.standing for model in result.models], criteria) or "",
    }


def subsection(result: StudyResult) -> Data | None:
    drawn, checked = result.stability.bootstrap, result.stability.validation
    if len(result.ranked) < 2 and not result.searches:
        return None
    checks = (("bootstrap", drawn), ("cross-validation", checked))
    return {
        "bootstrap": _bootstrap(result, drawn) if isinstance(drawn, Bootstrap) else None,
        "validation": _validation(result, checked) if isinstance(checked, Validation) else None,
        "skipped": [(name, inline(check)) for name, check in checks if isinstance(check, str)],
    }


def _bootstrap(result: StudyResult, drawn: Bootstrap) -> Data:
    """The top winners go in a sentence if all have names, or else in a table if any won twice."""
    top = drawn.wins[:5]
    named = all(win.name for win in top)
    columns = [
        Column("Wins", [win.share for win in top], "percent"),
        Column("Model", [win.name or code(win.formula) for win in top], "text"),
    ]
    return {
        "searches": bool(result.searches),
        "resamples": drawn.resamples,
        "winners": len(drawn.wins),
        "top": [{"name": win.name, "share": win.share} for win in top if named],
        "table": None if named or len(drawn.wins) == drawn.resamples else Table("wins", columns),
    }


def errors(result: StudyResult, checked: Validation) -> dict[str, str]:
    """Write the errors of the whole selection, in the response's units."""
    return {
        "apparent": amount(result, checked.apparent),
        "honest": amount(result, checked.honest.rmse),
        "null": amount(result, checked.null.rmse),
    }


def _validation(result: StudyResult, checked: Validation) -> Data:
    return {
        **errors(result, checked),
        "folds": checked.folds,
        "repeats": checked.repeats,
        "se": checked.honest.se,
        "null_is": checked.null_is,
        "beats_null": checked.beats_null,
    }
