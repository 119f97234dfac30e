"""The six residual plots of any detailed candidate."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import betaincinv, ndtri

from regpipe.charts.spec import (
    Axis,
    Band,
    Chart,
    Labels,
    Layer,
    Line,
    Panel,
    Points,
    Rule,
    histogram,
)
from regpipe.formatting import brief, fixed
from regpipe.frozen import frozen
from regpipe.inference.assumptions.influence import COOKS, influential
from regpipe.inference.assumptions.outliers import largest, outlier_limit, outlying
from regpipe.inference.residuals import Diagnostics, Rows
from regpipe.models import Fit, WeightedQR
from regpipe.report.content import Figure
from regpipe.report.figures import quantile_plots
from regpipe.report.figures.lowess import lowess
from regpipe.result import ModelResult, StudyResult
from regpipe.sample.blocks import Block, Sample
from regpipe.table import Array, Indices

NAMED = 3  # As in R's plot.lm(), this many of the most extreme rows are always labelled.
MOST_MARKED = 1_000
SMOOTHED_ROWS = 1_000
FEWEST_TO_SMOOTH = 10


@frozen(eq=False)
class Plots:
    """The panels of one fit. Each leaves out the rows that are in `rows` only as notable."""

    fit: Fit
    diagnostics: Diagnostics
    sample: Sample

    @property
    def rows(self) -> Rows:
        return self.diagnostics.rows

    @cached_property
    def residuals(self) -> tuple[Array, str]:
        """Give the residuals to plot and their name. A GLM's raw ones show only its family."""
        if self.fit.residual_type != "raw":
            return self.rows.score, f"{self.fit.residual_type.capitalize()} residual"
        return self.rows.residual, "Wtd. residual" if self.sample.weights else "Residual"

    @cached_property
    def extreme(self) -> Indices:
        """Find the rows to label: the outliers, and at least the few with the largest residuals."""
        wild = outlying(self.fit, self.rows)[:MOST_MARKED]
        return wild if len(wild) >= NAMED else _top(np.abs(self.rows.standardized))

    def drawn(self) -> Block:
        """Give the data of `rows`. One row stands in for all that a cloud with `few` leaves out."""
        is_drawn, positions = self.rows.typical.copy(), self.rows.positions
        is_drawn[outlying(self.fit, self.rows)] = True
        return self.sample.take(np.where(is_drawn, positions, positions[0])).whole

    def labels(self, x: Array, y: Array, places: Indices) -> Labels:
        """`x` and `y` are for those places only."""
        return Labels(x, y, [str(self.sample.label(int(p))) for p in self.rows.positions[places]])

    def cloud(self, x: Array, y: Array, *, trend: bool = True, few: bool = False) -> list[Layer]:
        """With `few` labels, only true outliers get one."""
        shown = self.rows.typical & np.isfinite(x) & np.isfinite(y)
        layers: list[Layer] = [Points(x[shown], y[shown])]
        if trend and shown.sum() >= FEWEST_TO_SMOOTH and np.ptp(x[shown]) > 0:
            used = np.flatnonzero(shown)
            if len(used) > SMOOTHED_ROWS:  # At random, since every k-th row could follow a cycle.
                used = np.random.default_rng(0).choice(used, SMOOTHED_ROWS, replace=False)
            layers.append(Line(*lowess(x[used], y[used]), "Trend (lowess)"))
        marked = outlying(self.fit, self.rows)[:MOST_MARKED] if few else self.extreme
        return [*layers, self.labels(x[marked], y[marked], marked)]

    def panels(self) -> list[Panel]:
        if tau := self.fit.model.estimator.quantile:
            across = self._fitted_axis
            return quantile_plots.panels(self.rows, tau, self._fitted, across, self.sample)
        return [
            self.against_fitted(),
            self.quantiles(),
            self.scale_location(),
            *([self.leverage(self.fit)] if isinstance(self.fit, WeightedQR) else []),
            self.in_order(),
            self.distribution(),
        ]

    def against_fitted(self) -> Panel:
        values, name = self.residuals
        layers: list[Layer] = [Rule(y=0), *self.cloud(self._fitted, values)]
        axes = self._fitted_axis, Axis(name)
        return Panel(layers, *axes, "Residuals against fitted", "Should be flat", "fitted")

    def scale_location(self) -> Panel:
        layers = self.cloud(self._fitted, np.sqrt(np.abs(self.rows.standardized)))
        axes = self._fitted_axis, Axis("√|Std. residual|", limits=(0, None))
        return Panel(layers, *axes, "Scale–location", "Should be level", "scale_location")

    def quantiles(self) -> Panel:
        values = self.rows.standardized
        ordered = np.sort(values[self.rows.typical & np.isfinite(values)])
        n, layers = len(ordered), list[Layer]()
        if n:
            normal = ndtri(ppoints(np.arange(1, n + 1), n))
            # The k-th of n uniform values is Beta(k, n + 1 − k). The band bends most at its ends.
            ends = np.unique(np.geomspace(1, (n + 1) / 2, 16).round())
            k = np.union1d(ends, n + 1 - ends)
            low, high = (ndtri(betaincinv(k, n + 1 - k, tail)) for tail in (0.025, 0.975))
            layers = [
                Band(ndtri(ppoints(k, n)), low, high, "95% envelope"),
                Line(normal[[0, -1]], normal[[0, -1]], colour="grey", guide=True),
                Points(normal, ordered),
                self._extreme_quantiles(),
            ]
        axes = Axis("Normal quantile"), Axis("Std. residual")
        return Panel(layers, *axes, "Normal Q–Q", "Should follow the line", "qq")

    def leverage(self, fit: WeightedQR) -> Panel:
        rows, limit = self.rows, COOKS.look
        with np.errstate(all="ignore"):  # Cook's distance is a function of this and the leverage.
            pearson = rows.residual / np.sqrt(fit.dispersion * (1 - rows.leverage))
        pearson[rows.leverage == 1] = 0
        top, grid = rows.leverage.max(), np.linspace(0.005, 1.1, 80)
        hat = (grid * top)[grid * top < 1] if top else grid[:0]
        hat = hat[:0] if fit.absorbed_df else hat  # Absorbed levels' leverage moves no slope.
        contour = np.sqrt(limit * fit.rank * (1 - hat) / hat)
        over = influential(rows)
        marked = over if len(over) >= NAMED else _top(rows.cooks)
        marked = np.append(marked, np.flatnonzero(rows.leverage == 1))[:MOST_MARKED]
        # The legend names the contour only where it comes into view.
        seen = contour.min(initial=np.inf) < 1.1 * np.abs(pearson).max()
        key = f"Cook's distance {brief(limit)}" if seen else ""
        layers: list[Layer] = [
            Rule(y=0),
            Line(hat, contour, key, "alert", dashed=True, guide=True),
            Line(hat, -contour, "", "alert", dashed=True, guide=True),
            Points(rows.leverage, pearson),
            self.labels(rows.leverage[marked], pearson[marked], marked),
        ]
        name = {"raw": "Std.", "scaled": "Working"}.get(fit.residual_type, "Pearson")
        axes = Axis("Leverage", limits=(0, None)), Axis(f"{name} residual")
        subtitle = f"Cook's D should be under {brief(limit)}"
        return Panel(layers, *axes, "Leverage", subtitle, "leverage")

    def in_order(self) -> Panel:
        row = self.sample.table_rows(self.rows.positions).astype(float) + 1
        limit = outlier_limit(self.fit)
        values, layers = self.rows.studentized, list[Layer]([Rule(y=0)])
        subtitle = "Should show no runs"
        if self.fit.df_resid < 3:  # Too few to estimate the variance without each row.
            values = self.rows.standardized
        elif limit < 10:
            layers += [Rule(y=side * limit, colour="alert") for side in (-1, 1)]
            subtitle = f"Should be random, within ±{fixed(limit)}"
        layers += self.cloud(row, values, trend=False)
        y = Axis("Std. residual" if self.fit.df_resid < 3 else "Studentised residual")
        return Panel(layers, Axis("Row of the data", "count"), y, "Row order", subtitle, "order")

    def distribution(self) -> Panel:
        bars = histogram(self.rows.standardized[self.rows.typical], density=True)
        z = np.linspace(-3.5, 3.5, 57)
        normal = Line(z, np.exp(-z * z / 2) / np.sqrt(2 * np.pi), "Normal curve", "ink")
        axes = Axis("Std. residual"), Axis("Density", limits=(0, None))
        return Panel([bars, normal], *axes, "Histogram", "Should follow the curve", "histogram")

    @property
    def sampled(self) -> dict[str, int] | None:
        """Count the rows that are shown and all the rows, if those differ."""
        counts = {"shown": int(self.rows.typical.sum()), "rows": self.sample.rows}
        return counts if self.diagnostics.sampled else None

    @cached_property
    def _fitted(self) -> Array:
        fitted = self.rows.fitted  # Rounding error is not to be spread over the axis.
        constant = np.ptp(fitted) <= 1e-12 * np.abs(fitted).max()
        return np.full(len(fitted), fitted[0]) if constant else fitted

    @property
    def _fitted_axis(self) -> Axis:
        model = self.fit.model
        label = "probability" if model.family.outcome == "proportion" else model.response.label
        return Axis(f"Fitted {label}")

    def _extreme_quantiles(self) -> Labels:
        """Place each by its rank from the nearer end, which is known even in a sample."""
        values = self.rows.standardized
        known = np.argsort(values, kind="stable")[: np.isfinite(values).sum()]
        ranks = np.zeros(len(values), dtype=np.intp)
        ranks[known] = np.arange(1, len(known) + 1)
        n, k = self.sample.rows - (len(values) - len(known)), ranks[self.extreme]
        k = np.where(2 * k > len(known), n - (len(known) - k), k)
        return self.labels(ndtri(ppoints(k, n)), values[self.extreme], self.extreme)


def ppoints(ranks: Array | Indices, n: int) -> Array:
    """Match R's ppoints(n) at these ranks, counted from 1."""
    shift = 3 / 8 if n <= 10 else 1 / 2
    return np.asarray((ranks - shift) / (n + 1 - 2 * shift))


def _top(values: Array) -> Indices:
    return largest(values)[:NAMED]


def diagnostic_figure(result: StudyResult, model: ModelResult, *, small: bool = False) -> Figure:
    """Draw a candidate that has `detail`. A `small` figure leaves its key to the text."""
    assert model.fit is not None
    assert model.detail is not None
    plots = Plots(model.fit, model.detail.diagnostics, result.dataset.sample)
    panels = plots.panels()
    chart = Chart(panels)
    if small:
        bare = [replace(panel, title="", subtitle="") for panel in panels]
        chart = Chart(bare, aspect=0.43, legend=False)
    about = {
        "name": model.name,
        "row_names": result.dataset.sample.labels is not None,
        "quantile": model.fit.model.estimator.quantile,
        "leverage": isinstance(model.fit, WeightedQR),
        "sampled": plots.sampled,
    }
    return Figure(f"diagnostics-{model.name}", chart, about)
