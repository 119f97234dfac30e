"""Filip, the hardest of the linear least squares cases in NIST's Statistical Reference Datasets.

The data and the certified values are NIST's, and in the public domain.
"""

from pathlib import Path

import pytest

from tests.helpers import models_of, result_of

# The estimate and the standard error for each power of x, from 0 to 10.
CERTIFIED = [
    (-1467.4896142298, 298.084530995537),
    (-2772.17959193342, 559.77986547495),
    (-2316.37108160893, 466.477572127796),
    (-1127.97394098372, 227.204274477751),
    (-354.478233703349, 71.6478660875927),
    (-75.1242017393757, 15.28971787474),
    (-10.8753180355343, 2.23691159816033),
    (-1.06221498588947, 0.221624321934227),
    (-0.0670191154593408, 0.0142363763154724),
    (-0.00246781078275479, 0.000535617408889821),
    (-4.02962525080404e-05, 8.96632837373868e-06),
]


def test_a_raw_polynomial_of_degree_ten_matches_the_certified_values(tmp_path):
    formula = "y ~ poly(x, 10, raw = TRUE)"
    result = result_of(tmp_path, Path(__file__).with_name("filip.csv"), models={"m": formula})
    found = [(row["estimate"], row["se"]) for row in models_of(result)["m"]["coefficients"]]
    # Rounding the powers of x to doubles leaves about seven digits, whatever the method.
    assert found == [pytest.approx(pair, rel=1e-6, abs=0) for pair in CERTIFIED]
