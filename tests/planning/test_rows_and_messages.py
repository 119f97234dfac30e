import re

import numpy as np
import pytest

from regpipe.errors import InputError
from regpipe.planning.plan import plan
from regpipe.study.study import load_study
from tests.helpers import write_study

pytestmark = pytest.mark.filterwarnings("error")

DATA = {
    "y": [3.1, 4.2, 2.5, 6.3, 7.7, 5.4, 9.1, 8.2],
    "x": [0, 1, 2, 3, 4, 5, 6, 7.5],
    "gappy": [1, np.nan, 3, 2, np.nan, 5, 4, 8],
    "f": list("abababab"),
    "w": [1, 2, 0, 1, 1, 3, 1, 1],
    "day": [f"2024-01-1{d}" for d in range(8)],
}


def planned(folder, *formulas, **keys):
    models = {f"m{i}": formula for i, formula in enumerate(formulas or ["y ~ x"])}
    return plan(load_study(write_study(folder, DATA, models=models, **keys)))


@pytest.mark.parametrize(
    ("formulas", "keys", "rows"),
    [
        (["y ~ x", "y ~ gappy"], {}, 6),
        (["y ~ . - gappy"], {}, 8),
        (["y ~ z"], {"derive": {"z": "gappy + 1"}}, 6),
        (["y ~ z"], {"derive": {"z": "log(x - 1)"}}, 8),
        (["y ~ z"], {"derive": {"z": "ifelse(x > 5, NA, x)"}}, 6),
        (["y ~ z"], {"derive": {"lost": "is.na(gappy)", "z": "ifelse(lost, 0, gappy)"}}, 8),
        (["y ~ poly(ifelse(is.na(gappy), 0, gappy), 2)"], {}, 8),
        (["y ~ log(ifelse(is.na(gappy), -1, gappy))"], {}, 8),
        ([], {"weights": "w"}, 7),
        ([], {"filter": "gappy > 1"}, 5),
        ([], {"filter": "day >= '2024-01-13'"}, 5),
    ],
)
def test_only_gaps_filters_and_zero_weights_cost_rows(formulas, keys, rows, tmp_path):
    assert planned(tmp_path, *formulas, **keys).dataset.sample.rows == rows


def test_the_dot_leaves_out_what_is_behind_the_response_the_weights_and_the_labels(tmp_path):
    derive = {"rate": "y / gappy", "tag": "paste(day, 'noon')"}
    made = planned(tmp_path, "log(rate) ~ .", derive=derive, id="tag", weights="w + 1")
    assert made.selection.entrants[0].formula.labels == ["x", "f"]


def test_an_undefined_transformation_names_its_row(tmp_path):
    assert (
        "undefined in row 1 (x is 0)"
        in planned(tmp_path, "y ~ log(x)").selection.entrants[0].obstacle
    )


def test_a_misspelt_level_in_a_filter_gets_a_warning(tmp_path):
    texts = [warning.text for warning in planned(tmp_path, filter="f != 'A'").warnings]
    assert "f is never 'A'. Did you mean 'a'?" in texts


def test_a_derived_column_can_be_declared_logical(tmp_path):
    made = planned(tmp_path, "y ~ z", derive={"z": "x"}, columns={"z": {"type": "logical"}})
    assert made.selection.entrants[0].model.design.names == ("(Intercept)", "zTRUE")


def test_a_ladder_of_a_number_and_two_groups_is_the_textbook_set(tmp_path):
    names = planned(tmp_path, {"ladder": "y ~ x * f"}).names
    assert names == ["null", "x", "f", "additive", "common intercept", "maximal"]


@pytest.mark.parametrize(
    ("formulas", "keys", "advice"),
    [
        (["y ~ gapy"], {}, "Did you mean 'gappy'?"),
        (["y ~ system('ls')"], {}, "cannot call 'system'"),
        (["y ~ ln(x)"], {}, "Write log()"),
        (["y ~ s(x)"], {}, "ns(x, df = 4)"),
        (["y ~ log(f)"], {}, "needs numbers"),
        (["y ~ log(.)"], {}, "the dot stands for"),
        (["y ~ max(x - 5, 0)"], {}, "pmax()"),
        (["y ~ x + T"], {}, "same in every row"),
        (["y ~ poly(x, 2, TRUE)"], {}, "raw = TRUE"),
        (["y ~ poly(x, 51)"], {}, "from 1 to 50"),
        (["y ~ poly(x, gappy, w, degree = 50)"], {}, "more than 500 columns"),
        (["y ~ cut(x, seq(0, 1e9))"], {}, "10,000 steps"),
        (["y ~ ifelse(is.na(x), 1)"], {}, "ifelse(test, yes, no)"),
        (["f ~ x"], {}, "family: binomial"),
        (["y ~ x", "gappy ~ x"], {}, "log(y)"),
        ([{"transform": "y ~ x", "try": ["x" + " + x" * 3000]}], {}, "200 operations"),
        ([{"stepwise": "y ~ x", "keep": ["f"]}], {}, "not a term"),
        ([], {"filter": "f == a"}, 'put it in quotes: "a"'),
        ([], {"filter": "f == 'B'"}, "Did you mean 'b'?"),
        ([], {"filter": "x > 1 & true"}, "write true as TRUE"),
        ([], {"filter": "day > 2024-01-13"}, "Put dates in quotes"),
        ([], {"filter": "day > '13.1.2024'"}, "write dates as"),
        ([], {"filter": "x"}, "not a condition"),
        ([], {"weights": "1 / x"}, "row 1"),
        ([], {"weights": "1e300"}, "Rescale them"),
        ([], {"center": ["f"]}, "has no mean"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_wrong_study_gets_its_line_and_its_fix(formulas, keys, advice, tmp_path):
    with pytest.raises(InputError, match=rf"study\.yaml:\d+: .*{re.escape(advice)}"):
        planned(tmp_path, *formulas, **keys)


def test_a_whole_call_to_lm_is_told_to_keep_only_its_formula(tmp_path):
    with pytest.raises(InputError, match=r"formula alone, without lm\( \)"):
        planned(tmp_path, "lm(y ~ x, data = d)")


def test_the_log_of_a_standardised_column_is_blamed_on_standardising(tmp_path):
    made = planned(tmp_path, "x ~ y", "x ~ log(y)", standardize=["y"])
    assert "`standardize` makes some values of y negative" in made.selection.entrants[1].obstacle
