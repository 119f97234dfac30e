"""Small study files that would take minutes or gigabytes."""

import numpy as np
import pandas as pd
import pytest
import yaml

import regpipe
from regpipe.errors import InputError
from regpipe.formula import expression
from regpipe.formula.design import Pick
from regpipe.formula.expression import Expression, Scope, read
from regpipe.formula.operations import apply
from regpipe.table import Column


@pytest.fixture
def study(tmp_path):
    rows = "".join(f"{i * i % 7},{i},{'ab'[i % 2]}\n" for i in range(20))
    (tmp_path / "data.csv").write_text("y,x,g\n" + rows)

    def write(text):
        (tmp_path / "study.yaml").write_text("data: data.csv\nmodels: {a: y ~ x}\n" + text)
        return tmp_path / "study.yaml"

    return write


@pytest.mark.parametrize("opener", ["[", "{", "{a: ", "[{"])
def test_brackets_are_refused_before_they_are_all_scanned(study, monkeypatch, opener):
    opened, fetch = [], yaml.BaseLoader.fetch_flow_collection_start
    monkeypatch.setattr(
        yaml.BaseLoader, "fetch_flow_collection_start", lambda *a: opened.append(fetch(*a))
    )
    with pytest.raises(InputError, match=r"study\.yaml:3: .*nested more than 20 deep"):
        regpipe.run(study("title: " + opener * 100_000))
    assert len(opened) < 2_500  # PyYAML looks 1,024 characters ahead, and may read twice.


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title: [" + "a," * 50_000 + "]", "30,000 entries"),
        ("a: &a {" + "k: 1," * 1000 + "}\nb: [" + "*a," * 1000 + "]", "30,000 entries"),
        ("a: &a " + "x" * 50_000 + "\nb: [" + "*a," * 1000 + "]", "1,000,000 characters"),
        (
            "? [&a0 [x]" + "".join(f",&a{i + 1} [*a{i},*a{i}]" for i in range(60)) + "]\n: 1",
            "a key must be a plain name",
        ),
        ("title" + " " * 100_000 + "b\nc: d", "expected `key: value`"),
        ("".join(f"k{i}: 1\n" for i in range(500)), "400 more faults"),
    ],
    ids=["long list", "repeated keys", "repeated text", "doubling key", "spaces", "unknown keys"],
)
def test_costly_yaml_is_refused(study, text, message):
    with pytest.raises(InputError, match=message):
        regpipe.run(study(text))


@pytest.mark.parametrize(
    ("first", "each", "message"),
    [
        (f"paste(g, '{'a' * 300}')", "paste(p{0}, p{0})", "the limit is 1,000"),
        (f"paste(g, '{'a' * 300}')", "paste(g, g, g, g, sep = 'SEP')", "the limit is 1,000"),
        (f"cut(x, 10000, labels = '{'a' * 2000}')", "x", "the limit is 1,000"),
        ("x", "cut(x + {0}, 10000)", "over 3,000,000"),
        ("x", "x + sum(seq(10000) + seq(10000) + {0})", "over 3,000,000"),
    ],
    ids=["doubling paste", "separator", "prefix", "many levels", "many vectors"],
)
def test_derived_columns_cannot_grow_without_bound(study, first, each, message):
    lines = [first, *(each.format(i).replace("SEP", "-" * 400) for i in range(200))]
    text = "derive:\n" + "".join(f"  p{i}: {line}\n" for i, line in enumerate(lines))
    with pytest.raises(InputError, match=message):
        regpipe.run(study(text))


def test_a_scope_forgets_old_results_but_not_what_it_was_given(monkeypatch):
    monkeypatch.setattr(expression, "MOST_CACHED", 30)
    calls = []
    counted = Expression(lambda column: calls.append(1) or column, read("x"))
    scope = Scope({"x": Column(np.zeros(10))}, 10).assume(read("x"), np.ones(10))
    total = apply("+", counted, counted)
    for _ in range(50):
        total = apply("+", total, 1)
    assert (scope.values(total).tolist(), len(calls)) == ([52] * 10, 1)
    assert (scope.values(counted).tolist(), len(calls)) == ([1] * 10, 2)


def test_a_large_basis_is_computed_once_for_all_its_columns(monkeypatch):
    monkeypatch.setattr(expression, "MOST_CACHED", 30)
    calls = []
    basis = Expression(lambda: calls.append(1) or Column(np.eye(50)))
    matrix = Scope({}, 50).matrix([Expression(Pick(j), basis) for j in range(50)])
    assert (matrix.tolist(), len(calls)) == (np.eye(50).tolist(), 1)


def test_a_factor_of_too_many_levels_is_refused():
    data = pd.DataFrame({"y": np.arange(9980) % 7, "g": [f"g{i // 2}" for i in range(9980)]})
    with pytest.raises(InputError, match="4,990 columns; the limit is 2,000"):
        regpipe.compare(data, {"a": "y ~ g"})


def test_a_report_abridges_what_would_take_minutes_to_typeset(study):
    models = "".join(f"  m{i}: y ~ I(x^{1 + i / 100})\n" for i in range(310))
    path = study("")
    path.write_text(f"data: data.csv\nmodels:\n  long: y ~ g{' + x' * 6000}\n{models}")
    regpipe.run(path).write(path.parent / "out", formats=["html"])
    page = next(path.parent.rglob("report.html")).read_text("utf-8")
    assert "The first 300 of 311 candidates" in page
    assert "more characters" in page
    assert " + x" * 5500 not in page


def test_formulas_share_the_limit_on_their_expansion(study, monkeypatch):
    monkeypatch.setattr("regpipe.formula.terms.MAX_PRODUCTS", 100)
    path = study("")
    models = "".join(f"  m{i}: y ~ (x + g)^2\n" for i in range(50))  # Six each.
    path.write_text(f"data: data.csv\nmodels:\n{models}")
    with pytest.raises(InputError, match=r"study\.yaml:19: .*more than 100 terms") as caught:
        regpipe.run(path)
    assert len(caught.value.faults) == 1
