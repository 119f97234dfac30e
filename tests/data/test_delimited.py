import bz2
import gzip
import subprocess
import sys

import pytest

from regpipe.errors import InputError

CLEAN = """site,price,rate,n
Zürich,1234.5,0.25,3
New York,980,-1.5,
Åre,15000.75,2,12
New York,12.5,0.125,7
"""
EXPECTED = {
    "site": ["Zürich", "New York", "Åre", "New York"],
    "price": ["1234.5", "980", "15000.75", "12.5"],
    "rate": ["0.25", "-1.5", "2", "0.125"],
    "n": ["3", "NA", "12", "7"],
}
HEADER, BODY = CLEAN.split("\n", 1)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SPACED = CLEAN.replace(",\n", ",NA\n").replace("New York", '"New York"').replace(",", "   ")

TWINS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "runs of spaces": SPACED,
    "tabs and spaces": SPACED.replace("   ", "\t ", 5),
    "prose above spaces": "Prices at four sites\nfrom a survey, with rates.\n\n" + SPACED,
    "a title as wide as the table": "Prices at four sites\n" + SPACED,
    "a commented header": "# " + SPACED,
    "a title as wide as a table of tabs": "Prices at four sites\n" + CLEAN.replace(",", "\t"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234", "1.234").replace("15000", "15.000"),
    "thousands spaces": EUROPEAN.replace("1234", "1\u00a0234").replace("15000", "15 000"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace("15000.75", '"15,000.75"'),
    "currency": CLEAN.replace("1234.5", '"$1,234.50"').replace("980", "$980"),
    "euros": EUROPEAN.replace("1234,5", "1.234,50 €"),
    "brackets": CLEAN.replace("-1.5", "(1.5)"),
    "minus sign": CLEAN.replace("-1.5", "−1.5"),
    "a byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "separate accents": CLEAN.replace("ü", "u\u0308"),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "an end-of-file mark": CLEAN + "\x1a",
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode(), 5),
    "a padded title": "Prices,,,\n,,,\n" + CLEAN,
    "export details": "Exported,2024-01-05\nRows,4\nBy,the shop\nA,1\nB,2\nC,3\n\n" + CLEAN,
    "padded export details": "Exported,2024-01-05,,\nRows,4,,\n" + CLEAN,
    "a hint for Excel": "sep=;\n" + EUROPEAN,
    "a code fence": "```csv\n" + CLEAN + "```",
    "a Markdown table": "".join(
        f"| {line.replace(',', ' | ')} |\n"
        for line in [HEADER, "---,---,---,---", *BODY.splitlines()]
    ),
    "group names": ",Money,Money,Count\n" + CLEAN,
    "units": f"{HEADER}\n,USD,1/s,items\n{BODY}",
    "units in every column": f"{HEADER}\n(name),(USD),(%),(items)\n{BODY}",
    "a total": CLEAN + "Total,17227.75,0.875,22\n",
    "summaries": CLEAN + "\nMean,4306.9,0.2,7.3\nSD,1,2,3\nMin,12.5,-1.5,3\nMax,15000.75,2,12\n",
    "extremes": CLEAN + "Min,12.5,-1.5,3\nMax,15000.75,2,12\n",
    "a footnote": CLEAN + "Source: the shops\n",
    "notes below": CLEAN + '\n"Prices as found"\n\nINFO,Some cells are rounded\n\n(c) The shops',
    "a count of rows": CLEAN + "(4 rows)\n",
    "single quotes": "'site','price','rate','n'\n" + BODY,
    "working below": CLEAN + ",,,\n,4306.9,,\n",
    "empty rows": CLEAN.replace("\nÅ", "\n,,,\n  \n\nÅ") + ",,,\n\n",
    "a comment": CLEAN.replace("\nÅ", "\n# second visit\nÅ"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators on data only": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "a trailing separator on the header only": f"{HEADER},\n{BODY}",
    "an empty first column": "," + CLEAN.replace("\n", "\n,"),
    "spaces around values": CLEAN.replace(",", " , "),
    "spaces before quotes": CLEAN.replace("980", '"980"').replace(",", ", "),
    "a table beside": CLEAN.replace("\n", ",,,\n").replace("n,,,", "n,,what,value", 1),
}


@pytest.mark.parametrize("form", TWINS)
def test_a_messy_file_equals_its_clean_twin(load, cells, form):
    assert cells(load(TWINS[form])) == EXPECTED


@pytest.mark.parametrize(
    "content",
    [
        '"y" "x"\n"a" 1 5\n"b" 2 7\n"c" 4 6\n',
        '"","y","x"\n"a",1,5\n"b",2,7\n"c",4,6\n',
        "y\tx\na\t1\t5\nb\t2\t7\nc\t4\t6\n",
    ],
)
def test_row_names_from_r_label_the_rows(load, cells, content):
    table = load(content)
    assert cells(table) == {"y": ["1", "2", "4"], "x": ["5", "7", "6"]}
    assert [table.row_names.text(row) for row in range(3)] == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("y\n1.5\n2\n", {"y": ["1.5", "2"]}),
        ("body mass\n1.5\n2\n", {"body mass": ["1.5", "2"]}),
        ("y,x\n1,2\n", {"y": ["1"], "x": ["2"]}),
        ("a,b\nx,u\ny,v\n", {"a": ["x", "y"], "b": ["u", "v"]}),
        (
            "id,2019,2020\na,1.5,2\nb,3,4\n",
            {"id": ["a", "b"], "2019": ["1.5", "3"], "2020": ["2", "4"]},
        ),
        ("y,x\nNA,NA\n1,2\n", {"y": ["NA", "1"], "x": ["NA", "2"]}),
        (
            "h,x\n5'11\",1\n6'0\",2\n6'1\",4\n",
            {"h": ["5'11\"", "6'0\"", "6'1\""], "x": ["1", "2", "4"]},
        ),
        ('t,x\n"a\nb, c",1\n"d ""e""",2\n', {"t": ["a\nb, c", 'd "e"'], "x": ["1", "2"]}),
        ("t,x\na;b,1\nc;d,2\n", {"t": ["a;b", "c;d"], "x": ["1", "2"]}),
        ("w, kg;h, m\n1,5;2,5\n3,5;4,5\n", {"w, kg": ["1.5", "3.5"], "h, m": ["2.5", "4.5"]}),
        ("name,x\nAnn,1\nBo,5\nMax,2\n", {"name": ["Ann", "Bo", "Max"], "x": ["1", "5", "2"]}),
        (
            "q,x\nAverage,1\nGood,5\nAverage,2\n",
            {"q": ["Average", "Good", "Average"], "x": ["1", "5", "2"]},
        ),
        (
            "q,x\nAnn,1\nBo,5\nTotal Recall,2\n",
            {"q": ["Ann", "Bo", "Total Recall"], "x": ["1", "5", "2"]},
        ),
        ("y,x,n\n1,2,\n3,4,\n", {"y": ["1", "3"], "x": ["2", "4"], "n": ["NA", "NA"]}),
        ('"long\nname",x\n1,2\n3,4\n', {"long name": ["1", "3"], "x": ["2", "4"]}),
    ],
)
def test_an_unusual_but_sound_file_is_read_as_it_stands(load, cells, content, expected):
    assert cells(load(content)) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "data.csv is empty"),
        ("\n \n", "data.csv is empty"),
        (HEADER, "no rows of data"),
        (CLEAN + "Oslo,12", "data.csv:6: the file stops in the middle of a row"),
        (CLEAN + "New Yo", "data.csv:6: the file stops in the middle of a row"),
        (CLEAN + 'Oslo,1,2,"3', "data.csv:6: a quotation mark opens"),
        (CLEAN + "Oslo,1,2,3\0\0\0\0", "cut short"),
        (gzip.compress(CLEAN.encode())[:-12], "cut short or damaged"),
        (
            CLEAN.replace("Åre", '"Åre').replace("New York,12", '"New York",12'),
            "csv:4: a quotation",
        ),
        (CLEAN.replace("Åre,", ""), "data.csv:4: found 3 fields where the table has 4"),
        (CLEAN.replace("Åre", "Åre, Sweden"), "data.csv:4: found 5 fields"),
        ('"Prices, as found\n' + CLEAN, "data.csv:1: a quotation mark opens"),
        (BODY, "`header: 0`"),
        ("1700 5\n1701 11\n1702 16\n", "`header: 0`"),
        ("y x\n1 2 3\n1 5 6\n2 1 1\n", "one name short"),
        ("y,x\n1,5,2\n3,5,5\n4,2,7\n", "one name short"),
        (CLEAN.encode("utf-16-le").replace(b"\xfc", b"u").replace(b"\xc5", b"A"), "utf-16-le"),
        ('"y,x"\n"1,2"\n"3,4"\n', "`unwrap: true`"),
        (CLEAN + ",17227.75,0.875,22\n", "data row 5 adds up the other rows"),
        ("g,y\na,1\na,2\na Total,3\nb,4\nb,6\nb Total,10\nGrand Total,13\n", "rows 3 and 6 add up"),
        ("<!DOCTYPE html>\n<p>Sign in</p>", "not a table of text"),
        ('[{"y": 1, "x": 2}]', "not a table of text"),
    ],
)
def test_a_broken_or_ambiguous_file_is_refused_with_its_cause(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        ("".join(f'"{line}"\n' for line in CLEAN.splitlines()), {"unwrap": True}),
        (CLEAN.replace(",\n", "\n"), {"fill": True}),
        (CLEAN.replace(",", "~"), {"separator": "~"}),
        ("a,b,c,d\n" + CLEAN, {"skip": 1}),
        (f"{HEADER}\nWhere,Per 1000,Per 100,Of 20\n{BODY}", {"header": 2}),
        (CLEAN + "All,1,2,3\n", {"footer": 1}),
        (CLEAN.encode("mac_roman"), {"encoding": "mac_roman"}),
        (CLEAN.replace(",\n", ",-9999.0\n"), {"missing": "-9999"}),
    ],
)
def test_a_key_settles_what_the_file_leaves_open(load, cells, content, keys):
    assert cells(load(content, **keys)) == EXPECTED


def test_a_file_with_no_header_gets_the_names_that_r_gives(load, cells):
    assert cells(load(BODY, header=0)) == dict(
        zip(["V1", "V2", "V3", "V4"], EXPECTED.values(), strict=True)
    )


def test_row_names_do_not_take_the_name_v1(load):
    assert list(load('"","V1","V2"\n"a",1,5\n"b",2,7\n').columns) == ["V1", "V2"]


def test_a_repeated_header_is_reported_and_costs_no_rows(load):
    table = load("y,x\n1,2\n3,4\ny,x\n5,6\n7,8\n")
    assert table.rows == 5
    assert table.faults["y"].startswith("data.csv:4 (row 3): column 'y' has 'y'")


def test_a_footer_of_zero_keeps_a_row_that_looks_like_a_total(load):
    assert load(CLEAN + "Total,17227.75,0.875,22\n", footer=0).rows == 5


def test_repeated_names_are_told_apart_with_a_warning(load, cells):
    table = load("x,x,x.1\n1,2,3\n4,5,6\n")
    assert cells(table) == {"x": ["1", "4"], "x.2": ["2", "5"], "x.1": ["3", "6"]}
    assert "More than one column" in table.warnings["x"]


def test_the_table_says_how_it_was_read(load):
    content = "Prices\n" + EUROPEAN.replace(";\n", ";?\n") + "Total;17227,75;;\n"
    assert load(content.encode("cp1252")).notes == (
        "Read as Windows-1252 text, with fields separated by semicolons.",
        "The header is on line 2.",
        "Line 7 is not data: 'Total, 17227,75'.",
        "The comma is the decimal mark in 'price' and 'rate'.",
        "'?' is read as missing in 'n'.",
    )


def test_text_files_and_typed_rows_need_no_pandas(tmp_path):
    (tmp_path / "data.csv").write_text("y,g,day\n" + '"$1,000",a,31/01/2024\n?,b,NA\n' * 3000)
    script = """
import sys, pathlib
from regpipe.data.hashing import digest
from regpipe.study.data_keys import DataSource
source, here = DataSource(path="data.csv"), pathlib.Path()
digest(source, here)
print({"numpy", "pyarrow"} & set(sys.modules))
from regpipe.data.formats import dataframe
from regpipe.data import reader
new = dataframe.from_records([{"y": "1", "g": "a"}], {}, "new")
print(reader.read(source, here).rows, new.rows)
print("pandas" in sys.modules)
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.split() == ["set()", "6000", "1", "False"], done.stderr


QUESTIONS = [
    "Response ID,How long do you sleep?,How long do you study?\n",
    'Response ID,"Think of the last 7 days.\n\nHow long did you sleep?",Rate it from 1 to 5\n',
]
IMPORT_IDS = ",".join(f'"{{""ImportId"":""QID{i}""}}"' for i in range(3)) + "\n"


@pytest.mark.parametrize("stated", [False, True])
@pytest.mark.parametrize("ids", ["", IMPORT_IDS])
@pytest.mark.parametrize("questions", QUESTIONS)
@pytest.mark.parametrize("second", [["2", "1", "5", "2"], ["Yes", "No", "No", "Yes"]])
def test_a_survey_export_has_several_header_rows(load, cells, questions, ids, second, stated):
    answers = {"id": ["R_a", "R_b", "R_c", "R_d"], "Q1": ["7.5", "6", "8", "4"], "Q2": second}
    body = "".join(",".join(row) + "\n" for row in zip(*answers.values(), strict=True))
    header = (3 if ids else 2) if stated else None
    table = load("id,Q1,Q2\n" + questions + ids + body, header=header)
    if ids or stated or second[0] == "2":
        assert cells(table) == answers
    else:  # One sentence among numbers could be an answer.
        assert "`header: 2`" in table.faults["Q1"]
