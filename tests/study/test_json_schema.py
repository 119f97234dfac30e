import pytest
import yaml
from jsonschema import Draft202012Validator

from regpipe.study.json_schema import json_schema
from regpipe.study.study import load_study
from tests.helpers import ROOT, STUDIES
from tests.study.editor import as_an_editor_reads

STUDY = Draft202012Validator(json_schema())
START = "data: d.csv\nmodels: {null: y ~ 1}\n"


def test_both_schemas_are_well_formed_and_describe_their_keys():
    for kind in ("study", "pipeline"):
        Draft202012Validator.check_schema(json_schema(kind))
    assert "The first one ranks" in json_schema()["properties"]["criteria"]["description"]


def test_the_examples_and_their_pipeline_are_valid():
    for path in STUDIES.glob("*.yaml"):
        STUDY.validate(as_an_editor_reads(path.read_text("utf-8")))
    pipeline = yaml.safe_load((ROOT / "pipeline.yaml").read_text("utf-8"))
    Draft202012Validator(json_schema("pipeline")).validate(pipeline)


@pytest.mark.parametrize(
    "line",
    [
        "date: 2024",
        "title:",
        "center: x",
        "criteria: AIC",
        "family: Gamma",
        "choose: null",
        "nested_tests: [[null, 2]]",
        "columns: {x: {levels: [5, 6], reference: 5, missing: -9999, recode: {1: yes}}}",
        "derive: {one: 1}",
        "predict: [{x: 1.5, hot: true, z: null}]",
        "predict: new.csv",
        "stability: off",
        "stability: {budget: 0.5}",
        "report: {detail: all, sections: answer}",
        "checks: {max_rows_dropped: 5%, signs: {x: +}}",
    ],
)
def test_what_regpipe_accepts_an_editor_accepts(line, tmp_path):
    (tmp_path / "s.yaml").write_text(START + line)
    load_study(tmp_path / "s.yaml")
    STUDY.validate(as_an_editor_reads(START + line))


@pytest.mark.parametrize(
    "text",
    [
        START + "critera: [aic]",
        START + "criteria: [aik]",
        START + "seed: many",
        START + "nested_tests: [a, b]",
        "data: d.csv\nmodels: {a: {formula: y ~ x, top: 2}}",
        "models: {a: y ~ x}",
    ],
)
def test_an_editor_sees_mistakes(text):
    assert not STUDY.is_valid(as_an_editor_reads(text))
