"""Averaged coefficients where Akaike weights underflow."""

import numpy as np
import pytest

from regpipe.selection.averaging import averaged_coefficients
from tests.helpers import result_of


@pytest.mark.filterwarnings("error")
def test_weights_of_zero_give_no_average(tmp_path):
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 3000))
    data = {"x": x, "z": z, "y": 9 * x + rng.normal(size=3000)}
    result = result_of(tmp_path, data, models={"good": "y ~ x", "bad": "y ~ z"})
    assert [row.name for row in result.averaged_coefficients] == ["(Intercept)", "x"]
    assert averaged_coefficients([result.models[1].standing], ()) == ()
