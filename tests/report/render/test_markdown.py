import io
import re
from base64 import b64decode
from dataclasses import replace
from html import unescape

import pytest
from PIL import Image

from regpipe.errors import InputError
from regpipe.report.content import Column, Table
from regpipe.report.export.latex import to_latex
from regpipe.report.render.images import read_picture
from regpipe.report.render.mathematics import symbols
from regpipe.report.render.mathematics.layout import DISPLAY, Style, joined
from regpipe.report.render.mathematics.parser import parse
from regpipe.report.render.mathematics.setting import atoms
from regpipe.report.render.mathematics.svg import typeset
from regpipe.report.render.prose import from_html, markdown
from regpipe.text import plain


def formulas(html):
    return [unescape(tex) for tex in re.findall(r'data-tex="([^"]*)"', html)]


def places(tex):
    """Return the x and y of each letter."""
    marks = joined(atoms(parse(tex), Style(DISPLAY))).marks
    return {re.sub(r'.*">|</text>', "", end): (x, y) for x, y, _, end in marks if "text" in end}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("$5 and $10, or $5-$10, US$5 and US$10, 5$ and 10$", []),
        ("$10 for Auto$mpg and Auto$hp; value ($1000s) and cost ($)", []),
        (r"\$x$ and `$y$`", []),
        ("Cost ($/kg) and pay (US$/h), from $5 to 10$, or $5 (about C$ 7)", []),
        ("Rated $, $$, $$$ or $$$$; we keep $$ and $$$", []),
        ("$1 + age + sex$, $P(ill, old)$, $[0, 1)$", ["1 + age + sex", "P(ill, old)", "[0, 1)"]),
        ("$5 for $x$, the $n$th, R$^2$ and $a*b$ or $c*d$", ["x", "n", "^2", "a*b", "c*d"]),
        ("So\n$$\na\n- b\n=\nc\n$$\nand $$d$$.", ["a\n- b\n=\nc", "d"]),
        (r"$95% + 5\%$", [r"95\% + 5\%"]),
        ("- item\n\n  $$a\n  + b$$", ["a\n+ b"]),
    ],
)
def test_only_formulas_are_taken_from_between_dollars(text, expected):
    assert formulas(markdown(text)) == expected


def test_the_parts_of_a_formula_go_where_they_belong():
    at = places(r"\frac{a}{b} c_d^e \sum_i^n")
    assert at["a"][1] > at["e"][1] > at["c"][1] == 0 > at["d"][1] > at["b"][1]
    assert at["n"][1] > 0.9 > -0.9 > at["i"][1]
    at = places(r"\begin{aligned} www &= a \\ i &= b \end{aligned}")
    assert at["a"][0] == pytest.approx(at["b"][0])
    assert at["a"][1] > at["b"][1]
    assert places("-a")["a"][0] < places("{}-a")["a"][0]


def test_every_listed_command_can_be_drawn():
    signs = [*symbols.SYMBOLS, *symbols.LARGE_OPERATORS, *symbols.FUNCTIONS]
    for name in signs:
        assert re.search("<text|<path", typeset(f"\\{name}", True))
    for sign in symbols.DELIMITERS:
        bracket = f"\\{sign}" if sign in "{}" else sign
        assert "scale(" in typeset(rf"\left{bracket} \frac ab \right.", True)


@pytest.mark.parametrize(
    ("tex", "message"),
    [
        (r"\betta", r"Did you mean '\\beta'"),
        (r"\frac{a}", "missing before its end"),
        ("{a", "a } is missing"),
        ("a}", "closes nothing"),
        (r"\left( a", r"\\right is missing"),
        (r"\begin{cases} a \end{matrix}", r"end\{cases\} is missing"),
        ("{" * 99, "nested too deeply"),
    ],
)
def test_a_faulty_formula_is_refused_and_never_cut_short(tex, message):
    with pytest.raises(InputError, match=message):
        typeset(tex)


def test_a_formula_holds_no_markup_and_is_exported_as_its_source():
    html = markdown(r'$\text{"><b>} < x$')
    assert "<b>" not in html
    assert plain(from_html(html)) == r'\text{"><b>} < x'


def test_only_an_images_pixels_are_kept(tmp_path):
    exif, file = Image.Exif(), tmp_path / "a.jpg"
    exif[0x0112], exif[0x010E] = 6, "secret"  # Turned a quarter, with a description.
    Image.new("RGB", (40, 20)).save(file, exif=exif)
    file.write_bytes(file.read_bytes() + b"secret")
    content = b64decode(read_picture(file).uri.partition(",")[2])
    assert b"secret" not in content
    assert Image.open(io.BytesIO(content)).size == (20, 40)
    for wrong in (b"password", b"<svg/>", file.read_bytes()[:200]):
        file.write_bytes(wrong)
        with pytest.raises(InputError, match="not a whole PNG"):
            read_picture(file)


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        (markdown(r"$\hat\beta_1 < 5%$ \$x\$"), r"\(\hat\beta_1 < 5\%\) \$x\$"),
        ('<span class="math" data-tex="\\input x"></span>', r"\textbackslash{}input x"),
        (markdown(r"$\text{^^5c}$"), r"\textbackslash{}text\{\textasciicircum{}"),
        ("a\x01b", "a?b"),
    ],
    ids=["formula", "command", "coded backslash", "control code"],
)
def test_latex_gets_a_captions_formula_but_no_other_command(html, expected):
    table = replace(Table("t", [Column("a", [1])]), caption=from_html(html))
    assert rf"\caption{{{expected}" in to_latex(table)
