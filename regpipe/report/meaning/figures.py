"""Effect plots: the chosen model's predictions in original units, over the data."""

import numpy as np

from regpipe import numbers
from regpipe.inference.effects.comparisons import Effect
from regpipe.inference.effects.predictors import Predictor
from regpipe.inference.effects.reading import Reading
from regpipe.inference.effects.surface import Surface
from regpipe.inference.predictions import Bands
from regpipe.report.kit.chart import (
    Axis,
    Band,
    Chart,
    Contours,
    Intervals,
    Layer,
    Line,
    Panel,
    Points,
)
from regpipe.report.kit.document import Figure
from regpipe.report.kit.text import Text, plain
from regpipe.report.meaning import plots
from regpipe.report.meaning.words import CONFIDENCE, Words, series

MOST_PANELS = 6
MOST_LEVELS = 12


def figures(words: Words, reading: Reading) -> list[Figure]:
    surface = reading.surface
    effects = [effect for effect in reading.effects if effect.known]
    lines = reading.lines
    if lines and len(lines.factors) == 1 and len(lines.lines) <= plots.MOST_GROUPS:
        x, by = lines.along.predictor, lines.factors[0]
        return [_pair_figure(words, surface, x, by)] if effects else []
    found = [_each(words, reading, effects)] if effects else []
    pairs = [
        (effect.predictor, effect.moderators[0])
        for effect in sorted(effects, key=lambda e: np.nan_to_num(e.interaction_p, nan=1))
        if effect.moderators
    ]
    for pair in pairs:
        # The more detailed of the two goes along the axis, and the other gets colours.
        x, by = sorted(pair, key=lambda p: (p.is_categorical, -len(p.marks) * p.is_categorical))
        if len(by.marks) <= plots.MOST_GROUPS and len(x.marks) <= MOST_LEVELS:
            return [*found, _pair_figure(words, surface, x, by)]
    return found


def _has_limits(words: Words) -> bool:
    """A new row's range depends on its weight, and says nothing of a yes-or-no response."""
    return words.result.dataset.sample.weights is None and words.event is None


def _bands_note(words: Words, limits: bool = True) -> str:
    note = f" The confidence band is for the {words.statistic}"
    if limits and _has_limits(words):
        return f"{note}, and the prediction band is for one new row."
    weighted = limits and words.event is None
    return note + ("; the range of a new row would depend on its weight." if weighted else ".")


def _each(words: Words, reading: Reading, effects: list[Effect]) -> Figure:
    surface, shown = reading.surface, [effect.predictor for effect in effects[:MOST_PANELS]]
    panels = [
        _levels(words, surface, p) if p.is_categorical else _curve(words, surface, p) for p in shown
    ]
    which: Text = words.name(shown[0]) if len(shown) == 1 else "each predictor"
    if len(reading.importances) > len(shown) > 1:
        which = f"the {len(shown)} largest of {numbers.count(len(reading.importances))} predictors"
    alone = len(surface.predictors) == 1
    caption = (
        ("Fitted ", _subject(words), " against ", which),
        "."
        if alone
        else ", with the others at their typical values. "
        "The points are the rows as observed, in which the others vary too.",
        _bands_note(words),
        plots.sampled(words),
    )
    chart = Chart(
        plots.framed(panels, plots.response_values(surface)),
        columns=2 if len(panels) == 4 else None,
        aspect=0.62 if len(panels) == 4 else None,
        share_y=True,
    )
    names = plain(series([words.label(p) for p in shown]))
    return Figure("effects", caption, f"The fitted model over the data, against {names}.", chart)


def _subject(words: Words) -> Text:
    return words.subject() if words.event is None else "probability"


def _curve_layers(
    words: Words, x: np.ndarray, found: Bands, colour: int, name: str, limits: bool
) -> list[Layer]:
    layers: list[Layer] = [
        Band(
            x, found.pi_low, found.pi_high, "" if name else f"{CONFIDENCE} prediction", colour, True
        ),
        Band(x, found.ci_low, found.ci_high, "" if name else f"{CONFIDENCE} confidence", colour),
        Line(x, found.fit, name or f"Fitted {words.statistic}", colour),
    ]
    return layers[0 if limits and _has_limits(words) else 1 :]


def _curve(words: Words, surface: Surface, x: Predictor) -> Panel:
    grid = plots.grid(x, 50)
    *bands, line = _curve_layers(words, grid, surface.bands({x: grid}), 0, "", True)
    layers = [*bands, plots.points(words, surface, x), line]
    return Panel(layers, plots.axis(words, x), Axis(words.axis))


def _levels(words: Words, surface: Surface, x: Predictor) -> Panel:
    marks = np.array(x.marks[:MOST_LEVELS])
    found, shown = surface.bands({x: marks}), x.positions < len(marks)
    jitter = np.random.default_rng(0).uniform(-0.15, 0.15, len(shown))
    layers: list[Layer] = [
        Points((x.positions + jitter)[shown], plots.response_values(surface)[shown], colour="grey"),
        Intervals(found.fit, found.ci_low, found.ci_high),
    ]
    if _has_limits(words):
        sides = np.array([-0.3, 0.3])
        layers[:0] = [
            Band(i + sides, [low] * 2, [high] * 2, f"{CONFIDENCE} prediction", 0, faint=True)
            for i, (low, high) in enumerate(zip(found.pi_low, found.pi_high, strict=True))
        ]
    cut = f"The first {len(marks)} of {len(x.marks):,} levels" if len(x.marks) > len(marks) else ""
    across = Axis(words.label(x), categories=plots.level_names(words, x)[: len(marks)])
    return Panel(layers, across, Axis(words.axis), subtitle=cut)


def _pair_figure(words: Words, surface: Surface, x: Predictor, by: Predictor) -> Figure:
    names = plots.level_names(words, by)
    limits = len(surface.predictors) == 2 and by.is_categorical and len(by.marks) <= 3
    layers: list[Layer] = []
    for i, mark in enumerate(by.marks):
        if x.is_categorical:
            found = surface.bands({x: np.array(x.marks), by: mark})
            layers.append(Intervals(found.fit, found.ci_low, found.ci_high, names[i], i))
        else:
            grid = plots.grid(x, 40, by, mark)
            layers += _curve_layers(
                words, grid, surface.bands({x: grid, by: mark}), i, names[i], limits
            )
    if x.is_categorical:
        across = Axis(words.label(x), categories=plots.level_names(words, x))
        note = f" The lines are {CONFIDENCE} confidence intervals."
    else:
        layers.append(plots.points(words, surface, x, by if by.is_categorical else None))
        layers.sort(key=lambda layer: [Band, Points, Line].index(type(layer)))
        across = plots.axis(words, x)
        note = f" The bands are {CONFIDENCE} confidence intervals"
        wider = limits and _has_limits(words)
        note += " and, fainter, prediction intervals for one new row." if wider else "."
        note += plots.sampled(words)
    panels = plots.framed([Panel(layers, across, Axis(words.axis))], plots.response_values(surface))
    both: Text = (
        words.name(x),
        ", for each ",
        "level" if by.is_categorical else "value",
        " of ",
        words.name(by),
    )
    if not by.is_categorical:
        panels.append(_contours(words, surface, x, by))
        both = (
            words.name(x),
            " at a low, a middle and a high ",
            words.name(by),
            " (left), and over both (right)",
        )
        note += " The contours mean little away from the points."
    others = ", with the other predictors at their typical values" * (len(surface.predictors) > 2)
    caption = ("Fitted ", _subject(words), " against ", both, f"{others}.", note)
    alt = f"The fitted model against {words.label(x)} and {words.label(by)} together."
    chart = Chart(panels, aspect=0.5 if len(panels) == 1 else None)
    return Figure("interaction" if by in surface.moderators(x) else "effects", caption, alt, chart)


def _contours(words: Words, surface: Surface, x: Predictor, y: Predictor) -> Panel:
    across, up = np.linspace(*x.ends, 30), np.linspace(*y.ends, 30)
    mesh = np.meshgrid(across, up)
    z = surface.predicted(surface.typical.at({x: mesh[0].ravel(), y: mesh[1].ravel()}))[1]
    # A corner with no data can be predicted far beyond any row, and would take all the colours.
    observed = plots.response_values(surface)
    z = np.clip(z, observed.min(), observed.max()).reshape(len(up), len(across))
    layers: list[Layer] = [
        Contours(across, up, z, words.axis),
        Points(x.values, y.values, colour="ink"),
    ]
    return Panel(layers, plots.axis(words, x), plots.axis(words, y))
