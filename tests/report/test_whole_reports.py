"""What holds of all the files of a report, whatever the study."""

import base64
import csv
import getpass
import io
import os
import re
import subprocess
import sys
import xml.etree.ElementTree as ET

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pypdf import PdfReader

from regpipe.errors import RegpipeError
from regpipe.report.context.provenance import shareable
from regpipe.report.files import render
from tests.helpers import ROOT, example, result_of, write_study
from tests.report.pages import sections, words

LINE = {"line": "dist ~ speed"}
HOSTILE = '=<b onx="1">$x$ {{7*7}} \\input{a}&amp;'
DIGEST = """
import hashlib, sys
from regpipe.report.files import render
from regpipe.runner import run
from regpipe.study.study import load_study
from pathlib import Path
files, _ = render(run(load_study(Path("study.yaml").resolve())), ["html", "pdf"])
for name, data in sorted(files.items()):
    print(name, hashlib.sha256(data).hexdigest())
"""


def page(result):
    return render(result, ["html"])[0]["report.html"].decode()


def pdf_pages(data):
    return PdfReader(io.BytesIO(data)).pages


@pytest.mark.parametrize("shown", [["answer"], ["methods"]])
@pytest.mark.parametrize("faulty", [1, 6])
def test_every_warning_appears_whichever_sections_are_chosen(tmp_path, shown, faulty):
    models = {f"twice {k}": f"dist ~ speed + I({k + 2} * speed)" for k in range(faulty)}
    result = result_of(tmp_path, "cars", models=LINE | models, report={"sections": shown})
    assert len(result.warnings) >= faulty
    text = words(page(result))
    for warning in result.warnings:
        assert " ".join(warning.text.replace("`", "").split()) in text


def test_two_processes_in_two_folders_write_the_same_bytes(tmp_path):
    data, runs = pd.read_csv(ROOT / "studies/data/iris.csv"), []
    models = {"s": {"stepwise": "Sepal.Width ~ (Petal.Width + Species)^2"}, "n": "Sepal.Width ~ 1"}
    for seed in ("1", "2"):
        folder = tmp_path / f"folder {seed}"
        folder.mkdir()
        write_study(folder, data, models=models, report={"detail": 0}, stability={"resamples": 30})
        environment = {**os.environ, "PYTHONHASHSEED": seed}
        command = [sys.executable, "-c", DIGEST]
        runs.append(subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE))
    first, second = (run.communicate()[0].decode() for run in runs)
    assert first.split()[::2] == ["report.html", "report.pdf", "results.json"]
    assert first == second


def test_no_output_names_a_folder_or_the_user(tmp_path):
    folder = tmp_path / f"private folder of {getpass.getuser()}"
    folder.mkdir()
    (folder / "cars.csv").write_bytes((ROOT / "studies/data/cars.csv").read_bytes())
    (folder / "new.csv").write_text("speed\n20\n")
    (folder / "words.md").write_text("Some words.")
    own = {"text": {"introduction": str(folder / "words.md")}}
    keys = {"models": LINE, "predict": str(folder / "new.csv"), "report": own}
    result = result_of(folder, folder / "cars.csv", **keys)
    files, _ = render(result, ["html", "pdf", "csv", "md", "tex", "r"])
    files["report.pdf"] = " ".join(
        p.extract_text() for p in pdf_pages(files["report.pdf"])
    ).encode()
    assert b"cars.csv" in files["report.pdf"]
    for name, data in files.items():
        assert not re.search(rb"private|folder of|" + tmp_path.name.encode(), data), name


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("data: https://ann:s3cret@example.org/a.csv?token=t0k", "data: https://example.org/a.csv"),
        ("data: postgresql://ann:p@ss@db/sales", "data: postgresql://db/sales"),
        ("# from /home/ann/work/a.csv", "# from …/a.csv"),
        (r"data: C:\Users\ann\a.csv", "data: …/a.csv"),
        ("data: {path: ~/ann/a.csv}", "data: {path: …/a.csv}"),
        ("data: data/a.csv", "data: data/a.csv"),
        ("m: y ~ a / b + I(c/d/e)", "m: y ~ a / b + I(c/d/e)"),
    ],
)
def test_the_studys_text_loses_folders_and_credentials_and_nothing_else(line, shown):
    assert shareable(line, example("iris").study.document) == shown


def test_hostile_text_stays_text_in_the_page_its_plots_and_the_exports(tmp_path):
    rng, column = np.random.default_rng(1), "<b>x</b>"
    data = {"y": rng.normal(size=30), column: rng.normal(size=30), "g": [HOSTILE, "b"] * 15}
    result = result_of(
        tmp_path,
        data | {"id": [f"<b>{row}" for row in range(30)]},
        **dict.fromkeys(["title", "author", "course", "question"], HOSTILE),
        id="id",
        columns={"y": {"label": HOSTILE, "unit": HOSTILE}, "g": {"reference": "b"}},
        models={HOSTILE: {"formula": f"y ~ `{column}` * g", "note": HOSTILE}, "../up": "y ~ 1"},
        choose=HOSTILE,
        predict=[{column: 1, "g": HOSTILE}],
    )
    files, _ = render(result, ["html", "csv", "md", "tex"])
    html = files.pop("report.html").decode()
    assert not re.search(r"<b[ >]", html)
    assert words(html).count(HOSTILE) > 20
    plots = [ET.fromstring(base64.b64decode(s)) for s in re.findall(r'xml;base64,([^"]*)', html)]
    assert not any(node.tag.endswith("}b") for plot in plots for node in plot.iter())
    assert any("<b>" in (node.text or "") for plot in plots for node in plot.iter())
    del files["results.json"]
    for name, data in files.items():
        text = data.decode()
        assert re.fullmatch(r"tables/[\w-]+\.\w+", name)
        if name.endswith(".csv"):
            assert not any(cell[:1] == "=" for row in csv.reader(io.StringIO(text)) for cell in row)
        else:
            assert not re.search(r"(?<!\\)(\\input\{|<b[ >]|\$x\$ )", text), name


def test_the_authors_markdown_comes_from_the_study_or_a_file_in_the_order_asked(tmp_path):
    (tmp_path / "end.md").write_text("# Limits\n\nOld *cars* <i>only</i>.")
    text = {"introduction": "From the **1920s**.", "discussion": "end.md"}
    order = ["discussion", "answer", "introduction"]
    result = result_of(tmp_path, "cars", models=LINE, report={"text": text, "sections": order})
    assert list(sections(result)) == order
    html = page(result)
    assert "<strong>1920s</strong>" in html
    assert "<h3>Limits</h3>\n<p>Old <em>cars</em> &lt;i&gt;only" in html


def test_a_users_template_changes_one_block_of_a_letter_sized_pdf_too(tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "report.html.j2").write_text(
        '{% extends "regpipe/report.html.j2" %}{% block ranking %}'
        "<p>Made from {{ results.data.rows_used }} cars.</p>{{ super() }}{% endblock %}"
    )
    own = {"template": "own", "paper": "letter", "sections": ["ranking"]}
    files, _ = render(result_of(tmp_path, "cars", models=LINE, report=own), ["html", "pdf"])
    (sheet,) = pdf_pages(files["report.pdf"])
    assert (sheet.mediabox.width, sheet.mediabox.height) == (612, 792)
    for text in (words(files["report.html"].decode()), " ".join(sheet.extract_text().split())):
        assert re.search(r"Made from 50 cars\. ?Candidates are ranked", text)


def test_without_pango_the_page_is_given_in_place_of_the_pdf(tmp_path, monkeypatch):
    (tmp_path / "weasyprint.py").write_text("raise OSError('cannot load library')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "weasyprint", raising=False)
    result = result_of(tmp_path, "cars", models=LINE, report={"sections": ["answer"]})
    files, failure = render(result, ["pdf"])
    assert set(files) == {"results.json", "report.html"}
    assert "apt install libpango" in str(failure)


@pytest.mark.system
def test_ozone_is_short_and_no_page_is_left_a_quarter_empty(tmp_path):
    pdf = render(example("ozone"), ["pdf"])[0]["report.pdf"]
    texts = [sheet.extract_text() for sheet in pdf_pages(pdf)]
    assert next(n for n, text in enumerate(texts, 1) if "Every candidate." in text) <= 9
    assert len(texts) <= 16
    subprocess.run(["pdftoppm", "-r", "24", "-gray", "-", tmp_path / "p"], input=pdf, check=True)
    for picture in sorted(tmp_path.iterdir())[:-1]:
        inked = (np.asarray(Image.open(picture))[18:-19] < 245).any(axis=1)  # Within the margins.
        assert inked[-len(inked) // 4 :].any(), picture.name


def odd_study(rng):
    n = int(rng.choice([4, 7, 25, 120]))
    size = 10.0 ** rng.choice([-9, 0, 0, 11])
    x, g = rng.normal(size=n), rng.choice(list("abc"), n)
    family, y = [
        ("gaussian", size * rng.normal(x)),
        ("gaussian", size * np.exp(rng.normal(x))),
        ("gaussian", rng.integers(2, size=n)),
        ("gamma", size * rng.gamma(2, size=n)),
        ("poisson", rng.poisson(np.exp(x))),
        ("binomial", np.where(rng.normal(x) > 0, "yes", "no")),
    ][rng.integers(6)]
    data = {"y": y, "x": x, "g": g, "big": size * rng.random(n), "flat": 1, "flag": x > 0.5}
    data["gappy"] = np.where(rng.random(n) < 0.2, np.nan, rng.normal(size=n))
    rights = [
        "1",
        "0",
        "0 + g",
        "x * g",
        "x * big",
        "flat",
        "flag + gappy",
        "poly(x, 2)",
        "x + big",
    ]
    models = {f"m{i}": f"y ~ {right}" for i, right in enumerate(rng.choice(rights, 2))}
    extra = [{"stepwise": "y ~ x * g + big"}, {"subsets": "y ~ x + big"}, {"ladder": "y ~ x * g"}]
    keys = {
        "models": models | ({"more": extra[rng.integers(3)]} if rng.random() < 0.5 else {}),
        "family": family,
        "criteria": rng.permutation(["aic", "aicc", "bic", "loocv"])[:2].tolist(),
        "standard_errors": str(rng.choice(["classical", "hc3"])),
        "predict": [{"x": 9, "g": "a", "big": 1, "flat": 1, "flag": True, "gappy": None}],
        "stability": {"resamples": 5},
        "report": {"detail": int(rng.integers(3))},
    }
    return data, keys


def test_every_odd_study_that_runs_also_renders(tmp_path):
    rendered = 0
    for seed in range(24):
        data, keys = odd_study(np.random.default_rng(seed))
        try:
            result = result_of(tmp_path, data, **keys)
        except RegpipeError:
            continue
        text, rendered = words(page(result)), rendered + 1
        assert "Main caveat" in text
        body = text.split("Methods")[1]  # From the end of the contents to that appendix.
        assert not re.search(r"\b(nan|inf|None(?! of))\b|−0\.0+\b(?!\.)| \(\)", body), seed
    assert rendered >= 16


@pytest.mark.parametrize(
    ("module", "needless"),
    [
        ("report.files", ("charts", "report.content", "report.context", "report.render")),
        ("api.prediction_csv", ("charts", "report")),
    ],
)
def test_results_and_predictions_are_written_without_the_modules_of_pages(module, needless):
    code = f"import sys, regpipe.{module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {f"regpipe.{name}" for name in needless} & {*loaded}
