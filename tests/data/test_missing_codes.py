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
