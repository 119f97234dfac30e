import csv
import io
from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt

from regpipe.report.content import Column, Report, Table
from regpipe.report.export.table_files import to_csv, to_latex, to_markdown
from regpipe.text import em, sup


def table_of(*texts, key="t"):
    return Table(key, [Column(texts[0], texts, "text")], caption="Caption")


def read(table):
    return list(csv.reader(io.StringIO(to_csv(table))))


def test_csv_keeps_full_precision_and_leaves_gaps_empty():
    columns = [
        Column((em("R"), sup("2")), np.array([-1 / 3, np.nan]), group="Fit"),
        Column("In", np.array([True, False]), "mark"),
    ]
    expected = [["Fit: R^2", "In"], [repr(-1 / 3), "TRUE"], ["", "FALSE"]]
    assert read(Table("t", columns)) == expected


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+A1", "@SUM(A1)", " =1", '"=1'])
def test_csv_text_cannot_become_a_spreadsheet_formula(text):
    assert read(table_of(text)) == [[f"'{text}"]] * 2


@pytest.mark.parametrize("text", ["a|b", "50%_a_", "$x$", "*a*", "<b>", "[a](b)", "a\\|", "&lt;"])
def test_markdown_cells_read_back_as_typed(text):
    html = MarkdownIt().enable("table").render(to_markdown(table_of(text)))
    cells = ElementTree.fromstring(f"<div>{html}</div>").iter("td")
    assert [cell.text for cell in cells] == [text]


def test_latex_cells_hold_no_commands_of_the_users():
    latex = to_latex(table_of("50%_a", "$x$ & y", r"\input{f}", "[log]"))
    for line in (r"50\%\_a", r"\$x\$ \& y", r"\textbackslash{}input\{f\}", "{[}log{]}"):
        assert line + r" \\" in latex.splitlines()


def test_latex_numbers_need_no_unicode():
    columns = [Column("Δ", [-1.5e-7, None]), Column("p", [0, 0.5], "p", group="Test")]
    latex = to_latex(Table("t", columns))
    assert r"$-$1.50~$\times$~10$^{-7}$ & $<$~0.001 \\" in latex
    assert latex.isascii()


def test_every_table_gets_a_distinct_safe_file_name():
    data = {"one": table_of("a", key="../M [log]"), "more": [table_of("a", key="m log")]}
    assert list(Report("", {"data": data}).tables) == ["m-log", "m-log-2"]


def test_columns_of_unequal_length_are_refused():
    with pytest.raises(ValueError, match="one length"):
        Table("t", [Column("a", [1]), Column("b", [1, 2])])
