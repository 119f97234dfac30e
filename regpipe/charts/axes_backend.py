"""Draw a chart on ordinary matplotlib Axes, styled by the user's rcParams and without pyplot."""

import io
import math
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from matplotlib import dates, rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from regpipe.charts import geometry, spec
from regpipe.charts.font_fallback import fallback_families
from regpipe.errors import InputError, suggestion
from regpipe.text import printable

UserAxes: TypeAlias = Axes | Sequence[Axes] | NDArray[Any]
_MARKERS = "osD"
_MOST_LABELS = 12


class NotebookFigure(Figure):
    """A Figure that shows in a notebook even if pyplot has not been used there."""

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        self.savefig(file, format="png")
        return file.getvalue()


def select(chart: spec.Chart, names: str | Sequence[str]) -> spec.Chart:
    """Return a chart of the named panels, in the order given."""
    panels = {panel.name: panel for panel in chart.panels}
    wanted = [str(name) for name in np.ravel(names)]
    for name in wanted or [""]:
        if name not in panels:
            raise InputError(f"there is no panel '{name}'. {suggestion(name, panels)}")
    return replace(chart, panels=[panels[name] for name in wanted])


def draw(chart: spec.Chart, ax: UserAxes | None = None) -> Figure:
    """Draw each panel on one of `ax`, or on a new Figure, and return the Figure."""
    axes = _new_axes(chart) if ax is None else _checked(ax, len(chart.panels))
    figure = axes[0].get_figure(root=True)
    assert figure is not None
    levels = geometry.contour_levels(chart.panels)
    entries: dict[str, list[Artist]] = {}
    one_legend = ax is None and len(axes) > 1
    for panel, target in zip(chart.panels, axes, strict=True):
        known = set(entries)
        for name, artist in _draw_panel(target, panel, levels, 16 if chart.matrix else 28):
            if name and chart.legend:
                artist.set_label(_text(name)[0])
                # Artists of one name share an entry, as a line through its band.
                if type(artist) not in map(type, entries.setdefault(name, [])):
                    entries[name].append(artist)
        if not one_legend:
            _legend(target, {name: entries[name] for name in entries if name not in known})
    _set_limits(chart, axes)
    for i, (panel, target) in enumerate(zip(chart.panels, axes, strict=True)):
        _annotate(target, panel)
        _hide_repeated_axes(target, chart, i, in_grid=ax is None)
    if one_legend:
        letters = 72 * figure.get_figwidth() / (0.6 * rcParams["font.size"])
        columns = max(1, int(letters / (8 + max(map(len, entries), default=0))))
        _legend(figure, entries, loc="outside lower center", ncols=columns, frameon=False)
    if levels:
        filled = [a for a, p in zip(axes, chart.panels, strict=True) if geometry.surfaces([p])]
        fill = [each for each in filled[0].collections if isinstance(each, ContourSet)][-1]
        label, font = _text(geometry.surfaces(chart.panels)[0].name)
        filled[0].figure.colorbar(fill, ax=filled).set_label(label, **font)
    return figure


def _checked(ax: UserAxes, panels: int) -> list[Axes]:
    axes = list(np.ravel(np.array(ax, dtype=object)))
    if not all(isinstance(each, Axes) for each in axes):
        raise InputError("`ax` must be a matplotlib Axes, or a list or an array of them.")
    if len(axes) != panels:
        raise InputError(f"`ax` must hold {panels} Axes, one for each panel, but has {len(axes)}.")
    return axes


def _new_axes(chart: spec.Chart) -> list[Axes]:
    """Make a grid whose size follows `figure.figsize`, and grows with panels and categories."""
    columns = geometry.column_count(chart)
    rows = math.ceil(len(chart.panels) / columns)
    width, height = rcParams["figure.figsize"]
    across, down = (0.3, 0.36) if chart.matrix else (0.6, 0.65)
    names = max(([_text(n)[0] for n in panel.y.categories] for panel in chart.panels), key=len)
    lines = len(names) * max((name.count("\n") + 1.6 for name in names), default=0)
    row = max(down * height, (lines + 8) * rcParams["font.size"] / 72)
    size = (
        width * max(1, columns * across),
        max(rows * row, height if columns == 1 else 0.8 * height),
    )
    figure = NotebookFigure(size, layout="constrained")
    grid = figure.add_gridspec(rows, columns)
    return [figure.add_subplot(grid[i]) for i in range(len(chart.panels))]


def _text(text: str, width: int = 36) -> tuple[str, dict[str, Any]]:
    """Return wrapped text, and the Text properties that draw it as typed, in any script."""
    text = textwrap.fill(printable(text), width)
    if rcParams["text.parse_math"]:  # Escaping, so that a label set later can still hold math.
        text = text.replace("$", r"\$")
    families = [*rcParams["font.family"], "DejaVu Sans", *fallback_families(text)]
    return text, {"usetex": False, "fontfamily": families}


def _colour(colour: spec.Colour) -> tuple[float, float, float, float]:
    named: dict[object, Any] = {"ink": rcParams["text.color"], "grey": "0.55", "alert": "tab:red"}
    return to_rgba(named.get(colour, f"C{colour}"))


def _draw_panel(
    ax: Axes, panel: spec.Panel, levels: list[float], letters: int
) -> Iterator[tuple[str, Artist]]:
    """Draw a panel, with labels `letters` wide. Yield each layer's name and artists."""
    _set_axis(ax, "x", panel.x, letters)
    _set_axis(ax, "y", panel.y, letters)
    if panel.title:
        title, font = _text(panel.title, 30)
        ax.set_title(title, **font)
    if panel.subtitle:  # As a label on top, which matplotlib keeps any title clear of.
        top = ax.secondary_xaxis("top", (np.asarray, np.asarray))  # The default will not pickle.
        subtitle, font = _text(panel.subtitle, 44)
        top.set_xlabel(subtitle, fontsize="small", alpha=0.7, **font)
        top.tick_params(which="both", top=False, labeltop=False)
        top.spines["top"].set_visible(False)
    for layer in panel.layers:
        if isinstance(layer, spec.Points):
            yield from _points(ax, layer)
        elif isinstance(layer, spec.Contours):
            if levels:
                ax.contourf(layer.x, layer.y, layer.z, levels, alpha=0.6, zorder=0.9)
        elif isinstance(layer, spec.Note):
            note, font = _text(layer.text, 24)
            font.update(size=layer.scale * rcParams["font.size"])
            ax.text(0.5, 0.5, note, ha="center", va="center", transform=ax.transAxes, **font)
        elif isinstance(layer, spec.Bars | spec.Boxes | spec.Intervals):
            yield from ((layer.name, artist) for artist in _by_category(ax, layer, panel))
        else:
            yield from ((layer.name, artist) for artist in _continuous(ax, layer))


def _set_axis(ax: Axes, side: str, axis: spec.Axis, letters: int) -> None:
    target = ax.xaxis if side == "x" else ax.yaxis
    label, font = _text(axis.label, letters)
    target.set_label_text(label, **font)
    if axis.categories:
        names = [_text(name, 36 if side == "y" else 14)[0] for name in axis.categories]
        font = _text(" ".join(axis.categories))[1]
        if side == "x" and len(names) * max(len(n.split("\n")[0]) for n in names) > 36:
            font.update(rotation=45, ha="right", rotation_mode="anchor")
        target.set_ticks(range(len(names)), names, **font)
    elif axis.scale == "count":
        target.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    elif axis.scale == "log":
        (ax.set_xscale if side == "x" else ax.set_yscale)("log")
    elif axis.scale == "date":
        locator = dates.AutoDateLocator("UTC", 3, 7)  # type: ignore[no-untyped-call]
        target.set_major_locator(locator)
        target.set_major_formatter(dates.ConciseDateFormatter(locator, "UTC"))  # type: ignore[no-untyped-call]


def _points(ax: Axes, layer: spec.Points) -> Iterator[tuple[str, Artist]]:
    x, y = np.asarray(layer.x, dtype=float), np.asarray(layer.y, dtype=float)
    area = np.clip(5 / max(len(x), 1) ** 0.5, 0.1, 0.6) * rcParams["lines.markersize"] ** 2
    style: dict[str, Any] = {"alpha": 0.6, "lw": 0, "rasterized": len(x) > spec.MOST_DOTS}
    if layer.groups is None:
        yield layer.name, ax.scatter(x, y, area, color=_colour(layer.colour), **style)
        return
    groups = np.asarray(layer.groups, dtype=float)
    for group in np.unique(groups[groups >= 0]).astype(int).tolist():
        rows, name = groups == group, layer.levels[group] if layer.levels else ""
        style.update(color=_colour(group), marker=_MARKERS[group % 3])
        yield name, ax.scatter(x[rows], y[rows], area, **style)


def _continuous(
    ax: Axes, layer: spec.Line | spec.Band | spec.Rule | spec.Histogram | spec.Labels
) -> Iterator[Artist]:
    colour, thin = _colour(layer.colour), 0.6 * rcParams["lines.linewidth"]
    match layer:
        case spec.Line():
            style: dict[str, Any] = {"color": colour} | ({"ls": "--"} if layer.dashed else {})
            if layer.guide:  # Unlike `plot`, `add_artist` leaves the limits alone.
                yield ax.add_artist(Line2D(layer.x, layer.y, lw=thin, **style))
            else:
                yield from ax.plot(layer.x, layer.y, **style)
        case spec.Band():
            alpha = 0.12 if layer.faint else 0.25
            yield ax.fill_between(layer.x, layer.low, layer.high, color=colour, alpha=alpha, lw=0)
        case spec.Rule():
            for add, at in ((ax.axvline, layer.x), (ax.axhline, layer.y)):
                if at is not None:
                    yield add(at, color=colour, lw=thin, ls="--")
        case spec.Histogram():
            left, widths = layer.edges[:-1], np.diff(layer.edges)
            yield from ax.bar(left, layer.heights, widths, align="edge", color=colour, alpha=0.5)
        case spec.Labels():
            area = 0.5 * rcParams["lines.markersize"] ** 2
            yield ax.scatter(layer.x, layer.y, area, color=colour, lw=0, zorder=3)


def _by_category(
    ax: Axes, layer: spec.Bars | spec.Boxes | spec.Intervals, panel: spec.Panel
) -> Iterator[Artist]:
    index, offset, width = geometry.dodge(layer, geometry.dodged(panel))
    at, colour = geometry.positions(layer) + offset, _colour(layer.colour)
    horizontal = bool(panel.y.categories)
    if isinstance(layer, spec.Bars):
        yield from (ax.barh if horizontal else ax.bar)(at, layer.values, width, color=colour)
    elif isinstance(layer, spec.Intervals):
        if layer.low is not None and layer.high is not None:
            (ax.hlines if horizontal else ax.vlines)(at, layer.low, layer.high, color=colour)
        x, y = (layer.values, at) if horizontal else (at, layer.values)
        yield from ax.plot(x, y, color=colour, ls="none", marker=_MARKERS[index % 3])
    else:
        for position, statistics in geometry.box_statistics(layer):
            yield from ax.bxp(
                [statistics],
                [position + offset],
                widths=0.84 * width,
                orientation="horizontal" if horizontal else "vertical",
                patch_artist=True,
                manage_ticks=False,
                showcaps=False,
                boxprops={"facecolor": (colour, 0.2), "edgecolor": colour},
                medianprops={"color": colour},
                whiskerprops={"color": colour},
                flierprops={"markeredgecolor": colour},
            )["boxes"]


def _set_limits(chart: spec.Chart, axes: list[Axes]) -> None:
    for panel, ax in zip(chart.panels, axes, strict=True):
        for axis, set_limits in ((panel.x, ax.set_xlim), (panel.y, ax.set_ylim)):
            if axis.categories:
                ends = -0.6, len(axis.categories) - 0.4
                set_limits(*(ends[::-1] if set_limits == ax.set_ylim else ends))
            elif axis.limits != (None, None):
                set_limits(*axis.limits)
    for side, members in geometry.shared_axes(chart):
        drawn = [axes[i] for i in members if not geometry.only_notes(chart.panels[i])]
        limits = [ax.get_xlim() if side == "x" else ax.get_ylim() for ax in drawn]
        if limits:
            step = 1 if limits[0][0] < limits[0][1] else -1
            for i in members:
                axes[i].set(**{f"{side}lim": (np.min(limits), np.max(limits))[::step]})


def _hide_repeated_axes(ax: Axes, chart: spec.Chart, i: int, *, in_grid: bool) -> None:
    panel, columns = chart.panels[i], geometry.column_count(chart)
    if chart.matrix:
        if i < len(chart.panels) - columns:
            ax.set_xlabel("")
            ax.tick_params(which="both", labelbottom=False)
        if i == 0:  # A histogram, whose counts are not values of the row's variable.
            ax.set_yticks([])
    elif geometry.only_notes(panel):
        ax.set(xticks=[], yticks=[])
    same = panel.y == chart.panels[i - 1].y and (chart.share_y or panel.y.categories)
    if i % columns and (chart.matrix or (in_grid and same)):
        ax.set_ylabel("")
        ax.tick_params(which="both", labelleft=False)


def _annotate(ax: Axes, panel: spec.Panel) -> None:
    """Write each label above its point, or else below it, on the side nearer the middle."""
    ax.autoscale_view()
    taken: list[tuple[float, float]] = []
    for layer in (layer for layer in panel.layers if isinstance(layer, spec.Labels)):
        for x, y, name in list(zip(layer.x, layer.y, layer.texts, strict=True))[:_MOST_LABELS]:
            across, up = (ax.transScale + ax.transLimits).transform((x, y))
            for side in (1, -1):
                height = up + 0.03 * side
                clear = all(abs(across - a) > 0.12 or abs(height - b) > 0.055 for a, b in taken)
                if clear and 0.02 < height < 0.98:
                    taken.append((across, height))
                    text, font = _text(name)
                    font.update(color=_colour(layer.colour), size="x-small", in_layout=False)
                    font.update(ha="right" if across > 0.5 else "left", va="center")
                    offset = -3 if across > 0.5 else 3, 4 * side
                    ax.annotate(text, (x, y), offset, textcoords="offset points", **font)
                    break


def _legend(parent: Axes | Figure, entries: dict[str, list[Artist]], **options: Any) -> None:
    if entries:
        handles: list[Any] = [tuple(artists) for artists in entries.values()]
        legend = parent.legend(handles, [_text(name)[0] for name in entries], **options)
        for text, name in zip(legend.get_texts(), entries, strict=True):
            text.set(**_text(name)[1])
