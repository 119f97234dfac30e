import csv
import io
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pytest
from markdown_it import MarkdownIt

from regpipe.report.content import Column, Report, Table
from regpipe.report.export.latex import to_latex
from regpipe.report.export.table_files import to_csv, to_markdown
from regpipe.report.export.workbook import to_xlsx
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


def sheets(**tables):
    return openpyxl.load_workbook(io.BytesIO(to_xlsx(tables)))


def test_a_workbook_keeps_numbers_whole_and_shows_them_rounded():
    columns = [
        Column("x", [-1 / 3, np.nan, np.inf], "each"),
        Column("Share", [0.256, "none", 1], "percent"),
        Column("Tiny", [1.5e-9, 0, 0], "each"),
    ]
    table = Table("t", columns, caption="Thirds.", footnote="A note.")
    sheet = sheets(t=table)["t"]
    assert [cell.value for cell in sheet["A"]] == [
        "Thirds.", None, "x", pytest.approx(-1 / 3, rel=1e-15), None, "∞", None, "A note.",
    ]  # fmt: skip
    assert [cell.number_format for cell in sheet[4]] == ["#,##0.000", "0%", "0.00E+00"]
    assert to_xlsx({"t": table}) == to_xlsx({"t": table})


@pytest.mark.parametrize("text", ["=1+1", "{=A1}", "https://example.org", "007", "<r>a</r>"])
def test_a_workbooks_text_stays_text(text):
    cell = sheets(t=table_of(text))["t"]["A4"]
    assert (cell.value, cell.data_type, cell.hyperlink) == (text, "s", None)


def test_sheets_get_names_that_excel_allows():
    names = ["history", "a" * 40, "a" * 41]
    expected = ["history-2", "a" * 31, "a" * 26 + "-2"]
    assert sheets(**dict.fromkeys(names, table_of("x"))).sheetnames == expected


def test_latex_continues_a_table_that_would_run_off_the_page():
    rows = [f"row {i}" for i in range(50)]
    wide = [Column(f"c{j}", np.full(50, 1234.5 + j), decimals=3) for j in range(9)]
    latex = to_latex(Table("t", [Column("Name", rows, "text"), *wide]))
    assert (latex.count(r"\begin{table}"), latex.count(r"\caption")) == (4, 1)
    assert (latex.count("row 49"), latex.count("1,242.500")) == (2, 50)
