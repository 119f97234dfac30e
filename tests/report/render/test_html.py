import re

import numpy as np
import pytest

from regpipe.errors import InputError
from regpipe.report import outline
from regpipe.report.content import Report
from regpipe.report.render.pages import to_html
from regpipe.text import Link, see
from tests.helpers import result_of, template_in
from tests.report.pages import holding, words

EXTENDS = '{% extends "regpipe/report.html.j2" %}\n'


def test_sections_tables_and_figures_are_numbered_in_order(report):
    text = words(to_html(report))
    assert re.search(r"\(Table 1\)\. The runner-up", text)
    order = (
        r"1 The comparison .* \(Figure 2\)\. .*Table 1\. .* Figure 2\. .* Table 2\. .* A The other"
    )
    assert re.search(order, text)


def test_a_pointer_to_a_part_that_was_left_out_vanishes():
    assert "It fits well." in to_html(holding(("It fits well", see("absent"), ".")))


def test_users_text_stays_text_in_every_place(tmp_path):
    bad = '"><i>{{7*7}}<rp-see key="data">'
    rng = np.random.default_rng(1)
    x, g = rng.normal(size=40), rng.choice([bad, f"{bad}2"], 40)
    data = {"y": 9 + x + x * (g == bad) + rng.normal(size=40) / 9, bad: x, "g": g}
    result = result_of(
        tmp_path,
        data,
        models={bad: {"stepwise": f"y ~ `{bad}` * g", "note": bad}, f"{bad}2": f"y ~ `{bad}`"},
        columns={"y": {"label": bad, "unit": bad}, "g": {"label": bad}},
        predict=[{bad: 9, "g": bad}],
        report={"text": {"introduction": bad}},
        stability="off",
        **dict.fromkeys(["title", "author", "question"], bad),
    )
    html = to_html(outline.report(result))
    assert not re.search("<i>|<rp-", html)
    assert html.count("&lt;i&gt;{{7*7}}&lt;rp-see") > 70


def test_the_page_refers_to_nothing_outside_itself(report):
    html = to_html(report)
    assert {target[:1] for target in re.findall(r'(?:src|href)="(?:data)?([^"]*)', html)} == set(
        "#:"
    )
    assert "url(" not in html
    assert "default-src 'none'" in html


def test_markdown_has_no_images_scripts_or_headings_above_ours():
    text = "# Top\n![a cat](cat.png) [x](javascript:alert(1)) *fine*"
    html = to_html(Report("Title", {"introduction": {"text": text}}))
    assert "<h3>Top</h3>\n<p>a cat [x](javascript:alert(1)) <em>fine</em></p>" in html


def test_a_link_is_always_to_a_file_beside_the_page():
    paths = ["my study/report.html", "javascript:alert", "//host/x"]
    html = to_html(holding(tuple(Link("a", path) for path in paths)))
    assert re.findall('<a href="(.*?)"', html) == [
        "my%20study/report.html",
        "javascript%3Aalert",
        "host/x",
    ]


def test_a_template_can_use_the_results_and_our_number_formats(report, tmp_path):
    file = tmp_path / "mine.j2"
    body = "{% block footer %}AIC {{ results.aic | number }}{% endblock %}"
    file.write_text(EXTENDS + body, encoding="utf-8-sig")
    html = to_html(report, template_in(tmp_path, file.name), {"results": {"aic": -12.345}})
    assert "AIC −12.3" in html
    assert html.startswith("<!DOCTYPE html>")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ('\n{% extends "report.html.j2" %}', "extends itself"),
        (EXTENDS + "{% block rankng %}{% endblock %}", "Did you mean 'ranking'"),
        (EXTENDS + "{% block ranking %}{{ 1 + }}{% endblock %}", "unexpected"),
        (EXTENDS + "{% block ranking %}{{ reslts }}{% endblock %}", "'reslts' is undefined"),
        (EXTENDS + "{% block ranking %}{{ 1 | nice }}{% endblock %}", "No filter named 'nice'"),
        (EXTENDS + "{% block ranking %}{{ report.__class__.x }}{% endblock %}", "unsafe"),
        ('\n{% include "../outside.txt" %}', "there is no template"),
        ('\n{% include "report.html.j2" %}', "without end"),
    ],
)
def test_a_fault_in_a_template_is_given_with_its_line(report, tmp_path, source, message):
    (tmp_path / "outside.txt").write_text("private")
    folder = tmp_path / "templates"
    folder.mkdir()
    (folder / "report.html.j2").write_text(source)
    with pytest.raises(InputError, match=rf"report\.html\.j2:2: .*{message}"):
        to_html(report, template_in(folder))


def test_a_folder_without_a_template_is_an_error(report, tmp_path):
    with pytest.raises(InputError, match="no such template"):
        to_html(report, template_in(tmp_path))
