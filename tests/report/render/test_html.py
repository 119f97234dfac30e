import re
from dataclasses import replace

import pytest

from regpipe.errors import InputError
from regpipe.report.content import (
    Bullets,
    Callout,
    Column,
    Equation,
    Facts,
    Figure,
    Markdown,
    Paragraph,
    Preformatted,
    Report,
    Section,
    Subsection,
    Table,
    Verdict,
)
from regpipe.report.render.pages import to_html
from regpipe.text import Link, code, see
from tests.helpers import template_in

EXTENDS = '{% extends "regpipe/report.html.j2" %}\n'
KEYS = (
    "answer changes introduction data ranking search model meaning checks predictions discussion "
    "candidates methods provenance"
)


def page(*blocks):
    return to_html(Report("Title", [Section("index", "Heading", blocks)]))


def words(html):
    return " ".join(re.sub("<[^>]*>", "", html.partition("</head>")[2]).split())


def test_sections_tables_and_figures_are_numbered_in_order(report):
    text = words(to_html(report))
    expected = "Model b wins (Table 1). 1 Comparison Table 1. The candidates."
    assert expected in text
    assert re.search(r"Figure 1\. .* More \(Table 2\) 2 Checks .* A Others.* Table 2\.", text)


def test_a_pointer_to_a_part_that_was_left_out_vanishes():
    assert "It fits well." in page(Paragraph(("It fits well", see("absent"), ".")))


def test_users_text_stays_text_in_every_place(chart):
    bad = '"><i>{{7*7}}'
    blocks = [
        Paragraph((bad, code(bad), Link(bad, bad), see(bad))),
        Markdown(bad),
        Bullets([bad]),
        Callout("note", [bad], bad),
        Verdict("fine", bad, bad, bad),
        Facts([(bad, bad)]),
        Equation(bad, [bad]),
        Preformatted(bad),
        Table(bad, bad, [Column(bad, [bad], group=bad)], footnote=bad, sortable=True),
        Subsection(bad, [Figure(bad, bad, bad, chart)], folded=True),
    ]
    html = to_html(Report(bad, [Section(bad, bad, blocks)] * 3, bad, bad, bad, bad))
    assert "<i>" not in html
    assert html.count("&lt;i&gt;{{7*7}}") > 70


def test_the_page_refers_to_nothing_outside_itself(report):
    html = to_html(report)
    assert {target[:1] for target in re.findall(r'(?:src|href)="(?:data)?([^"]*)', html)} == set(
        "#:"
    )
    assert "url(" not in html
    assert "default-src 'none'" in html


def test_markdown_has_no_images_scripts_or_headings_above_ours():
    html = page(Markdown("# Top\n![a cat](cat.png) [x](javascript:alert(1)) *fine*"))
    assert "<h3>Top</h3>\n<p>a cat [x](javascript:alert(1)) <em>fine</em></p>" in html


def test_a_link_is_always_to_a_file_beside_the_page():
    paths = ["my study/report.html", "javascript:alert", "//host/x"]
    html = page(Bullets([Link("a", path) for path in paths]))
    assert re.findall('<a href="(.*?)"', html) == [
        "my%20study/report.html",
        "javascript%3Aalert",
        "host/x",
    ]


def test_every_section_is_a_block_and_the_report_sets_their_order(tmp_path):
    keys = KEYS.split()
    blocks = (f"{{% block {key} %}}[{key}:{{{{ super() }}}}]{{% endblock %}}" for key in keys)
    (tmp_path / "report.html.j2").write_text(EXTENDS + "".join(blocks))
    sections = [Section(key, "", [Paragraph(key.upper())]) for key in reversed(keys)]
    found = re.findall(
        r"\[(\w+):\s*(\w+)\s*\]", words(to_html(Report("", sections), template_in(tmp_path)))
    )
    assert found == [(key, key.upper()) for key in reversed(keys)]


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
        to_html(replace(report, sections=report.sections[1:2]), template_in(folder))


def test_a_folder_without_a_template_is_an_error(report, tmp_path):
    with pytest.raises(InputError, match="no such template"):
        to_html(report, template_in(tmp_path))
