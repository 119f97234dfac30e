import numpy as np
import pandas as pd
import pytest

from regpipe.models.losses import total_losses
from tests.helpers import result_of


@pytest.mark.parametrize("rows", [40, 150_000])
@pytest.mark.parametrize("keys", [{}, {"weights": "w"}])
def test_the_squared_error_of_a_log_equals_that_of_its_predictions(tmp_path, rows, keys):
    rng = np.random.default_rng(rows)
    data = pd.DataFrame({"x": rng.normal(size=rows), "w": rng.uniform(1, 3, rows)})
    data["y"] = np.exp(3 + data.x + rng.normal(0, 0.7, rows))
    sides = ["log(y)", "log10(y + 5)", "log1p(y)", "log(y / w)", "I(2 - log2(3 * y) / 4)"]
    models = {f"m{i}": f"{left} ~ x" for i, left in enumerate([*sides, "sqrt(y)", "log(y)"])}
    result = result_of(tmp_path, data, models=models, response="y", stability="off", **keys)
    fits = [model.fit for model in result.models if model.fit.model.response.shape == "log"]
    assert len(fits) == 6
    direct = total_losses(fits, result.qr.sample)
    assert [fit.smearing.squared_error for fit in fits] == pytest.approx(direct, rel=1e-11)


@pytest.mark.parametrize("outlier", [1e6, 1e12, 1e-156])
def test_an_outlier_costs_the_score_of_a_log_no_digits(tmp_path, outlier):
    x, noise = np.random.default_rng(0).normal(size=(2, 40))
    y = np.exp(x + 0.3 * noise)
    y[3] = outlier
    data = pd.DataFrame({"x": x, "y": y})
    result = result_of(tmp_path, data, models={"m": "log(y) ~ x"}, response="y", stability="off")
    medians = np.exp(np.polyval(np.polyfit(x, np.log(y), 1), x))
    error = np.sum(np.square(y - medians * np.mean(y / medians)))
    expected = 1 - error / 38 / y.var(ddof=1)
    assert result.models[0].standing.values["adj_r2"] == pytest.approx(expected, rel=1e-10)
