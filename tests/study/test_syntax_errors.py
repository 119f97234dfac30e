"""Lines that YAML refuses or silently changes."""

import random

import pytest

from regpipe.errors import InputError
from regpipe.study.study import load_study
from tests.helpers import STUDIES

START = "data: d.csv\nmodels:\n  a: y ~ x\n"


@pytest.fixture
def load(tmp_path):
    def loaded(text, encoding="utf-8"):
        (tmp_path / "s.yaml").write_bytes(text.encode(encoding))
        return load_study(tmp_path / "s.yaml").spec

    return loaded


@pytest.mark.parametrize(
    ("line", "corrected"),
    [
        ("  b: y ~ a: b", '  b: "y ~ a: b"'),
        ("  b: {formula: y ~ a: b}", '  b: {formula: "y ~ a: b"}'),
        ("  b: `a b` ~ x  # why", '  b: "`a b` ~ x"  # why'),
        ("  b: y ~ x + `Item #` + z  # why", '  b: "y ~ x + `Item #` + z"  # why'),
        ("  b: y ~ x + Item #2 + z", '  b: "y ~ x + Item #2 + z"'),
        ("  b: {formula: y ~ `n #`, family: gamma}", '  b: {formula: "y ~ `n #`", family: gamma}'),
        ("columns: {x: {unit: %}, z: {unit: %}}", 'columns: {x: {unit: "%"}, z: {unit: "%"}}'),
        ("columns: {`a b`: {unit: g}}", 'columns: {"a b": {unit: g}}'),
        ("title: Homework #3", 'title: "Homework #3"'),
        ("title: Ozone: a study", 'title: "Ozone: a study"'),
        ("title: [Draft] Ozone", 'title: "[Draft] Ozone"'),
        ('title: "Ozone', 'title: "Ozone"'),
        ("filter: !is.na(x)", 'filter: "!is.na(x)"'),
        ("filter: ! hot", 'filter: "! hot"'),
        ("filter: !hot & x > 2", 'filter: "!hot & x > 2"'),
        ('filter: room == "No #a"', """filter: 'room == "No #a"'"""),
        ('filter: "a" == g', """filter: '"a" == g'"""),
        (r'predict: "C:\new\rows.csv"', r"predict: 'C:\new\rows.csv'"),
        (r'predict: "C:\Users\me.csv"', r"predict: 'C:\Users\me.csv'"),
        (r'title: "On $\beta$"', r"title: 'On $\beta$'"),
        ("nested_tests: [[a [log], b [log]]]", 'nested_tests: [["a [log]", "b [log]"]]'),
        ("columns: {x: {unit: %}}", 'columns: {x: {unit: "%"}}'),
        ("columns: {x: {label: Mass, dry}}", 'columns: {x: {label: "Mass, dry"}}'),
        ("columns: {x: {label: Mass , dry}}", 'columns: {x: {label: "Mass , dry"}}'),
        ("predict: [{x: 1,200}]", 'predict: [{x: "1,200"}]'),
        ("predict: [{x:1}]", "predict: [{x: 1}]"),
        ("seed:2", "seed: 2"),
        ("seed = 2", "seed: 2"),
    ],
)
def test_a_fault_shows_a_corrected_line_that_works(load, line, corrected):
    with pytest.raises(InputError) as caught:
        load(f"{START}{line}\n")
    (fault,) = caught.value.faults
    assert "s.yaml:4: " in fault
    assert fault.endswith(f":\n{corrected}")
    assert load(f"{START}{corrected}\n") != load(START)


def test_a_tab_among_indents_of_spaces_is_refused_on_its_line(load):
    with pytest.raises(InputError, match=r"s\.yaml:5: .* a tab in an indent\. Use spaces"):
        load(f"{START}  b:\n\tladder: y ~ z")


def test_a_colon_in_a_listed_formula_does_not_make_it_a_name(load):
    with pytest.raises(InputError, match=r'models: \["y ~ a: b", y ~ c\]'):
        load("data: d.csv\nmodels: [y ~ a: b, y ~ c]")


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (
            "models: [y ~ poly(x, 2), y ~ 1]",
            "models: {'y ~ poly(x, 2)': 'y ~ poly(x, 2)', y ~ 1: y ~ 1}",
        ),
        ("models: [a: y ~ x, y ~ z, y ~ 1]", "models: {a: y ~ x, y ~ z: y ~ z, y ~ 1: y ~ 1}"),
        ("models:\n- a: y ~ x\n- {name: b, formula: y ~ 1}", "models: {a: y ~ x, b: y ~ 1}"),
        (
            "models: {a: {formula: y ~ ns(log(x , 2), 3), link: log}}",
            "models: {a: {formula: 'y ~ ns(log(x , 2), 3)', link: log}}",
        ),
        ("models:\n\ta:\n\t\tladder:\ty ~ x\t# why", "models: {a: {ladder: y ~ x}}"),
        ("models:\n\xa0\xa0a:\xa0y\xa0~ x", "models: {a: y ~ x}"),
        ("models:\n  a: “y ~ x”", "models: {a: y ~ x}"),
        ("models:\n  a: y ~ x # + z\n  b: y ~ z #the best\n```", "models: {a: y ~ x, b: y ~ z}"),
        ("models: {a: y ~ x}\nweights: null\nfilter: ~\ntitle:", "models: {a: y ~ x}"),
        (
            "models:\n  a: &a {formula: y ~ x}\n  b: {<<: *a, link: log}",
            "models: {a: y ~ x, b: {formula: y ~ x, link: log}}",
        ),
    ],
)
def test_what_can_mean_only_one_thing_works(load, written, meant):
    assert load(f"data: d.csv\n{written}\n") == load(f"data: d.csv\n{meant}\n")


def test_words_that_yaml_would_convert_stay_words(load):
    spec = load(f"{START}  null: y ~ 1\nchoose: null\ncolumns: {{x: {{levels: [no, on, 010]}}}}\n")
    assert spec.choose in spec.models
    assert spec.columns["x"].levels == ("no", "on", "010")


def test_prose_and_escapes_that_are_meant_are_left_alone(load):
    text = 'Item #3: `a` !b, "C:\\new"'
    spec = load(
        f'data: {{path: "a\\\\b.csv", separator: "\\t"}}\nmodels: [y ~ x]\nquestion: |\n  {text}\n'
        "title: Mother's weight  # it's in pounds\n"
    )
    assert (spec.data.path, spec.data.separator) == ("a\\b.csv", "\t")
    assert (spec.question, spec.title) == (text, "Mother's weight")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows_reads_the_same(load, encoding):
    text = (STUDIES / "ozone.yaml").read_text("utf-8")
    assert load(text.replace("\n", "\r\n"), encoding) == load(text)


def test_aliases_cannot_explode(load):
    lines = [f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 9)}]" for n in range(1, 12)]
    with pytest.raises(InputError, match="expands to more than"):
        load("\n".join(["k0: &k0 [a]", *lines]))


def test_a_damaged_study_is_read_or_refused_with_a_place(load):
    rng = random.Random(1)
    texts = [path.read_text("utf-8") for path in sorted(STUDIES.glob("*.yaml"))]
    pieces = [*"\t\n:,[]{}#`'\"!&*-|>%\\?\x00", ": ", " #1", "\n- ", "<<: ", "\n---\n", '"\\U9', ""]
    faults = []
    for _ in range(250):
        text = rng.choice(texts)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice(pieces) + text[at + rng.choice([0, 0, 1, 9]) :]
        try:
            load(text)
        except InputError as error:
            faults += error.faults
    assert len(faults) > 100
    assert all("s.yaml:" in fault for fault in faults)
