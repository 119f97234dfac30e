from pathlib import Path

import pandas as pd
import pytest

import regpipe
from regpipe.errors import InputError

FRAME = pd.DataFrame({"y": [1, 3, 2, 5, 4, 7, 6, 9], "x": [1, 2, -999, 4, 3, -999, 5, 8]})


def rows_used(data=FRAME, formula="y ~ x", **keys):
    return regpipe.compare(data, {"m": formula}, **keys).to_dict()["data"]["rows_used"]


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([3, 5, -9999], [-9999]),
        ([1, 2, 5, 99], [99]),
        ([1, 2, 5, 97, 98, 99], [97, 98, 99]),
        ([-3, 2, 5, -99, -999, 9999], [-999, -99, 9999]),
        ([10, 20, 998, 998], [998]),
        ([0, 40, 300, -9], [-9]),
        ([-300, 40, 700, -999], [-999]),
        ([-1, 0, 2000, -999], [-999]),
        ([*range(18, 66), 99, 99, 99], [99]),
        ([3, 5, 9999.99, -99999.9, 9999999999], [-99999.9, 9999.99, 9999999999]),
        ([3, 5, -32768], [-32768]),
        ([3, 5, -666, -666], [-666]),
        ([199, 299, 349, -999], [-999]),
        ([199, 299, 349, 999, 999], []),
        ([9.99, 19.99, 24.99, 99.99], []),
        ([*range(18, 86), 99, 99, 99], []),
        ([*range(18, 66), 99], []),
        ([*range(-6, 8), -9, -9, -9], []),
        ([0, 33, 66, 99] * 3, []),
        ([-950, -300, 40, -999], []),
        ([10, 20, 88], []),
        ([20, 85, 99], []),
        ([95, 96, 97, 98, 99], []),
        ([-9, -5, 12], []),
        ([-1, 0, 1], []),
    ],
)
def test_a_usual_code_far_from_the_other_values_is_recognised(load, values, codes):
    table = load("x\n" + "".join(f"{value}\n" for value in values), footer=0)
    assert sorted(table.missing_codes.get("x", ())) == codes


@pytest.mark.parametrize("keys", [{}, {"columns": {"x": {"type": "number"}}}, {"filter": "x < 7"}])
def test_a_likely_code_stops_the_run(keys):
    with pytest.raises(InputError, match=r"missing: \[-999\].*valid: \[-999\]"):
        rows_used(**keys)


def test_a_code_is_found_behind_a_derived_column():
    with pytest.raises(InputError, match="-999"):
        rows_used(formula="y ~ z", derive={"z": "x / 2"})


@pytest.mark.parametrize(
    ("keys", "rows"),
    [
        ({"columns": {"x": {"missing": [-999]}}}, 6),
        ({"columns": {"x": {"valid": [-999]}}}, 8),
        ({"filter": "x > 0"}, 6),
        ({"formula": "y ~ z", "derive": {"z": "ifelse(x == -999, NA, x)"}}, 6),
        ({"formula": "y ~ z", "derive": {"z": "ifelse(x == -999, 0, x)"}}, 8),
        ({"formula": "y ~ 1"}, 8),
    ],
)
def test_the_run_goes_on_once_the_study_says_which_it_is(keys, rows):
    assert rows_used(**keys) == rows


def test_a_number_labelled_as_no_answer_is_a_likely_code(load):
    table = load(path=Path(__file__).parent / "files" / "survey.dta")
    assert "98, labelled 'Refused'" in table.missing_codes["age"][98]


@pytest.mark.parametrize("code", [-999.9, 1e20, -3.4028235e38])
@pytest.mark.parametrize(("setting", "rows"), [("missing", 6), ("valid", 8)])
def test_a_code_in_single_precision_is_found_and_the_advice_settles_it(code, setting, rows):
    data = FRAME.assign(x=FRAME.x.astype(float).replace(-999, code).astype("float32"))
    with pytest.raises(InputError) as stop:
        rows_used(data)
    assert f"{setting}: [{code}]" in str(stop.value)
    assert rows_used(data, columns={"x": {setting: [code]}}) == rows
