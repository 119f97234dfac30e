"""Characters that stand in for a document's values while its Markdown is read.

A value is put in only afterwards, so nothing in it can be taken for Markdown or mathematics.
"""

import re

FIRST, LAST = 0xF0000, 0xFFFFD  # A plane that Unicode leaves for private use.
MARKERS = f"{chr(FIRST)}-{chr(LAST)}"
MARKER = re.compile(f"[{MARKERS}]")


def unmarked(text: str) -> str:
    """Replace each character that would be taken for a marker."""
    return MARKER.sub("\N{REPLACEMENT CHARACTER}", text)
