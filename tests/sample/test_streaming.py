"""A table that spills to disk and comes in many blocks, against one held whole."""

import numpy as np
import pandas as pd
import pytest

from regpipe.data import spill
from regpipe.data.formats import lines
from regpipe.sample import blocks
from tests.helpers import models_of, result_of

STUDY = {
    "models": {
        "curves": "y ~ poly(x, 3) + ns(z, df = 4) + g",
        "slopes": "y ~ bs(x, df = 5) + z * g + cut(x, quantile(x), include.lowest = TRUE)",
    },
    "standardize": ["z"],
    "weights": "w",
    "responses": ["identity", "log"],
    "criteria": ["bic", "loocv"],
}


def drifting(rows=12_000):
    """The first blocks are unlike the last, and only the last has the baseline level."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": np.linspace(0, 9, rows) ** 2, "w": rng.uniform(0.5, 2, rows)})
    data["z"] = np.where(rng.random(rows) < 0.05, np.nan, rng.normal(data.x / 20))
    data["g"] = [*rng.choice(["m", "z"], rows - 30), *["a"] * 30]
    return data.assign(y=np.exp(np.sin(data.x / 20) + rng.normal(0, 0.3, rows)))


def numbers(model):
    tests = [model["diagnostics"][key] for key in ("reset_p", "durbin_watson", "max_cooks_row")]
    columns = [row[key] for row in model["coefficients"] for key in ("estimate", "se")]
    return [model["bic"], model["adj_r2_original"], model["loocv_rmse"], *tests, *columns]


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_streaming_gives_the_in_memory_answer(tmp_path, monkeypatch, kind):
    file = tmp_path / f"data.{kind}"
    getattr(drifting(), f"to_{kind}")(file, index=False)
    monkeypatch.setattr(blocks, "SMALL", 10**9)
    whole = models_of(result_of(tmp_path, file, **STUDY))
    monkeypatch.setattr(blocks, "SMALL", 100)
    monkeypatch.setattr(blocks, "CELLS", 8_000)
    monkeypatch.setattr(lines, "BLOCK_BYTES", 50_000)
    monkeypatch.setattr(spill, "MEMORY_BYTES", 10_000)
    result = result_of(tmp_path, file, **STUDY)
    assert not result.dataset.table.columns["x"].values.flags.owndata
    streamed = models_of(result)
    assert list(streamed) == list(whole)
    assert [row["term"] for row in streamed["curves"]["coefficients"]][-2:] == ["gm", "gz"]
    for name, model in whole.items():
        assert numbers(streamed[name]) == pytest.approx(numbers(model), rel=1e-9)
