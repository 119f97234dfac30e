"""A table as LaTeX that fits the page of a plain article. Whatever a cell says stays text."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from regpipe.errors import InputError
from regpipe.report.content import Table
from regpipe.report.export.table_files import styled
from regpipe.report.render import table_layout
from regpipe.report.render.mathematics.escapes import TEXT_AS_TEX, with_powers
from regpipe.report.render.mathematics.parser import parse
from regpipe.report.render.table_layout import Grid
from regpipe.text import Tex, Text

# An article's text is 345 pt wide: so many of the layout's ems in normal type, and in small.
_NORMAL_WIDTH, _SMALL_WIDTH = 33.0, 40.0
MOST_ROWS = 36  # Of one float, which cannot break across pages.
_ALIGNMENTS = {"number": "r", "mark": "c", "centred": "c"}
_RAGGED = {"l": r"\raggedright", "c": r"\centering", "r": r"\raggedleft"}
_LATEX_STYLES = {
    "em": r"\emph{{{}}}",
    "strong": r"\textbf{{{}}}",
    "code": r"\texttt{{{}}}",
    "sub": r"\textsubscript{{{}}}",
    "sup": r"\textsuperscript{{{}}}",
}
_SYMBOLS = {
    "α": "alpha", "β": "beta", "γ": "gamma", "δ": "delta", "ε": "epsilon", "ζ": "zeta", "η": "eta",
    "θ": "theta", "ι": "iota", "κ": "kappa", "λ": "lambda", "μ": "mu", "ν": "nu", "ξ": "xi",
    "π": "pi", "ρ": "rho", "σ": "sigma", "τ": "tau", "υ": "upsilon", "φ": "phi", "χ": "chi",
    "ψ": "psi", "ω": "omega", "Γ": "Gamma", "Δ": "Delta", "Θ": "Theta", "Λ": "Lambda", "Ξ": "Xi",
    "Π": "Pi", "Σ": "Sigma", "Φ": "Phi", "Ψ": "Psi", "Ω": "Omega", "×": "times", "≤": "le",
    "≥": "ge", "≠": "ne", "≈": "approx", "∞": "infty", "√": "surd", "→": "to", "←": "gets",
    "†": "dagger", "‡": "ddagger", "′": "prime", "✓": "surd", "▲": "triangle", "✕": "times",
    table_layout.MARK: "bullet",
}  # fmt: skip
_LATEX = TEXT_AS_TEX | str.maketrans(
    {
        # After a row's \\, a bare [ or * would be read as its argument.
        **{letter: f"{{{letter}}}" for letter in "[]*`"},
        **{letter: f"${letter}$" for letter in "<>|"},
        **{letter: f"$\\{name}$" for letter, name in _SYMBOLS.items()},
        **{letter: f"$_{digit}$" for digit, letter in enumerate("₀₁₂₃₄₅₆₇₈₉")},
        "\N{NO-BREAK SPACE}": "~",
        "−": "$-$",
        "–": "--",
        "\N{REPLACEMENT CHARACTER}": "?",
        "\N{THIN SPACE}": r"\,",
    }
)


def to_latex(table: Table) -> str:
    """Write `table` environments, rounded as in the report. They need the booktabs package.

    What is too wide or too long for a page continues in a further one, under the same number.
    """
    # Turning the headings of marks upright would need another package.
    columns = [
        replace(c, values=table_layout.shown(c), format="centred") if c.format == "mark" else c
        for c in table.columns
    ]
    grids = table_layout.grids(replace(table, columns=columns), split=True, width=_SMALL_WIDTH)
    parts = [(grid, rows) for grid in grids for rows in _pages(table, len(grid.rows))]
    label = re.sub(r"\W+", "-", table.key, flags=re.ASCII).strip("-")
    has_formula = r"\(" in _latex((table.caption, table.footnote))
    packages = "booktabs,amsmath,amssymb" if has_formula else "booktabs"
    lines = [rf"% Needs \usepackage{{{packages}}}"]
    for place, (grid, rows) in enumerate(parts):
        lines += [r"\begin{table}", r"\centering"]
        if place:
            lines.append(r"Table~\thetable, continued.\par")
        else:
            lines += [rf"\caption{{{_latex(table.caption)}}}", rf"\label{{tab:{label}}}"]
        lines += [r"\smallskip", *_tabular(grid, rows)]
        if table.footnote and place == len(parts) - 1:
            note = _latex(table.footnote)
            lines.append(rf"\par\smallskip{{\footnotesize\raggedright {note}\par}}")
        lines.append(r"\end{table}")
    return "\n".join(lines) + "\n"


def _pages(table: Table, count: int) -> Iterator[range]:
    """Yield the rows of each float. A continued row stays with the one above it."""
    floats = max(1, math.ceil(count / MOST_ROWS))
    ends = (count * n // floats for n in range(floats + 1))
    for start, end in pairwise(end - (table.rows.get(end) == "continued") for end in ends):
        yield range(start, end)


def _tabular(grid: Grid, rows: range) -> Iterator[str]:
    """Write plain columns where they fit, and otherwise smaller type in cells that can wrap."""
    aligns = [_ALIGNMENTS.get(head.style, "l") for head in grid.heads]
    shares = [head.percent * grid.percent / 1e4 for head in grid.heads]
    is_tight = grid.snug > _NORMAL_WIDTH

    def box(text: str, align: str, share: float, base: str) -> str:
        if not (is_tight and text):
            return text
        width = rf"\dimexpr{share:.3f}\linewidth-2\tabcolsep"
        return rf"\parbox[{base}]{{{width}}}{{{_RAGGED[align]}\strut {text}\strut}}"

    if is_tight:
        yield (r"\scriptsize" if grid.dense else r"\footnotesize") + r"\setlength{\tabcolsep}{3pt}"
    yield rf"\begin{{tabular}}{{{''.join(aligns)}}}"
    yield r"\toprule"
    first, groups, rules = 0, [], ""
    for name, span in grid.groups:
        heading = box(_latex(name), "c", sum(shares[first : first + span]), "b")
        groups.append(rf"\multicolumn{{{span}}}{{c}}{{{heading}}}")
        rules += rf"\cmidrule(lr){{{first + 1}-{first + span}}}" if name else ""
        first += span
    if groups:
        yield " & ".join(groups) + rf" \\ {rules}"
    heads = zip(grid.heads, aligns, shares, strict=True)
    yield " & ".join(box(_latex(head.text), a, s, "b") for head, a, s in heads) + r" \\"
    yield r"\midrule"
    for place in rows:
        cells, style = [_latex(cell.text) for cell in grid.rows[place]], grid.row_styles.get(place)
        if style == "ruled":
            yield r"\midrule"
        if style == "level":
            cells[0] = rf"\hspace*{{1em}}{cells[0]}"
        shaped = zip(cells, aligns, shares, strict=True)
        boxed = (box(c, a, s, "t") if a == "l" or c[:1].isalpha() else c for c, a, s in shaped)
        yield " & ".join(boxed) + r" \\"
    yield r"\bottomrule"
    yield r"\end{tabular}"


def _latex(text: Text) -> str:
    def escape(part: str) -> str:
        if isinstance(part, Tex) and _is_harmless(part):
            return rf"\({part}\)"
        return with_powers(part.translate(_LATEX), "$^{%s}$")

    return styled(text, escape, _LATEX_STYLES)


def _is_harmless(tex: str) -> bool:
    """Return whether a formula can go to LaTeX as it is: every command in it is one of ours."""
    try:
        parse(tex)
    except InputError:
        return False
    # TeX reads ^^5c as a backslash, and a caption can hold no lines or columns.
    return tex.isascii() and not re.search(r"\^\^|\\\\|(?<!\\)[%#&$]", tex)
