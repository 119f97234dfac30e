import re

import numpy as np
import pytest

from regpipe.report.outline import report
from regpipe.report.render.pages import to_draft, to_html
from tests.helpers import example, result_of, template_in
from tests.report.pages import words

NAME = "<img src=x>"


@pytest.fixture
def curved(tmp_path):
    rng = np.random.default_rng(7)
    x = rng.uniform(0, 3, 150)
    data = {"y": x * x + rng.normal(0, 0.5, 150), NAME: x}
    return result_of(tmp_path, data, models={"m": f"y ~ `{NAME}`"})


def page(result, folder, blocks):
    (folder / "report.html.j2").write_text('{% extends "regpipe/report.html.j2" %}' + blocks)
    return to_html(report(result), template_in(folder))


@pytest.mark.parametrize("name", ["ozone", "absences", "birth_weight", "house_values"])
def test_the_page_and_the_json_have_the_same_sentences(name):
    result = example(name)
    text = words(to_draft(report(result)))
    for check in result.assumptions:
        for sentence in (check.reason, check.remedy):
            assert words(sentence.replace("`", "").replace("<", "&lt;")) in text


def test_a_column_is_escaped_and_set_as_code(curved):
    html = to_draft(report(curved))
    assert NAME not in html
    assert re.search(r"follow a curve in\s+<code>&lt;img src=x&gt;</code>", html)


def test_an_overridden_block_is_used_wherever_the_check_is_quoted(curved, tmp_path):
    html = page(
        curved,
        tmp_path,
        "{% block linearity_title %}Shape{% endblock %}"
        "{% block linearity_reason %}It bends in {{ patterns[0].column }}.{% endblock %}"
        "{% block linearity_remedy %}{{ super() }} Then ask us.{% endblock %}",
    )
    text = words(html)
    assert NAME not in html
    assert f"Main caveat. Shape: It bends in {NAME}. Try this model with" in text
    assert "There is a problem with shape" in text
    assert text.count("Then ask us.") == 2
    assert "follow a curve" not in text


def test_a_template_gets_no_numpy_values(curved):
    def types(value):
        if isinstance(value, dict | list):
            parts = value.values() if isinstance(value, dict) else value
            return set().union(*map(types, parts))
        return {type(value)}

    checks = [*curved.assumptions, *example("ozone").assumptions, *example("absences").assumptions]
    assert types([check.variables for check in checks]) <= {str, int, float, bool, type(None)}
