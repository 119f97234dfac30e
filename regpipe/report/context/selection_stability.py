"""How firm the choice is: near rivals, the bootstrap, and the error of the whole selection."""

from regpipe import formatting
from regpipe.criteria import CRITERIA
from regpipe.errors import StudyWarning
from regpipe.report.content import Column, Data, Table
from regpipe.report.naming import amount, inline
from regpipe.result import ModelResult, StudyResult
from regpipe.selection.ranking import failed_rivals
from regpipe.selection.ranking_warnings import disagreement
from regpipe.selection.stability import Bootstrap
from regpipe.selection.validation import Validation
from regpipe.text import code


def doubt_about_null(result: StudyResult) -> StudyWarning | None:
    """Find the warning that the selection did not beat the null model, if nothing answers it.

    It is not about a model that the author chose, and a clear finding shows more than chance.
    """
    found = next((w for w in result.warnings if w.kind.endswith("better than null")), None)
    if not found or result.chosen is not result.best:
        return None
    return None if result.effects and any(e.is_clear for e in result.effects.effects) else found


def firmness(result: StudyResult, chosen: ModelResult) -> Data:
    """Give what the first page says of it."""
    found, criteria = result.stability, result.plan.selection.criteria
    own, drawn = chosen.standing.same_as or chosen.name, found.bootstrap
    rivals = [m.standing for m in result.ranked if not m.standing.same_as and m.name != own]
    is_best = result.best is not None and result.best.name == own
    gap = rivals[0].delta if rivals and is_best else None
    penalised = CRITERIA[criteria[0]].penalty
    return {
        "firm": found.firm,
        "is_best": is_best,
        "ruled_out": bool(chosen.standing.rank) and own not in found.confidence_set,
        "incomplete": bool(failed_rivals([model.standing for model in result.models])),
        "resamples": drawn.resamples if isinstance(drawn, Bootstrap) else 0,
        "by": {"group": found.group, "time": found.time},
        "share": drawn.share(chosen.standing) if isinstance(drawn, Bootstrap) else None,
        "skipped": isinstance(drawn, str) and len(result.ranked) > 1,
        "near": [standing.name for standing in rivals if standing.name in found.confidence_set],
        "neighbour": found.neighbour,
        "runner_up": rivals[0].name if rivals and is_best else None,
        "gap": formatting.fixed(gap, 1) if penalised else formatting.number(gap, 2),
        "disagreement": disagreement([model.standing for model in result.models], criteria) or "",
    }


def subsection(result: StudyResult) -> Data | None:
    drawn, checked = result.stability.bootstrap, result.stability.validation
    if len(result.ranked) < 2 and not result.searches:
        return None
    checks = (("bootstrap", drawn), ("cross-validation", checked))
    return {
        "confidence_set": result.stability.confidence_set,
        "neighbour": result.stability.neighbour,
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
        "by": {"group": result.stability.group, "time": result.stability.time},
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


def errors_disagree(checked: Validation) -> bool:
    """Tell whether the selection wins by log score, yet not by error in original units."""
    return checked.beats_null and checked.honest.rmse >= checked.null.rmse


def _validation(result: StudyResult, checked: Validation) -> Data:
    return {
        **errors(result, checked),
        "folds": checked.folds,
        "repeats": checked.repeats,
        "se": checked.honest.se,
        "null_is": checked.null_is,
        "verdict": checked.verdict,
        "gain": checked.gain,
        "margin": checked.gain_margin,
        "errors_disagree": errors_disagree(checked),
    }
