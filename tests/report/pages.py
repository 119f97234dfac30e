"""A report as a reader meets it."""

import re
from html import unescape

from regpipe.report.outline import report
from regpipe.report.render.pages import to_html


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
    return {column.heading: list(column.values) for column in report(result).tables()[key].columns}
