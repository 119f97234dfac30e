import math
import random
import subprocess
import sys

import pytest

from regpipe import formatting


def spaced(text):
    return text.replace("\N{NO-BREAK SPACE}", " ")


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (0.047, "0.0470"),
        (-12.345, "−12.3"),
        (9.996, "10.0"),
        (45678.9, "45,679"),
        (-0.0, "0"),
        (0.00012345, "0.000123"),
        (-1.234e-7, "−1.23 × 10⁻⁷"),
        (9.999e14, "1.00 × 10¹⁵"),
        (-math.inf, "−∞"),
    ],
)
def test_a_number_keeps_three_significant_figures(value, expected):
    assert spaced(formatting.number(value)) == expected


@pytest.mark.parametrize("gap", [None, math.nan])
@pytest.mark.parametrize(
    "name", ["number", "fixed", "brief", "signed", "count", "percent", "p_value"]
)
def test_a_gap_is_a_dash(name, gap):
    assert getattr(formatting, name)(gap) == "–"


def test_zero_never_has_a_sign():
    assert formatting.fixed(-0.001) == "0.00"
    assert formatting.percent(-0.0001) == "0%"
    assert formatting.signed(-0.0) == "0"
    assert formatting.count(-0.2) == "0"


@pytest.mark.parametrize(
    ("p", "expected"),
    [
        (0, "p < 0.001"),
        (0.00099, "p < 0.001"),
        (0.0123, "p = 0.012"),
        (0.04999, "p = 0.0499"),
        (0.05, "p = 0.050"),
        (0.432, "p = 0.43"),
        (1, "p > 0.99"),
    ],
)
def test_a_p_value_is_never_rounded_to_zero_to_one_or_up_to_five_percent(p, expected):
    assert spaced(formatting.p_clause(p)) == expected


def test_a_percentage_is_none_or_all_only_when_it_is():
    shares = [0, 0.001, 0.29, 0.999, 1, 1.002]
    expected = ["0%", "< 1%", "29%", "> 99%", "100%", "100%"]
    assert [spaced(formatting.percent(share)) for share in shares] == expected


def test_a_column_shares_its_decimals():
    assert formatting.column([12.345, -0.0471, None, 0]) == ["12.345", "−0.047", "–", "0.000"]
    assert formatting.column([1.0, 1200.0]) == ["1", "1,200"]
    assert formatting.column([]) == []


def test_no_value_in_a_column_loses_its_first_two_figures():
    rng = random.Random(1)
    for _ in range(500):
        values = [rng.uniform(-9, 9) * 10 ** rng.randint(-9, 12) for _ in range(rng.randint(1, 3))]
        for value, text in zip(values, formatting.column(values), strict=True):
            table = str.maketrans("−⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "--0123456789", ",")
            read = float(spaced(text).replace(" × 10", "e").translate(table))
            assert read == pytest.approx(value, rel=0.051)


def test_the_ends_of_a_narrow_interval_stay_apart():
    assert formatting.interval(-0.12, 3.4) == "−0.12 to 3.40"
    assert formatting.interval(1.0001, 1.0004) == "1.0001 to 1.0004"
    assert formatting.interval(None, None) == "–"


def test_brief_drops_only_the_zeros_that_say_nothing():
    texts = [spaced(formatting.brief(value)) for value in (0.5, 80.0, 100, 1e-10)]
    assert texts == ["0.5", "80", "100", "1 × 10⁻¹⁰"]


def test_a_count_agrees_with_its_noun():
    assert formatting.counted(1, "row") == "1 row"
    assert formatting.counted(1200, "study", "studies") == "1,200 studies"


def test_the_terminal_can_format_numbers_without_numpy():
    check = "import sys, regpipe.formatting; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


def test_a_p_value_that_rounds_up_to_a_tenth_has_two_decimals():
    assert [formatting.p_value(p) for p in (0.0994, 0.0996, 0.1)] == ["0.099", "0.10", "0.10"]
