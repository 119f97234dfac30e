"""Shortcuts for tests: a study written to a folder, and run."""

import json
from functools import cache
from pathlib import Path

import pandas as pd
import pytest

from regpipe.report.export.results_json import as_data
from regpipe.report.render.jinja import Template
from regpipe.runner import run
from regpipe.study.project import project_of
from regpipe.study.study import load_study

ROOT = Path(__file__).parent.parent
STUDIES = ROOT / "studies"
EXAMPLES = sorted(path.stem for path in STUDIES.glob("*.yaml"))


def write_study(folder, data, **keys):
    """`data` is a DataFrame, a dict of columns, a path, or the name of an example's data."""
    if isinstance(data, str):
        data = STUDIES / "data" / f"{data}.csv"
    elif not isinstance(data, Path):
        pd.DataFrame(data).to_csv(folder / "data.csv", index=False)
        data = "data.csv"
    path = folder / "study.yaml"
    settings = {"data": str(data), "stability": "off", **keys}
    path.write_text(json.dumps(settings, indent=1, ensure_ascii=False), encoding="utf-8")
    return path


def slow(*values):
    """Mark one case of a parametrised test."""
    return pytest.param(*values, marks=pytest.mark.slow)


def template_in(folder, name="report.html.j2"):
    return Template(folder / name, project_of(folder))


def result_of(folder, data, **keys):
    return run(load_study(write_study(folder, data, **keys)))


def models_of(result):
    """Give each candidate as results.json has it, by name."""
    return {model["name"]: model for model in as_data(result)["models"]}


@cache
def example(name):
    return run(load_study(STUDIES / f"{name}.yaml"))
