import numpy as np
import pytest

from regpipe.charts.spec import Axis, Chart, Labels, Line, Panel, Points


@pytest.fixture(scope="session")
def chart():
    x, y = np.random.default_rng(1).normal(size=(2, 50))
    layers = [Points(x, y), Line([-9, 9], [0, 1], "Trend", guide=True), Labels(x[:1], y[:1], ["7"])]
    return Chart([Panel(layers, Axis("Wind"), Axis("Ozone"), "Scatter")])
