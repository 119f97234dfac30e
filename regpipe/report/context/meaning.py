"""What the chosen model means, in sentences and plots in original units."""

from regpipe.inference.effects.summary import EffectSummary
from regpipe.report.content import Data
from regpipe.report.context.kinds import level_probabilities, penalty, random_effects, two_parts
from regpipe.report.context.selection_stability import doubt_about_null
from regpipe.report.figures.effect_plots import figures
from regpipe.report.figures.plot_parts import sampled
from regpipe.report.naming import errors_used, label
from regpipe.report.phrases import sentences
from regpipe.report.phrases.phrasing import Phrasing
from regpipe.report.tables import effect_tables
from regpipe.result import StudyResult

MOST_DESCRIBED = 6
MOST_REVERSALS = 3


def section(result: StudyResult) -> Data | None:
    summary = result.effects
    if summary is None:
        return penalty.section(result)
    phrasing = Phrasing(result, summary.surface.fit)
    if not summary.effects:
        return {"constant": sentences.constant(phrasing, summary)}
    told, rest = summary.effects[:MOST_DESCRIBED], summary.effects[MOST_DESCRIBED:]
    tabled = [*filter(sentences.needs_table, told), *(e for e in rest if e.comparisons)]
    predictors, total = summary.surface.predictors, len(summary.importances)
    return {
        "constant": None,
        "no_better_than_null": bool(doubt_about_null(result)),
        "predictors": len(predictors),
        "statistic": phrasing.statistic,
        "quantile": phrasing.fit.model.estimator.quantile,
        "response": phrasing.response,
        "left": phrasing.fit.model.response.label,
        "exposures": [phrasing.name(p) for p in summary.surface.exposures],
        "errors": errors_used(result),
        "scope": random_effects.scope(result),
        "absorbed": [grouping.label for grouping in phrasing.fit.model.design.absorbed],
        "search": survival(summary),
        "focus": [label(result, f.name) for f in result.focus if f.in_chosen and f.adjusted],
        "sampled": sampled(result),
        "typical": _typical(phrasing, summary),
        "effects": [sentences.describe(phrasing, summary, effect) for effect in told],
        "reversals": [sentences.reversal(phrasing, r) for r in summary.reversals[:MOST_REVERSALS]],
        "rest": {"total": total, "left_out": total - len(summary.effects)} if rest else None,
        "comparisons": effect_tables.comparisons(phrasing, tabled) if tabled else None,
        "lines": effect_tables.lines(phrasing, summary.lines) if summary.lines else None,
        "levels": level_probabilities.subsection(phrasing, summary),
        "parts": two_parts.subsection(result, summary),
        "figures": figures(phrasing, summary),
    }


def survival(summary: EffectSummary | None) -> Data | None:
    """Say how the effects were tested against the search, if there was one."""
    if summary is None or summary.survivors is None:
        return None
    clear = sum(effect.is_clear for effect in summary.effects)
    return {
        "offered": summary.survivors.offered,
        "tested": summary.survivors.tested,
        "jointly": summary.survivors.jointly,
        "clear": clear,
    }


def _typical(phrasing: Phrasing, summary: EffectSummary) -> Data | None:
    """Give the values at which the other predictors are held, if any are."""
    predictors = summary.surface.predictors
    if len(predictors) <= (2 if summary.lines else 1):
        return None
    return {
        "real_row": bool(summary.real_row),
        "categorical": [predictor.is_categorical for predictor in predictors],
        "held": sentences.held(phrasing, predictors),
    }
