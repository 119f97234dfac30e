"""Plots of a fitted quantile, which assumes no shape or spread, only a share of rows below it."""

import numpy as np

from regpipe.charts.spec import Axis, Intervals, Layer, Panel, Points, Rule
from regpipe.formatting import brief
from regpipe.inference.residuals import Rows
from regpipe.sample.blocks import Sample
from regpipe.table import Array

MOST_GROUPS = 10
ROWS_BEYOND = 3  # That a group should have on the far side of the quantile.


def share_below(rows: Rows, tau: float, values: Array, x: Axis) -> Panel:
    """Plot the share of rows below the fit, in groups by `values`, and the range of chance."""
    shown = rows.typical & np.isfinite(values)
    values, scores = values[shown], rows.score[shown]
    distinct, group = np.unique(values, return_inverse=True)
    count = int(np.clip(len(values) * min(tau, 1 - tau) // ROWS_BEYOND, 2, MOST_GROUPS))
    if not x.categories and len(distinct) > count:
        cuts = np.quantile(values, np.arange(1, count) / count)
        group = np.unique(np.searchsorted(cuts, values), return_inverse=True)[1]
    sizes = np.bincount(group)
    below = np.bincount(group, scores < 0) / sizes
    # Rows that lie on the fit count on whichever side brings the share nearer.
    shares = np.clip(tau, below, np.bincount(group, scores <= 0) / sizes)
    margin = 2 * np.sqrt(tau * (1 - tau) / sizes)
    low, high = 100 * np.clip([shares - margin, shares + margin], 0, 1)
    at = None if x.categories else np.bincount(group, values) / sizes
    layers: list[Layer] = [
        Rule(y=100 * tau),
        Intervals(100 * shares, low, high, "Share, ± 2 standard errors", at=at),
    ]
    subtitle = f"Should be {brief(100 * tau)}% throughout"
    return Panel(layers, x, Axis("Rows below the fit (%)"), "Share below", subtitle, "share_below")


def panels(rows: Rows, tau: float, fitted: Array, x: Axis, sample: Sample) -> list[Panel]:
    shown, y = rows.typical, Axis("Scaled residual")
    order, across = sample.table_rows(rows.positions) + 1.0, Axis("Row of the data", "count")
    against_fitted: list[Layer] = [Rule(y=0), Points(fitted[shown], rows.score[shown])]
    in_order: list[Layer] = [Rule(y=0), Points(order[shown], rows.score[shown])]
    return [
        Panel(against_fitted, x, y, "Residuals against fitted", "The spread may vary", "fitted"),
        share_below(rows, tau, fitted, x),
        Panel(in_order, across, y, "Row order", "Should show no runs", "order"),
    ]
