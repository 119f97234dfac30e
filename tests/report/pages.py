"""A report as a reader meets it."""

import re
from html import unescape

from regpipe.report.content import Column, Report, Table
from regpipe.report.outline import report
from regpipe.report.render.pages import to_draft, to_html


def words(html):
    """Give the text of a page's body, or of a part of it."""
    body = re.sub(r"<(style|script)>.*?</\1>", "", html, flags=re.DOTALL)
    return " ".join(unescape(re.sub(r"<[^>]*>", "", body)).split())


def sections(result):
    """Give each section's text by its key, in order."""
    found = re.findall(r'<section id="(\w+)"[^>]*>(.*?)</section>', to_html(report(result)), re.S)
    return {key: words(body) for key, body in found}


def table(result, key):
    """Give a table's raw values by heading."""
    return {column.heading: list(column.values) for column in report(result).tables[key].columns}


def passages(built):
    """Give the text of each paragraph, item, caption and footnote of a `Report`, undrawn."""
    body = to_draft(built).partition("<main>")[2].partition("</main>")[0]
    body = re.sub(r"<pre>.*?</pre>", "", body, flags=re.DOTALL)
    parts = re.split(r"</?(?:p|li|h\d|rp-(?:table|figure|footnote|alt))\b[^>]*>", body)
    return [*filter(None, map(words, parts))]


def holding(text=None, table=None, figure=None):
    """Give a page with this running text, table or figure, and little else."""
    sections = {"warnings": {"texts": [text]}} if text is not None else {}
    if table or figure:
        table = table or Table("empty", [Column("", [])])
        sections["files"] = {"total": 1, "table": table}
    if figure:
        sections["across"] = {"formula": "", "votes": 1, "table": None, "figure": figure}
    layout = "regpipe/index/files.html.j2" if table else "regpipe/report.html.j2"
    return Report("Title", sections, layout=layout)


def text_of(result):
    return " ".join(passages(report(result))).replace("\N{NO-BREAK SPACE}", " ")
