"""`min` and `max` under `columns`."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

import regpipe
from regpipe.errors import InputError

PRICE = {"price": {"min": 0.3, "max": 5}}


def sales(**changes):
    random = np.random.default_rng(0)
    data = pd.DataFrame(
        {
            "day": pd.date_range("2024-01-01 12:00", periods=40),
            "price": np.r_[0.3, 5, random.uniform(1, 2, 38)],
            "shop": ["a", "b"] * 20,
            "units": random.normal(50, 3, 40),
        }
    )
    for name, cells in changes.items():
        data.loc[list(cells), name] = list(cells.values())
    return data


def run(data, columns=PRICE, model="units ~ price", **keys):
    return regpipe.compare(data, [model], columns=columns, stability="off", **keys)


def test_the_rows_and_values_beyond_each_limit_are_named():
    with pytest.raises(InputError) as caught:
        run(sales(price={4: 129, 9: 5.5, 11: 0} | dict.fromkeys(range(20, 25), 7)))
    low, high = caught.value.faults
    assert "price must be at least 0.3, but is 0 in row 12." in low
    assert "at most 5, but is 129 in row 5, 5.5 in row 10, 7 in row 21" in high
    assert "and in 2 more." in high


def test_limits_gaps_and_filtered_rows_are_allowed_unless_a_lag_reads_them():
    data = sales(price={4: np.nan, 9: 129})
    run(data, filter="price < 100")
    with pytest.raises(InputError, match="129 in row 10"):
        run(data, model="units ~ lag(price)", filter="price < 100", time="day")


def test_a_date_as_max_allows_all_of_that_day():
    run(sales(), {"day": {"min": date(2024, 1, 1), "max": "2024-02-09"}})
    with pytest.raises(
        InputError, match="at most 2024-02-08, but is 2024-02-09 12:00:00 in row 40"
    ):
        run(sales(), {"day": {"max": "2024-02-08"}})


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"shop": {"min": 1}}, "is a number, but 'shop' is a factor"),
        ({"day": {"min": 2024}}, "is a number, but 'day' is a date"),
        ({"price": {"max": "nan"}}, "write a number, or a date"),
        ({"price": {"min": 2, "max": 1}}, "the lower as `min`"),
        ({"price": {"min": 2, "max": "2024-01-01"}}, "two numbers or two dates"),
    ],
)
def test_a_limit_that_cannot_apply_is_explained(columns, message):
    with pytest.raises(InputError, match=message):
        run(sales(), columns)


@pytest.mark.parametrize(
    ("columns", "message"),
    [(PRICE, "price must be at most 5, but is 129"), ({"net": {"max": 10}}, "net .* is 258")],
)
def test_every_way_to_predict_stops(tmp_path, columns, message):
    keys = {"derive": {"net": "price * ifelse(shop == 'b', 2, 1)"}, "center": "net"}
    new = [{"price": 129, "shop": "b"}]
    result = run(sales(), columns, "units ~ net", **keys)
    result.chosen.save(tmp_path / "model.json")
    for model in (result, regpipe.load_model(tmp_path / "model.json")):
        assert model.predict([{"price": 5, "shop": "b"}])["fit"].notna().all()
        with pytest.raises(InputError, match=f"{message} in row 1"):
            model.predict(new)
    with pytest.raises(InputError, match=f"{message} in row 1"):
        run(sales(), columns, "units ~ net", predict=new, **keys)
