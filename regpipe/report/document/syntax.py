"""Jinja's syntax, adapted to Markdown and TeX."""

import re
from collections.abc import Iterator

from jinja2 import lexer, nodes

WORDS = "typed words"  # The name of a filter that no document can spell.


class Lexer(lexer.Lexer):
    """A line that holds only tags vanishes, and a backslash in a string is only a backslash."""

    def tokeniter(
        self, source: str, name: str | None, filename: str | None = None, state: str | None = None
    ) -> Iterator[tuple[int, str, str]]:
        source = re.sub(r"\{(?=\{\{ )", "{ ", source)  # As in \frac{{{ a }}}{2}.
        only_tags = True  # On this line, so far.
        for line, kind, value in super().tokeniter(source, name, filename, state):
            if kind == lexer.TOKEN_DATA:
                _, broken, last = value.rpartition("\n")
                if only_tags:
                    value = re.sub(r"\A[ \t]*\n", "", value)
                only_tags = not last.strip() and (only_tags or bool(broken))
            elif kind == lexer.TOKEN_VARIABLE_BEGIN:
                only_tags = False
            elif kind == lexer.TOKEN_STRING:  # Or "$\beta$" would hold a backspace.
                value = re.sub(r"""\\(?!["'])(\\?)""", r"\\\\\1\1", value)
            yield line, kind, value


def mark_captions(tree: nodes.Template) -> nodes.Template:
    """Mark the strings that are typed after `caption=` and `note=` as the author's Markdown."""
    for keyword in list(tree.find_all(nodes.Keyword)):
        if keyword.key in ("caption", "note"):
            value = keyword.value
            parts = value.nodes if isinstance(value, nodes.Concat) else [value]
            pairs = [nodes.List([part, nodes.Const(_is_string(part))]) for part in parts]
            keyword.value = nodes.Filter(nodes.List(pairs), WORDS, [], [], None, None)
            keyword.value.set_lineno(value.lineno)
    return tree


def _is_string(node: nodes.Expr) -> bool:
    return isinstance(node, nodes.Const) and isinstance(node.value, str)
