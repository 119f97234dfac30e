"""Keep advice about the study file off paper, where the reader has no study file to edit.

A key or a line of a study file is set as <kbd>, and paper leaves out each sentence that holds one.
"""

import re

_INLINE = "a|b|code|em|i|kbd|span|strong|sub|sup"
# Running text ends at any other tag.
_BREAK = re.compile(rf"(</?(?!(?:{_INLINE}|wbr|rp-see)\b)\w[^<>]*>)")
# A full stop inside a style or a quoted name ends no sentence.
_SENTENCE = re.compile(
    rf"(?:<({_INLINE})\b[^<>]*>.*?</\1>|“[^“”]*”|[^.?!]|[.?!](?!\s))++[.?!]?", re.DOTALL
)


def without_advice(html: str) -> str:
    """Return the HTML without the sentences that show a key of the study file."""
    if "<kbd>" not in html:
        return html
    return "".join(
        _SENTENCE.sub(lambda found: "" if "<kbd>" in found[0] else found[0], part)
        if "<kbd>" in part
        else part
        for part in _BREAK.split(html)
    )
