import pytest

from tests.helpers import ROOT, models_of, result_of

pytestmark = pytest.mark.filterwarnings("error")

MIXED = ROOT / "tests" / "golden" / "mixed.csv"


@pytest.mark.parametrize(
    ("other", "df", "reason"),
    [
        ("y ~ 0 + I(x^2)", 2, None),
        ("y ~ offset(x)", 2, None),
        ("y ~ a", None, "neither is a special case"),
        ("y ~ x + I(x^2)", None, "the same model"),
        ("log(y) ~ x", None, "left sides differ"),
    ],
)
def test_nesting_is_judged_by_column_space(other, df, reason, tmp_path):
    models = {"curve": "y ~ poly(x, 2)", "other": other}
    (found,) = result_of(tmp_path, MIXED, models=models, nested_tests=[[*models]]).nested_tests
    assert (found.test and found.test.df) == df
    assert reason is None or reason in found.reason


def test_a_ladder_is_tested_step_by_step(tmp_path):
    tests = result_of(tmp_path, MIXED, models={"all": {"ladder": "y ~ x * a"}}).nested_tests
    expected = ["null vs x", "null vs a", "null vs additive", "additive vs maximal"]
    assert [test.name for test in tests] == expected


def test_each_new_row_gets_a_prediction_or_its_reason(tmp_path):
    usual = {"x": 5, "f": "p", "h": "u"}
    changes = [{"x": 50}, {"x": -1}, {"x": "NA"}, {"f": "new"}, {"f": "r", "h": "w"}]
    rows = [usual | change for change in changes]
    result = result_of(tmp_path, MIXED, models={"m": "y ~ log(x) + f * h"}, predict=rows)
    far, *empty = models_of(result)["m"]["predictions"]
    assert far["fit"] > 0
    assert "x = 50 is outside" in far["extrapolation"]
    reasons = ["undefined at x = -1", "x is missing", "not seen the level", "no such combination"]
    for row, reason in zip(empty, reasons, strict=True):
        assert row["fit"] is None
        assert reason in row["reason"]
