"""Tables as files for other programs. Whatever a cell says, it stays text in each of them."""

import csv
import io
import re
from collections.abc import Callable, Mapping

from regpipe.report.content import Column, Table
from regpipe.report.render import table_layout
from regpipe.text import Link, Span, Text, plain, printable

FORMULA = re.compile(r"[\s'\"]*[=+\-@＝＋－＠]")
_MARKDOWN_SPECIALS = re.compile(r"[\\`*_\[\]<>|$~^&#@]")
_MARKDOWN_STYLES = {
    "em": "*{}*",
    "strong": "**{}**",
    "sub": "<sub>{}</sub>",
    "sup": "<sup>{}</sup>",
}
_LATEX_STYLES = {
    "em": r"\emph{{{}}}",
    "strong": r"\textbf{{{}}}",
    "code": r"\texttt{{{}}}",
    "sub": r"\textsubscript{{{}}}",
    "sup": r"\textsuperscript{{{}}}",
}
_GREEK = "alpha beta gamma delta epsilon zeta eta theta kappa lambda mu nu pi rho sigma tau phi chi"
_LATEX = str.maketrans(
    {
        **{letter: f"\\{letter}" for letter in "&%$#_{}"},
        # After a row's \\, a bare [ or * would be read as its argument.
        **{letter: f"{{{letter}}}" for letter in "[]*`"},
        **{letter: f"${letter}$" for letter in "<>|"},
        **{a: f"$\\{b}$" for a, b in zip("αβγδεζηθκλμνπρστφχ", _GREEK.split(), strict=True)},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "\N{NO-BREAK SPACE}": "~",
        "−": "$-$",
        "–": "--",
        "×": r"$\times$",
        "≤": r"$\le$",
        "≥": r"$\ge$",
        "∞": r"$\infty$",
        "√": r"$\surd$",
        "Δ": r"$\Delta$",
        table_layout.MARK: r"$\bullet$",
    }
)
_RAISED = "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"
_LOWERED = str.maketrans(_RAISED, "-0123456789")


def to_csv(table: Table) -> str:
    """Write raw values in full, with gaps empty. Text that could be a formula gains a leading '."""
    file = io.StringIO()
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(_csv_cell(_full_heading(column)) for column in table.columns)
    for row in zip(*map(table_layout.raw, table.columns), strict=True):
        writer.writerow(map(_csv_cell, row))
    return file.getvalue()


def to_markdown(table: Table) -> str:
    """Write a pipe table, rounded as in the report, between its caption and its footnote."""
    rules = {"number": "---:", "mark": ":---:"}
    rows = [
        [_markdown(_full_heading(column)) for column in table.columns],
        [rules.get(table_layout.style(column), ":---") for column in table.columns],
        *_body(table, _markdown),
    ]
    grid = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    caption = _markdown(table.caption)
    parts = [caption and f"Table: {caption}", grid, _markdown(table.footnote)]
    return "\n\n".join(filter(None, parts)) + "\n"


def to_latex(table: Table) -> str:
    """Write a `table` environment, rounded as in the report. It needs the booktabs package."""
    aligns = {"number": "r", "mark": "c"}
    preamble = "".join(aligns.get(table_layout.style(column), "l") for column in table.columns)
    spans = table_layout.groups(table.columns)
    rows = [
        [rf"\multicolumn{{{span}}}{{c}}{{{_latex(name)}}}" for name, span in spans],
        [_latex(column.heading) for column in table.columns],
    ]
    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_latex(table.caption)}}}",
        rf"\begin{{tabular}}{{{preamble}}}",
        r"\toprule",
        *(" & ".join(row) + r" \\" for row in rows if row),
        r"\midrule",
        *(" & ".join(row) + r" \\" for row in _body(table, _latex)),
        r"\bottomrule",
        r"\end{tabular}",
        *([rf"\par\smallskip{{\footnotesize {_latex(table.footnote)}}}"] if table.footnote else []),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _full_heading(column: Column) -> Text:
    return (column.group, ": ", column.heading) if column.group else column.heading


def _body(table: Table, write: Callable[[Text], str]) -> list[list[str]]:
    return [[*map(write, row)] for row in zip(*map(table_layout.shown, table.columns), strict=True)]


def _csv_cell(value: Text | float | None) -> str:
    if value is None or isinstance(value, bool):
        return {None: "", True: "TRUE", False: "FALSE"}[value]
    if isinstance(value, int | float):
        return repr(value)
    text = _one_line(plain(value))
    return f"'{text}" if FORMULA.match(text) else text


def _one_line(text: str) -> str:
    return re.sub(r"[\r\n\t]+", " ", printable(text))


def _styled(text: Text, escape: Callable[[str], str], styles: Mapping[str, str]) -> str:
    if isinstance(text, str):
        return escape(_one_line(text))
    if isinstance(text, tuple):
        return "".join(_styled(part, escape, styles) for part in text)
    if isinstance(text, Span | Link):
        form = styles.get(text.style, "{}") if isinstance(text, Span) else "{}"
        return form.format(_styled(text.content, escape, styles))
    return ""


def _markdown(text: Text) -> str:
    return _styled(text, lambda part: _MARKDOWN_SPECIALS.sub(r"\\\g<0>", part), _MARKDOWN_STYLES)


def _latex(text: Text) -> str:
    def escape(part: str) -> str:
        escaped = part.translate(_LATEX)
        return re.sub(f"[{_RAISED}]+", lambda run: f"$^{{{run[0].translate(_LOWERED)}}}$", escaped)

    return _styled(text, escape, _LATEX_STYLES)
