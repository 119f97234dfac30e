"""Polars and Arrow tables give what the same data gives from pandas or from Parquet."""

import subprocess
import sys
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import regpipe
from regpipe.data.formats.dataframe import from_frame

FORMULA = "y ~ x + count + size + kind + word + ok + day + moment + price + big"


@pytest.fixture(scope="module")
def frame():
    rng, n = np.random.default_rng(1), 80
    y, x = rng.normal(size=(2, n))
    x[3] = np.nan
    hours = pd.to_timedelta(rng.integers(0, 5000, n), "h")
    return pl.DataFrame(
        {
            "y": y,
            "x": [None, *x[1:]],
            "count": [*rng.integers(0, 9, n - 1).tolist(), None],
            "size": pl.Series(rng.choice(["S", "M", "L"], n), dtype=pl.Enum(["S", "M", "L", "XL"])),
            "kind": pl.Series(["z", "a", "m", None, "a"] * 16, dtype=pl.Categorical),
            "word": rng.choice(["NA", "b", "é"], n),
            "ok": [None if i == 7 else bool(v) for i, v in enumerate(rng.integers(0, 2, n))],
            "day": [date(2024, 1, 1) + timedelta(int(d)) for d in rng.integers(0, 300, n)],
            "moment": pl.Series(pd.Timestamp("2024-01-01", tz="Europe/Paris") + hours),
            "price": [Decimal(int(cents)) / 100 for cents in rng.integers(1, 9999, n)],
            "big": rng.integers(2**40, 2**50, n),
        }
    )


def numbers(data):
    found = regpipe.compare(data, [FORMULA, "y ~ size"], stability="off").to_dict()
    assert found["models"][0]["n"] == 61
    return {key: value for key, value in found.items() if key not in ("data", "provenance")}


def test_every_type_gives_the_same_results_from_every_source(frame, tmp_path):
    frame.write_parquet(tmp_path / "rows.parquet")
    expected = numbers(frame.to_pandas())
    in_chunks = pa.concat_tables([frame[:30].to_arrow(), frame[30:].to_arrow()])
    for data in (frame, in_chunks, in_chunks.to_reader(), tmp_path / "rows.parquet"):
        assert numbers(data) == expected


def test_levels_keep_their_order_across_chunks():
    def chunk(levels):
        return pa.DictionaryArray.from_arrays(pa.array(range(100), pa.int8()), levels, ordered=True)

    levels = [f"n{i}" for i in range(200, 0, -1)]
    table = pa.table({"g": pa.chunked_array([chunk(levels[:100]), chunk(levels[100:])])})
    column = from_frame(table, {}).columns["g"]
    assert (column.levels, column.ordered) == (tuple(levels), True)
    assert column.values.tolist() == list(range(200))


def test_integers_that_a_float_would_round_are_refused_as_from_pandas(frame):
    rows = frame.with_columns(big=pl.col("big") + 2**60)
    messages = []
    for data in (rows, rows.to_pandas()):
        with pytest.raises(regpipe.InputError, match="'big'") as raised:
            regpipe.compare(data, "y ~ big")
        messages.append(str(raised.value))
    assert messages[0] == messages[1]


def test_rows_to_predict_may_be_polars(frame):
    new = frame[:6]
    result = regpipe.compare(frame, f"{FORMULA} - word", stability="off", predict=new)
    expected = result.predict(new.to_pandas())
    assert expected["fit"].notna().sum() == 4
    pd.testing.assert_frame_equal(result.predict(new), expected)
    listed = [row["fit"] for row in result.to_dict()["models"][0]["predictions"]]
    assert np.array(listed, float) == pytest.approx(expected["fit"].to_numpy(), nan_ok=True)
    assert result.best.diagnostics.index[:3].tolist() == [1, 2, 4]


@pytest.mark.parametrize("convert", [pl.DataFrame.clone, pl.DataFrame.to_pandas])
def test_init_saves_a_table_beside_its_study(frame, tmp_path, convert):
    rows = convert(frame.select("y", "x", "size"))
    with pytest.raises(regpipe.InputError):
        regpipe.init(rows, "absent", tmp_path)
    assert list(tmp_path.iterdir()) == []
    study = regpipe.init(rows, "y", tmp_path)
    assert "size" in regpipe.check(study).index
    assert pq.read_schema(tmp_path / "study.parquet").field("size").type.ordered


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: regpipe.compare(f.lazy(), "y ~ x"), r"polars.LazyFrame. Call its collect\(\)"),
        (lambda f: regpipe.define("y ~ x", predict=f.lazy()), "predict: .*polars.LazyFrame"),
        (lambda f: regpipe.init(f.lazy()), "polars.LazyFrame"),
        (lambda f: regpipe.compare(f, "y ~ x").predict(f.lazy()), "polars.LazyFrame"),
        (lambda f: regpipe.compare(f["y"], "y ~ x"), "this polars.Series cannot be read"),
        (lambda f: regpipe.compare(f.to_numpy(), "y ~ x"), "found a numpy.ndarray"),
        (lambda f: regpipe.compare(f, "y ~ x", weights=f["x"]), "weights: found a Series"),
        (lambda f: regpipe.compare(f.clear(), "y ~ x"), "no rows"),
    ],
)
def test_another_object_is_named_by_its_real_type(frame, call, message):
    with pytest.raises(regpipe.InputError, match=message):
        call(frame.select("y", "x"))


def test_the_api_needs_neither_polars_nor_scikit_learn():
    program = """
import sys
sys.modules["polars"] = sys.modules["sklearn"] = None
import pyarrow
from regpipe import *
print(compare(pyarrow.table({"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]}), "y ~ x").best.name)
import regpipe.sklearn
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "y ~ x\n"
    assert done.stderr.endswith("pip install '.[sklearn]'\n")
