import sys

import pytest

from regpipe.errors import InputError
from regpipe.report.content import Report
from regpipe.report.render import sandbox
from regpipe.report.render.pages import to_html
from tests.helpers import template_in

FOOTER = '{%% extends "regpipe/report.html.j2" %%}{%% block footer %%}%s{%% endblock %%}'
LOOP = "{% for i in range(99999) %}"
END = "{% endfor %}"


def page(folder, source):
    (folder / "report.html.j2").write_text(source)
    return to_html(Report("Title", {}), template_in(folder))


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux limits memory.")
@pytest.mark.parametrize(
    "body",
    [
        LOOP * 3 + END * 3,
        '{{ "a" * 1500000000 }}',
        '{{ "a" | center(1500000000) }}',
        "{{ 9 ** (9 ** 12) }}",
        '{% set n = namespace(s="a") %}' + LOOP + "{% set n.s = n.s ~ n.s %}" + END,
        '{{ "a" * 20000 }}',
        LOOP + "<p>many</p>" + END,
    ],
)
def test_a_template_that_costs_too_much_is_refused(tmp_path, monkeypatch, body):
    monkeypatch.setattr(sandbox, "SECONDS", 2)
    with pytest.raises(InputError, match="limit"):
        page(tmp_path, FOOTER % body)


@pytest.mark.parametrize(
    "tag",
    [
        '<meta http-equiv="refresh" content="0; url=elsewhere.html">',
        "<META/content='0;url=elsewhere.html' HTTP-EQUIV=&#82;efresh>",
        '<meta name=">" http-equiv=refresh content="0;url=elsewhere.html">',
        '{{ ("<me" ~ "ta http-equiv=refresh content=0>") | safe }}',
        '<me{{ see("absent") }}ta http-equiv=refresh content=0>',
        '<link rel="dns-prefetch" href="elsewhere.html">',
        '<iframe srcdoc="&lt;meta http-equiv=refresh&gt;">',
    ],
)
def test_a_template_cannot_send_the_reader_elsewhere(tmp_path, tag):
    with pytest.raises(InputError, match="no outside requests"):
        page(tmp_path, FOOTER % tag)


def test_a_page_written_from_scratch_gets_the_policy_before_its_own_script(tmp_path):
    html = page(tmp_path, '<!-- {{ policy }} --><meta name="a" content="b"><script>go()</script>')
    assert html.splitlines()[2].startswith('<meta http-equiv="Content-Security-Policy"')
    assert "default-src 'none'" in html.splitlines()[2]


def test_a_logo_does_not_count_as_text(tmp_path):
    logo = f'<img src="data:image/png;base64,{"A" * 1_000_000}">'
    html = page(tmp_path, FOOTER % logo)
    assert logo in html
    assert html.count("Content-Security-Policy") == 1
