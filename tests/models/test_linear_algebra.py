"""The factor of a tall block, whichever way it is found, against NumPy's QR."""

import numpy as np
import pytest

from regpipe.models import linear_algebra
from regpipe.models.linear_algebra import triangle_of_rows


def tall(seed, shape):
    """An intercept and some noise, given the named shape."""
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(rng.integers(1_000, 3_000), rng.integers(12, 30)))
    matrix[:, 0] = 1
    match shape:
        case "large means":
            matrix[:, 1:] += 1e6
        case "unlike units":
            matrix[:, 1:] *= 10 ** rng.uniform(-8, 8, matrix.shape[1] - 1)
        case "weighted":
            matrix *= rng.lognormal(size=(len(matrix), 1))
        case "no intercept":
            matrix[:, 0] = rng.random(len(matrix)) < 0.1
        case "nearly collinear":
            matrix[:, 5] = matrix[:, 3] + 1e-6 * matrix[:, 5]
        case "vanishing first column":
            matrix[:, 0] = 1e-170
        case "aliased":
            matrix[:, 5] = matrix[:, 3] - 2 * matrix[:, 4]
        case "constant":
            matrix[:, 5] = 0.1
        case "empty":
            matrix[:, 5] = 0
    return np.asfortranarray(matrix)


SOUND = ["plain", "large means", "unlike units", "weighted", "no intercept"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", [*SOUND, "nearly collinear", "vanishing first column"])
def test_the_factor_is_that_of_qr(shape, seed):
    matrix = tall(seed, shape)
    expected = np.linalg.qr(matrix, mode="r")
    found = triangle_of_rows(matrix.copy(order="F"))
    assert abs(found.diagonal()) == pytest.approx(abs(expected.diagonal()), rel=1e-8, abs=0)
    found *= (np.sign(found.diagonal()) * np.sign(expected.diagonal()))[:, None]
    assert (abs(found - expected) / abs(expected).max(axis=0)).max() < 1e-8


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", ["aliased", "constant", "empty"])
def test_a_redundant_column_keeps_only_rounding_error(shape, seed):
    matrix = tall(seed, shape)
    found = triangle_of_rows(matrix.copy(order="F"))
    assert abs(found[5, 5]) <= 1e-13 * np.linalg.norm(matrix[:, 5])
    assert found.T @ found == pytest.approx(matrix.T @ matrix, abs=1e-9)


@pytest.mark.parametrize("shape", SOUND)
def test_a_sound_block_needs_no_qr(shape, monkeypatch):
    monkeypatch.setattr(linear_algebra, "triangle", lambda _: pytest.fail("QR was used"))
    triangle_of_rows(tall(0, shape))


@pytest.mark.parametrize("seed", range(3))
def test_one_close_pair_in_a_wide_block_loses_no_digits(seed):
    matrix = np.random.default_rng(seed).normal(size=(1_000, 200))
    matrix[:, 5] = matrix[:, 3] + 2e-4 * matrix[:, 5]
    expected = abs(np.linalg.qr(matrix, mode="r")[5, 5])
    assert abs(triangle_of_rows(np.asfortranarray(matrix))[5, 5]) == pytest.approx(expected, 1e-10)
