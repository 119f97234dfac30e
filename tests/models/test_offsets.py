import numpy as np

from tests.helpers import models_of, result_of


def test_an_exposure_that_was_not_logged_is_named_as_the_cause(tmp_path):
    holders = np.linspace(10, 3000, 40)
    data = {"claims": np.rint(holders / 9), "holders": holders, "x": np.arange(40) % 3}
    models = {"null": "claims ~ 1", "rate": "claims ~ x + offset(holders)"}
    found = models_of(result_of(tmp_path, data, models=models, family="poisson"))
    assert "offset(log(x))" in found["rate"]["reason"]
