"""`focus`: what searches keep, which model the estimate rests on, and what page one says."""

import re
import subprocess

import numpy as np
import pandas as pd
import pytest

from regpipe.errors import InputError
from regpipe.report.export.r.script import r_files
from regpipe.report.export.results_json import as_data
from regpipe.report.outline import report
from regpipe.report.render.pages import to_draft
from tests.helpers import result_of


def rows():
    rng = np.random.default_rng(5)
    z, a, b, noise = rng.normal(size=(4, 150))
    x, g = z + rng.normal(size=150), np.arange(150) % 15
    frame = pd.DataFrame({"x": x, "z": z, "a": a, "b": b, "g": g, "y": 20 + 2 * z + noise + g / 9})
    return frame.assign(f=rng.choice(list("pqr"), 150), event=(frame.y > 21).astype(int))


def run(folder, models, **keys):
    keys = {"focus": "x", "standard_errors": "classical"} | keys
    return result_of(folder, rows(), models=models, **keys)


def text_of(result):
    page = to_draft(report(result)).split("<main>")[1]
    return " ".join(re.sub("<[^>]+>", "", page).split())


def slope(folder, formula):
    return as_data(run(folder, {"m": formula}, focus=[]))["models"][0]["coefficients"][1]


@pytest.mark.parametrize("kind", ["stepwise", "subsets", "ladder"])
def test_it_is_kept_and_estimated_with_all_that_was_on_offer(tmp_path, kind):
    result = run(tmp_path, {"m": {kind: "y ~ x + z + a + b"}}, criteria="bic")
    data = as_data(result)
    assert all("x" in model["terms"] for model in data["models"])
    assert set(data["models"][0]["terms"]) == {"x", "z"}
    full, crude = slope(tmp_path, "y ~ x + z + a + b"), slope(tmp_path, "y ~ x")
    (focus,), (first, second) = data["focus"], data["findings"]
    for key in ("estimate", "ci_low", "ci_high", "p"):
        assert focus[key] == first[key] == pytest.approx(full[key])
        assert focus[f"crude_{key}"] == pytest.approx(crude[key])
    assert (first["errors"], first["clear"]) == ("classical", False)
    assert (second["errors"], second["clear"]) == ("classical+bonferroni", True)
    assert result.effects.survivors.offered == 3
    assert focus["movement"] in ("weaker", "reversed")
    assert re.search(r"\? x: .*?adjusted for z, a and b", text_of(result))


def test_written_rivals_are_put_back_unless_the_author_chose(tmp_path):
    models = {"some": "y ~ x + z", "more": "y ~ x + z + a", "other": "y ~ x + z + b"}
    for order in (models, dict(reversed(models.items()))):
        (focus,) = as_data(run(tmp_path, order, criteria="bic"))["focus"]
        assert focus["adjusted_for"] == ["z", "a", "b"]
    assert as_data(run(tmp_path, models, choose="some"))["focus"][0]["adjusted_for"] == ["z"]


def test_the_report_says_when_the_chosen_model_lacks_it(tmp_path):
    result = run(tmp_path, {"without": "y ~ z", "with": "y ~ x + z"}, choose="without")
    (focus,) = as_data(result)["focus"]
    assert not focus["in_chosen"]
    assert focus["estimate"] == pytest.approx(slope(tmp_path, "y ~ x + z")["estimate"])
    assert "The chosen model leaves out x, so it was added" in text_of(result)


def test_too_few_rows_to_put_all_back_give_no_finding(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(1).normal(size=(20, 18))).add_prefix("v")
    frame["y"] = 5 * frame.v0 + np.random.default_rng(2).normal(size=20)
    models = {"m": {"subsets": "y ~ .", "max_terms": 2}}
    result = result_of(tmp_path, frame, models=models, focus="v0", hypotheses={"h": "v0"})
    assert not as_data(result)["focus"][0]["clear"]
    assert as_data(result)["hypotheses"][0]["rejected"] is None
    assert "too few rows to adjust" in text_of(result)
    brief = result_of(tmp_path, frame, models=models, focus="v0", report={"brief": True})
    assert "These may be too narrow" in text_of(brief)


@pytest.mark.parametrize(
    ("model", "keys"),
    [
        ("y ~ x + f + z", {"responses": ["log", "boxcox"], "standardize": ["x"]}),
        ("y ~ poly(x, 2) + f + z", {"group": "g"}),
        ("y ~ x * f + z", {"weights": "g + 1", "time": "a"}),
        ("y ~ x + f + z + (1 | g)", {}),
        ("y ~ x + f + z | g", {}),
        ("event ~ x + f + z", {"family": "binomial", "link": "probit"}),
        ("event ~ x + f + z", {"family": "binomial", "test": 0.2}),
        ({"stepwise": "y ~ (x + f + z)^2"}, {}),
        ({"formula": "y ~ x + f + z", "method": "robust"}, {}),
        ({"formula": "y ~ x + f + z", "method": "quantile"}, {}),
    ],
)
def test_with_other_kinds_and_keys(tmp_path, model, keys):
    extras = "anova_type2 anova_type3 correlations scatterplots partial_residuals added_variables"
    keys = keys | {"focus": ["x", "f"], "hypotheses": {"h": "fq = fr"}, "standard_errors": "auto"}
    result = run(tmp_path, {"m": model}, report={"extras": extras.split()}, **keys)
    data = as_data(result)
    assert {row["predictor"] for row in data["focus"]} == {"x", "f"}
    assert all(row["crude_ci_low"] < row["crude_ci_high"] for row in data["focus"])
    assert all(row["ci_low"] < row["estimate"] < row["ci_high"] for row in data["focus"])
    assert all(18 < m["response"] < 23 or 0 < m["response"] < 1 for m in data["marginal_means"])
    assert data["pairwise"][2]["name"] == "q - r"
    assert 0 < data["hypotheses"][0]["p"] <= 1
    assert "Crude and adjusted comparisons" in text_of(result)
    assert b"refit: " in r_files(result)["reproduce.R"]


@pytest.mark.parametrize(
    ("focus", "message"), [("xx", "Did you mean 'x'"), ("a", "'a' is not a term of any model")]
)
def test_a_wrong_focus_is_refused_at_its_line(tmp_path, focus, message):
    with pytest.raises(InputError, match=rf"study.yaml:\d+: .*{message}"):
        run(tmp_path, {"m": "y ~ x + z"}, focus=focus)


def test_imputed_data_sets_are_pooled_for_both_estimates(tmp_path):
    frame = rows()
    frame.loc[::4, "x"] = np.nan
    keys = {"impute": "multiple", "standard_errors": "classical", "choose": "full"}
    models = {"full": "y ~ x + z + f * a", "alone": "y ~ x"}
    data = as_data(result_of(tmp_path, frame, models=models, focus=["x", "f"], **keys))
    slopes = {model["name"]: model["coefficients"][1] for model in data["models"]}
    assert data["focus"][0]["ci_low"] == pytest.approx(slopes["full"]["ci_low"])
    assert data["focus"][0]["crude_ci_low"] == pytest.approx(slopes["alone"]["ci_low"])
    assert len(data["models"][0]["anova_type3"]) == 5


def test_a_model_without_intervals_says_so(tmp_path):
    result = run(
        tmp_path, {"m": {"formula": "y ~ x + z", "method": "lasso"}}, hypotheses={"h": "x"}
    )
    assert "no estimate with an interval for x" in text_of(result)
    assert "could not be tested" in text_of(result)


def test_an_ordinal_mean_has_the_interval_of_a_prediction(tmp_path):
    frame = rows().assign(y=np.digitize(rows().y, [19, 21, 23]))
    keys = {"family": "ordinal", "focus": "f", "predict": [{"f": "p", "z": frame.z.mean()}]}
    data = as_data(result_of(tmp_path, frame, models={"m": "y ~ f + z"}, **keys))
    mean, (predicted,) = data["marginal_means"][0], data["models"][0]["predictions"]
    assert mean["response_low"] == pytest.approx(predicted["ci_low"])


def test_a_crude_estimate_has_no_other_predictor_of_zeros(tmp_path):
    def focus(zero):
        model = {"formula": "n ~ f", "family": "poisson", "zero_inflation": zero}
        frame = rows().assign(n=np.random.default_rng(0).poisson(4, 150) * (rows().y > 19))
        return as_data(result_of(tmp_path, frame, models={"m": model}, focus="f"))["focus"][0]

    assert focus("~ z")["crude_estimate"] == pytest.approx(focus("~ 1")["estimate"])


@pytest.mark.r
@pytest.mark.parametrize(
    ("model", "keys"),
    [
        ({"stepwise": "y ~ x + f + z + a"}, {}),
        ("y ~ x + f * z", {"standard_errors": "hc1", "level": 0.9}),
        ("event ~ x + f + offset(a)", {"family": "binomial"}),
    ],
)
def test_the_r_script_repeats_them(tmp_path, model, keys):
    result = run(
        tmp_path, {"m": model}, focus="f", hypotheses={"h": ["fq = fr", "x = 0.1"]}, **keys
    )
    for name, content in r_files(result).items():
        (tmp_path / name).write_bytes(content)
    done = subprocess.run(["Rscript", "reproduce.R"], cwd=tmp_path, capture_output=True, text=True)
    assert "Error" not in done.stderr
    data, asked = as_data(result), done.stdout.split("==== Hypothesis")[1]
    printed = np.array(re.findall(r"-?\d+\.\d+(?:e-\d+)?", asked), dtype=float)
    (hypothesis,) = data["hypotheses"]
    wanted = [hypothesis["p_after_selection"] or hypothesis["p"]]
    wanted += [row[key] for row in data["marginal_means"] for key in ("estimate", "se")]
    for value in [*wanted, *(row["p"] for row in data["pairwise"])]:
        assert np.isclose(printed, value, rtol=1e-3, atol=1e-7).any()


def test_collinearity_is_not_cured_by_dropping_it(tmp_path):
    frame = rows().assign(twin=lambda d: d.a + 0.05 * d.b)

    def remedy(*focus):
        result = result_of(tmp_path, frame, models={"m": "y ~ z + a + twin"}, focus=[*focus])
        return next(c.remedy for c in result.assumptions if c.name == "collinearity")

    assert "without twin." in remedy("a")
    assert "without a." in remedy("twin")
    assert remedy("a", "twin").startswith("Keep them")


def test_a_brief_report_says_that_it_is_adjusted(tmp_path):
    brief = {"report": {"brief": True}}
    assert "are otherwise alike" in text_of(run(tmp_path, {"m": "y ~ x + z"}, **brief))
    assert "are otherwise alike" not in text_of(run(tmp_path, {"m": "y ~ x"}, **brief))


def test_a_bare_coefficient_is_written_as_an_equation(tmp_path):
    result = run(tmp_path, {"m": "y ~ x + z"}, hypotheses={"h": ["x", "z = 2"]})
    assert "joint hypothesis that x = 0 and z = 2 at" in text_of(result)
