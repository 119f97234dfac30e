"""Text and powers of ten written as TeX, for formulas and for LaTeX's tables."""

import re

from regpipe.formatting import DIGITS, RAISED_DIGITS

TEXT_AS_TEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "{}$&%#_"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
)
_LOWERED = str.maketrans(RAISED_DIGITS, DIGITS)


def with_powers(text: str, form: str) -> str:
    """Write each run of raised digits in a `form` such as "^{%s}"."""
    return re.sub(f"[{RAISED_DIGITS}]+", lambda run: form % run[0].translate(_LOWERED), text)
