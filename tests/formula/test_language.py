import re

import pytest

from regpipe.errors import InputError
from regpipe.formula.compiler import FUNCTIONS
from regpipe.formula.parser import parse
from regpipe.formula.syntax import Name, deparse
from regpipe.formula.terms import expand, sides
from tests.helpers import ROOT

MANY = [f"x{i}" for i in range(200)]


def expanded(text, dot=()):
    return expand(*sides(text), dot)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("~ x", "Write the response"),
        ("y = x", "~ between the response"),
        ("y ~ x ~ z", "one ~"),
        ("y ~ x +", "lacks a term"),
        ("y ~ log(x", "closing )"),
        ("y ~ a, b", "Join terms with +"),
        ("y ~ body mass", "backticks"),
        ("y ~ d$x", "name alone"),
        ("y ~ 2 * x", "inside I()"),
        ("y ~ x^0.5", "I(x^0.5)"),
        ("y ~ 'x'", "write the column"),
        ("y ~ x * (1 | g)", "can only be added"),
        ("y ~ I(1 < x < 5)", "1 < x & x < 5"),
        ("y ~ x − z", "minus sign"),
        ("y ~ " + "(" * 101 + "x" + ")" * 101, "nested more than 100"),
        ("y ~ I(x" + " + x" * 300 + ")", "more than 200 operations"),
        ("y ~ " + "x" * 100_001, "limit is 100,000"),
        ("y ~ .^2", "more than 5,000 terms"),
        (f"y ~ ({' * '.join(MANY[:12])})^4000", "pairs of terms"),
    ],
    ids=lambda text: text[:24],
)
def test_a_wrong_formula_gets_its_fix(text, advice):
    with pytest.raises(InputError, match=re.escape(advice)):
        expanded(text, MANY)


def test_a_sum_of_thousands_of_terms_is_not_too_deep():
    assert len(expanded("y ~ " + " + ".join(f"x{i}" for i in range(4000))).terms) == 4000


def test_a_bare_power_is_the_variable_and_gets_a_warning():
    formula = expanded("y ~ x^2")
    assert formula.labels == ["x"]
    assert "I(x^2)" in formula.warnings[0]


@pytest.mark.parametrize("name", ["größe", "体重", "किताब", "a b", "a`b", "a\\b", "2nd"])
def test_any_name_survives_being_written_and_read(name):
    assert parse(deparse(Name(name))).name == name


def test_a_name_with_vowel_signs_needs_no_backticks():
    assert expanded("y ~ किताब").labels == ["किताब"]


def test_the_manual_lists_every_function():
    listed = re.findall(r"`([\w.]+)[`(]", (ROOT / "docs" / "formulas.md").read_text("utf-8"))
    assert FUNCTIONS.keys() - {":", *listed} == set()
