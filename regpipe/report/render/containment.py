"""Keep a page from a user's template as self-contained as the standard one."""

import re
from pathlib import Path

from regpipe.errors import InputError

MOST_EMBEDDED = 20_000_000
# The characters that a template may write beyond twice the standard page's. Printing them takes
# seconds: WeasyPrint's time grows with the square of a word's length.
MOST_ADDED = {
    "text and tags": 50_000,
    "one word": 5_000,
    "style sheets": 500_000,
    "embedded images and fonts": MOST_EMBEDDED,
}

_OPENING = re.compile(
    r'<!DOCTYPE html>\s*<html lang="[\w-]+">\s*<head>\s*<meta charset="utf-8">\s*'
)
_EMBEDDED = re.compile(r"""(?:src="|src='|url\(["']?)data:[\w/+.-]+;base64,[\w+/=\s]+""", re.A)
_STYLE = re.compile(r"<style[^<>]*>[^<]*</style>")
# These act outside a content security policy. Browsers and Python disagree on where a tag starts,
# so every such run of letters counts as one, even in a comment, unless it is plainly harmless.
_TAGS = re.compile(r"<(meta|link|iframe|frame|fencedframe|portal|object|embed)(?![\w-])", re.I)
_HARMLESS = re.compile(
    r"""<meta(?:\s+(?:
            (?:charset|name|property|content)=(?:"[^"<>]*"|'[^'<>]*'|[\w-]+)
            | http-equiv=(["'])(?:content-type|content-security-policy|x-ua-compatible)\1
        ))+\s*/?>
        | <link\ rel="icon"\ href="data:[^"<>]*"\s*/?>""",
    re.I | re.X | re.A,
)


def contained(page: str, standard_size: list[int], policy: str, file: Path) -> str:
    """Return the page under the content security `policy`, or raise an `InputError`.

    `standard_size` is the `size` of the page that the standard template gives.
    """
    check_size(page, standard_size, file)
    for tag in _TAGS.finditer(page):
        if not _HARMLESS.match(page, tag.start()):
            raise InputError(
                f"{file}: the template writes a <{tag[1].lower()}> tag that could load or open "
                "another address, and a report makes no outside requests. Remove it. For a style "
                'sheet, write <style>{% include "mine.css" %}</style>.'
            )
    tag_text = f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
    opening = _OPENING.match(page)
    if opening and page.startswith(tag_text, opening.end()):
        return page
    return f'<!DOCTYPE html>\n<meta charset="utf-8">\n{tag_text}\n{page}'


def check_size(page: str, standard_size: list[int], file: Path) -> None:
    """Raise an `InputError` if the page is too much larger than the standard one."""
    limits = zip(size(page), standard_size, MOST_ADDED.items(), strict=True)
    for found, usual, (what, more) in limits:
        if found > 2 * usual + more:
            raise InputError(
                f"{file}: the template writes {found:,} characters of {what}, and the limit for "
                f"this report is {2 * usual + more:,}. Look for nested loops, or repeated text."
            )


def size(page: str) -> list[int]:
    """Count the characters of each kind in `MOST_ADDED`."""
    written = _EMBEDDED.sub(" ", page)
    text = _STYLE.sub(" ", written)
    longest = max(map(len, re.split(r"[\s<>]+", text)))
    return [len(text), longest, len(written) - len(text), len(page) - len(written)]
