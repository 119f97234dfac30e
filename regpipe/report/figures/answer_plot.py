"""The one figure of the first page."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from regpipe.charts.spec import Axis, Band, Bars, Chart, Intervals, Panel
from regpipe.inference.effects.comparisons import Effect
from regpipe.inference.effects.summary import EffectSummary
from regpipe.inference.shrunken_effects import ShrunkenEffect
from regpipe.report import naming
from regpipe.report.content import Figure
from regpipe.report.figures import effect_plots, plot_parts
from regpipe.report.phrases.phrasing import Phrasing
from regpipe.result import StudyResult
from regpipe.selection.validation import Validation

KEY = "answer-plot"
MOST_BARS = 6


def of_effects(phrasing: Phrasing, summary: EffectSummary, quoted: Sequence[Effect]) -> Figure:
    """Draw the model over the data, along the predictors that the first page speaks of."""
    surface = copy(summary.surface)
    # Prediction limits answer another question, and are slow to find for a GLM.
    surface.limits = lambda: lambda eta, *_: (eta * np.nan, eta * np.nan)
    shown = [effect.predictor for effect in quoted]
    pair = effect_plots.interacting_pair(summary, quoted[:1])
    # One line for each predictor would hide the interaction that the first sentence is about.
    leads = bool(pair and not phrasing.result.focus)
    if summary.lines and len(summary.lines.factors) == 1 and not leads:
        pair = summary.lines.along.predictor, summary.lines.factors[0]
    if pair and (leads or set(shown) <= set(pair)) and len(pair[1].marks) <= plot_parts.MOST_GROUPS:
        figure = effect_plots.together(phrasing, surface, *pair, KEY)
        panels, varied = figure.chart.panels[:1], 2
    else:
        figure = effect_plots.one_by_one(phrasing, replace(summary, surface=surface), shown)
        panels, varied = figure.chart.panels, 1
    about = figure.about | {
        "shows": "effects",
        "subject": phrasing.subject(),
        "others": len(surface.predictors) > varied,
    }
    chart = plot_parts.chart([*map(_without_limits, panels)], plot_parts.response_values(surface))
    return Figure(KEY, replace(chart, legend=bool(about["by"])), about)


def _without_limits(panel: Panel) -> Panel:
    layers = [layer for layer in panel.layers if not (isinstance(layer, Band) and layer.faint)]
    return replace(panel, layers=layers)


def of_changes(phrasing: Phrasing, effects: Sequence[ShrunkenEffect]) -> Figure:
    """Draw the largest change of each leading effect, for a fit that has no intervals."""
    scale, names, sizes = effects[0].scale, [], []
    for effect in effects[:MOST_BARS]:
        change = max(effect.changes, key=lambda c: abs(c.estimate - scale.is_ratio))
        end, start = (phrasing.value(effect.predictor, v) for v in (change.end, change.start))
        names.append(f"{phrasing.label(effect.predictor)}: {end} against {start}")
        sizes.append(100 * (change.estimate - 1) if scale.is_ratio else change.estimate)
    across = Axis("Difference (%)" if scale.is_ratio else f"Difference in {phrasing.axis}")
    chart = Chart([Panel([Bars(sizes)], across, Axis(categories=names))])
    return Figure(KEY, chart, {"shows": "changes", "subject": phrasing.subject(scale)})


def of_errors(result: StudyResult, checked: Validation) -> Figure:
    """Set a search's error beside the null model's, for a page that has no finding to draw."""
    names = ["The model, on its own rows", "The search, on held-out rows"]
    names.append(f"{checked.null_is.capitalize()} alone, on held-out rows")
    errors = np.array([checked.apparent, checked.honest.rmse, checked.null.rmse])
    se = np.array([np.nan, checked.honest.se, checked.null.se])
    across = Axis(f"Typical error in {naming.with_unit(result, result.plan.target.label)}")
    panel = Panel([Intervals(errors, errors - se, errors + se)], across, Axis(categories=names))
    return Figure(KEY, Chart([panel], width=0.75), {"shows": "errors", "sampled": None})
