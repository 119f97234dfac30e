import re

import pytest

from regpipe.errors import InputError
from regpipe.planning.faults import checked
from regpipe.study.pipeline import Job
from tests.helpers import STUDIES

START = f"data: {STUDIES / 'data' / 'iris.csv'}\nmodels:\n  a: Sepal.Width ~ Species\n"


def faults_of(folder, text):
    (folder / "s.yaml").write_text(text + "\n", "utf-8")
    with pytest.raises(InputError) as caught:
        checked(Job(folder / "s.yaml"))
    return [re.sub(r"^.*s\.yaml:", "", fault) for fault in caught.value.faults]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("critera: [aic]", "Did you mean 'criteria'?"),
        ("criteria: [aik]", "Did you mean 'aic'?"),
        ("criteria: aic, bic", "`criteria: [aic, bic]`"),
        ("criteria: []", "is empty"),
        ("  criteria: [aic]", "Remove its indent"),
        ("b: Sepal.Width ~ 1", "indent it under `models`"),
        ("   b: Sepal.Width ~ 1", "indent does not fit"),
        ("  a: Sepal.Width ~ 1", "already given on line 3"),
        ("  b: {formula: Sepal.Width ~ 1, top: 2}", "It goes with subsets"),
        ("  b: {family: gamma}", "needs one of the keys formula, ladder"),
        ("sheet: 2", "It belongs under `data`"),
        ("family: logistic", "Did you mean 'binomial'?"),
        ("seed: -1", "must be at least 0; found '-1'"),
        ("cv: 10", "`cv: {folds: 10}`"),
        ("nested_tests: [[a]]", "a pair of names"),
        ("predict: {Species: setosa}", "`predict: [{Species: setosa}]`"),
        ("predict: {x: [1, 2], f: a}", "`predict: [{x: 1, f: a}, {x: 2, f: a}]`"),
        ('family: Gamma(link="log")', "`family: gamma` and `link: log`"),
        ("  b: {formula: Sepal.Width ~ 1, offset: x}", "Put it in the formula"),
        ("report: {detail: lots}", "a whole number or `all`; found 'lots'"),
        ("center: [a, b\nseed: 1", "is not closed"),
    ],
)
def test_a_fault_has_its_line_and_its_fix(tmp_path, line, words):
    (fault,) = faults_of(tmp_path, START + line)
    assert fault.startswith("4: ")
    assert words in fault


def test_faults_of_yaml_keys_and_formulas_come_together(tmp_path):
    lines = ["  b: Sepal.Width ~ Speces", "title: a: b", "seed: x", "report: {paper: a5}"]
    faults = faults_of(tmp_path, START + "\n".join(lines))
    assert sorted(fault[0] for fault in faults) == [*"4567"]


@pytest.mark.parametrize(
    "lines",
    [
        "  b: Sepal.Width ~ area\nderve: {area: Petal.Width * Petal.Length}",
        "  b: Sepal.Width ~ area\nnew_columns: {area: Petal.Width * Petal.Length}",
        "  b: {formul: Sepal.Width ~ 1}\nchoose: b\nnested_tests: [[b, a]]",
        "link: logit\nfamly: binomial",
    ],
)
def test_one_slip_is_one_fault(tmp_path, lines):
    assert len(faults_of(tmp_path, START + lines)) == 1
