"""Finding $…$ and $$…$$ in Markdown, and putting a document's values into them."""

import re
from collections.abc import Mapping

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

from regpipe.errors import InputError
from regpipe.report.render.markers import MARKER, MARKERS
from regpipe.report.render.mathematics.escapes import TEXT_AS_TEX, with_powers

# Ratings ("$$ or $$$", "$$, $$") stay text.
_DISPLAYED = re.compile(r"(?<!\$)\$\$(?![,;/])((?:\\.|[^\\$])++)\$\$(?!\$)", re.DOTALL)
# Prices ("$5 and $10", "$5-$10", "($) or ($/kg)") and R's Auto$mpg stay text.
_INLINE = re.compile(
    r"(?:(?<![\w$])\$(?![\s)\],;/])|\$(?=[_^\\]))((?:\\.|[^\\$`])++)"
    rf"(?<![\s(\[])\$(?![\d{MARKERS}]|[a-zA-Z]{{3}})",
    re.DOTALL,
)
# So does a number with words after it and no sign of TeX, as in "$5 to 10$".
_PROSE = re.compile(r"\d[\w,.]*\s\(?[a-z]{2}[^\\^_=]*")
_NUMBER = re.compile(r"(?:p\s)?(?:[<>=]\s)?[+−-]?[\d,.]+(?:%|\s×\s10[⁻⁰¹²³⁴-⁹]+)?")
_NUMBER_AS_TEX = str.maketrans(
    {"−": "-", ",": "{,}", "%": r"\%", "×": r"\times", "\N{NO-BREAK SPACE}": " "}
)
_WANTS_ARGUMENT = re.compile(rf"(?:[_^]|\\sqrt|\\[dt]?frac\s*[{MARKERS}]?)\s*$")
_IN_TEXT = re.compile(r"\\(?:text[a-z]*|mbox|tag)\s*\{[^{}]*$")


def dollars(parser: MarkdownIt) -> None:
    """Make the parser give tokens of the type `math`, whose markup is $ or $$."""
    parser.inline.ruler.before("escape", "math", _inline)
    parser.block.ruler.before("table", "math", _block, {"alt": ["paragraph"]})


def with_values(tex: str, values: Mapping[str, str]) -> str:
    """Replace each marker with its value: a number as mathematics, and all else as text."""

    def written(marker: re.Match[str]) -> str:
        if marker[0] not in values:
            raise InputError("only numbers and words can be placed in a formula.")
        value, before = values[marker[0]], tex[max(marker.start() - 200, 0) : marker.start()]
        if _IN_TEXT.search(before):
            return value.translate(TEXT_AS_TEX)
        if not _NUMBER.fullmatch(value):
            return rf"\text{{{value.translate(TEXT_AS_TEX)}}}"
        number = with_powers(value, "^{%s}").translate(_NUMBER_AS_TEX)
        return f"{{{number}}}" if _WANTS_ARGUMENT.search(before) else f" {number}"

    # A bare % means per cent here, but would start a comment for other readers of TeX.
    return re.sub(r"(?<!\\)%", r"\\%", MARKER.sub(written, tex)).strip()


def _inline(state: StateInline, silent: bool) -> bool:
    displayed = _DISPLAYED.match(state.src, state.pos, state.posMax)
    if not (found := displayed or _INLINE.match(state.src, state.pos, state.posMax)):
        return False
    if not displayed and _PROSE.fullmatch(found[1]):
        return False
    if not silent:
        token = state.push("math", "", 0)
        token.content, token.markup = found[1], "$$" if displayed else "$"
    state.pos = found.end()
    return True


def _block(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """Take lines between $$ and $$ as one paragraph, though some start like a list with + or -."""
    if not state.src.startswith("$$", state.bMarks[first] + state.tShift[first]):
        return False
    for last in range(first, min(end, first + 100)):
        text = state.getLines(first, last + 1, state.blkIndent, False).strip()
        if state.isEmpty(last) or "$$" in text[2:]:
            break
    if not _DISPLAYED.fullmatch(text):
        return False
    if not silent:
        state.push("paragraph_open", "p", 1)
        token = state.push("inline", "", 0)
        token.content, token.children = text, []
        state.push("paragraph_close", "p", -1)
        state.line = last + 1
    return True
