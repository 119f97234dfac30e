"""The lasso, ridge and the elastic net: against glmnet, and in a study."""

import json
import os
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regpipe
from regpipe.errors import InputError
from regpipe.models import SharedQR, fit
from regpipe.planning.plan import plan
from regpipe.report.export.results_json import as_data
from regpipe.report.files import render
from regpipe.selection.cross_validation import splits
from regpipe.study.study import load_study
from tests.helpers import ROOT, models_of, result_of, write_study

GOLDEN = Path(os.environ.get("GLMNET_CASES", ROOT / "tests" / "golden" / "penalised.json"))
CASES = json.loads(GOLDEN.read_text())
QUICK = {"cv": {"repeats": 1}}


def entry(formula="y ~ .", method="lasso", given=None, **keys):
    return {"formula": formula, "method": method, **keys} | ({"lambda": given} if given else {})


def sparse(rows=80, columns=6, seed=0):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    return x.assign(y=10 + 2 * x.x0 - x.x1 + rng.normal(size=rows))


def planned(folder, data, model, **keys):
    made = plan(load_study(write_study(folder, data, models={"m": model}, **keys)))
    return made.selection.entrants[0].model, SharedQR(made.dataset.sample), made.selection.splitting


def keys_of(case):
    model = entry(case["formula"], "elastic_net", case["lambda"], alpha=case["alpha"])
    return model, {"family": case["family"], "weights": "w", "group": "fold"}


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['family']}-{case['alpha']}")
def test_estimates_and_the_validation_curve_are_glmnets(tmp_path, case):
    model, keys = keys_of(case)
    model, qr, _ = planned(tmp_path, case["data"], model, **keys)
    found = fit(model, qr)
    theirs = np.array([case["estimates"][name] for name in model.design.names])
    units = np.where(found.spreads, found.spreads, 1)
    assert found.all_estimates * units == pytest.approx(theirs * units, rel=1e-5, abs=1e-5)
    assert ((found.all_estimates == 0) == (theirs == 0)).all()
    curve, golden = found.path(qr).curve, case["curve"]
    assert curve.lambdas[0] == pytest.approx(golden["lambdas"][0], rel=1e-5)
    for name in ("loss", "se"):  # A fold's path is interpolated between λs of its own.
        ours = np.interp(-np.log(golden["lambdas"]), -np.log(curve.lambdas), getattr(curve, name))
        assert ours == pytest.approx(golden[name], abs=0.01 * max(golden["loss"]))


def test_the_held_out_rows_have_no_say_in_lambda(tmp_path):
    def first_fold(data):
        model, qr, splitting = planned(tmp_path, data, entry())
        fit(model, qr)
        training, test = next(splits(qr, splitting, 0))
        return fit(model, training), test.index

    data = sparse()
    before, held_out = first_fold(data)
    data.loc[held_out, "y"] = 100 * data.x5
    after, _ = first_fold(data)
    assert after.lambda_ == before.lambda_
    assert after.parameters() == before.parameters()


def test_inner_folds_keep_groups_whole_and_never_look_ahead(tmp_path):
    data = sparse().assign(unit=np.random.default_rng(1).permutation(80) // 2)
    for key in ("group", "time"):
        model, qr, splitting = planned(tmp_path, data, entry("y ~ x0 + x1"), **{key: "unit"})
        for rows in (qr, next(splits(qr, splitting, 0))[0]):
            parts, pairs = model.folds(rows)
            units = [set(data.unit[part.sample.index]) for part in parts]
            assert len(pairs) >= 9
            assert sum(part.sample.rows for part in parts) == rows.sample.rows
            for training, test in pairs:
                seen = set().union(*(units[i] for i in training))
                assert max(seen) < min(units[test]) if key == "time" else not seen & units[test]


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_folds_that_share_their_sums_give_the_curve_of_exact_fits(tmp_path, family):
    data, rng = sparse(4000, 4), np.random.default_rng(2)
    odds = np.exp(data.x0 - data.x1 / 2)
    data["y"] = rng.poisson(odds) if family == "poisson" else rng.binomial(1, odds / (1 + odds))
    model, qr, _ = planned(tmp_path, data, entry(), family=family)
    curve, (parts, pairs) = fit(model, qr).path(qr).curve, model.folds(qr)
    for place in (10, curve.best):
        given = model.estimator.with_options({"lambda_": curve.lambdas[place]})
        total = 0
        for _, test in pairs:
            held = parts[test].sample
            training = qr.sample.take(np.setdiff1d(np.arange(4000), held.index))
            mean = fit(replace(model, estimator=given), SharedQR(training)).predict(held.whole).mean
            total += model.family.loss(data.y.to_numpy(float)[held.index], mean).sum()
        assert curve.loss[place] == pytest.approx(total / 4000, rel=1e-3)


def test_many_blocks_of_rows_give_the_closed_form_of_ridge(tmp_path):
    data = sparse(20_000, 70)
    model, qr, splitting = planned(tmp_path, data, entry(method="ridge", given=0.5))
    training = next(splits(qr, splitting, 0))[0]
    rows = data.iloc[training.sample.index]
    z, y = ((rows - rows.mean()) / rows.std(ddof=0)).to_numpy()[:, :-1], rows.y.to_numpy()
    exact = np.linalg.solve(z.T @ z / len(y) + 0.5 / y.std() * np.eye(70), z.T @ y / len(y))
    found = fit(model, training)
    assert (found.all_estimates * found.spreads)[1:] == pytest.approx(exact)


def test_the_fit_does_not_depend_on_units(tmp_path):
    data = sparse()
    moved = data.assign(x0=1e6 + data.x0 / 100, y=data.y * 1000)
    one, other = (
        result_of(tmp_path, rows, models={"m": entry(method="elastic_net")}, **QUICK).chosen.fit
        for rows in (data, moved)
    )
    assert other.lambda_ == pytest.approx(1000 * one.lambda_)
    assert other.all_estimates[2:] == pytest.approx(1000 * one.all_estimates[2:], rel=1e-5)


def test_a_design_wider_than_least_squares_allows_is_fitted(tmp_path):
    model, qr, _ = planned(tmp_path, sparse(50, 2_100), entry(given=0.7))
    estimates = dict(fit(model, qr).parameters())
    assert len(estimates) == 2_101
    assert estimates["x0"] > 0.5
    assert np.count_nonzero(list(estimates.values())) < 10


def test_a_report_with_more_columns_than_rows_has_effects_and_no_tests(tmp_path):
    new = [{f"x{j}": 0 for j in range(60)}]
    models = {"m": entry(), "plain": "y ~ .", "null": "y ~ 1"}
    result = result_of(tmp_path, sparse(50, 60), models=models, predict=new, **QUICK)
    data, own = as_data(result), models_of(result)["m"]
    assert data["best"] == "m"
    assert {row["p"] for row in [*data["findings"], *own["coefficients"]]} == {None}
    assert [row["predictor"] for row in data["findings"][:2]] == ["x0", "x1"]
    assert own["predictions"][0]["fit"] == pytest.approx(own["coefficients"][0]["estimate"])
    assert own["penalty"]["lambda_1se"] > own["penalty"]["lambda_min"] == own["lambda"]
    page = render(result, ["html"])[0]["report.html"].decode()
    assert f"keeps {own['nonzero']} of the 60 columns" in " ".join(page.split())


def test_an_effect_is_the_ratio_of_two_predictions(tmp_path):
    data = sparse().assign(g=list("ab") * 40)
    data["y"] = np.exp(data.y / 5 + (data.g == "b"))
    new = [{"x0": 0, "g": level} for level in "ab"]
    models = {"m": entry("y ~ x0 + g", given=0.05)}
    result = result_of(tmp_path, data, models=models, responses=["log"], predict=new)
    [found] = [row for row in as_data(result)["findings"] if row["predictor"] == "g"]
    a, b = (row["fit"] for row in models_of(result)["m [log]"]["predictions"])
    assert found["estimate"] == pytest.approx(b / a)
    ratio = f"g: median y is {b / a:.1f} times as high for “b” as for “a”."
    assert found["text"].startswith(f"{ratio} In a typical case that is ")


@pytest.mark.parametrize(
    ("response", "given", "name", "words"),
    [
        ("x5 * 0 + noise", None, "penalty", "may be chance"),
        ("y", 1.5, "penalty", "better by more than one standard error"),
        ("(y - 8) ** 2", None, "curvature", "is beyond chance"),
    ],
)
def test_a_check_finds_its_fault(tmp_path, response, given, name, words):
    data = sparse(200).assign(noise=np.random.default_rng(9).normal(size=200))
    data = data.assign(y=data.eval(response)).drop(columns="noise")
    result = result_of(tmp_path, data, models={"m": entry(given=given)}, **QUICK)
    [check] = [check for check in result.assumptions if check.name == name]
    assert check.level != "fine"
    assert words in check.reason


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (entry("y ~ x0 | x1"), "takes no terms with a"),
        (entry(family="gamma"), "gaussian, binomial and poisson"),
        (entry(alpha=0.5), "`alpha` is not an option"),
        ({"subsets": "y ~ .", "method": "ridge"}, "Write `formula` in place of `subsets`"),
    ],
)
def test_what_a_penalty_cannot_go_with_is_refused(tmp_path, model, message):
    with pytest.raises(InputError, match=message):
        result_of(tmp_path, sparse(), models={"m": model})


def test_multiple_imputation_names_the_key_that_works(tmp_path):
    data = sparse()
    data.loc[::7, "x1"] = np.nan
    with pytest.raises(regpipe.RegpipeError, match="impute: simple"):
        result_of(tmp_path, data, models={"m": entry(given=0.1)}, impute="multiple")


def test_the_first_page_says_what_was_kept_and_the_largest_effect(tmp_path):
    result = result_of(tmp_path, sparse(), models={"m": entry(given=0.4)}, **QUICK)
    page = " ".join(render(result, ["html"])[0]["report.html"].decode().split())
    first = page.partition("How firm is the choice?")[0]
    assert "keeps 2 of the 6 columns" in first
    assert "<strong>x0</strong>: mean <em>y</em> is" in first


def test_the_api_draws_the_path_and_the_validation_curve(tmp_path):
    result = regpipe.Result(result_of(tmp_path, sparse(), models={"m": entry()}, **QUICK))
    for figure in (result.chosen.plot(["path", "validation"]), result.figure("penalty")):
        assert [axes.get_ylabel() for axes in figure.axes] == [
            "Coefficient × SD",
            "Mean squared error",
        ]


@pytest.mark.r
@pytest.mark.parametrize("case", [CASES[0], CASES[7], CASES[11]], ids=lambda case: case["family"])
def test_the_r_script_repeats_the_estimates(tmp_path, case):
    model, keys = keys_of(case)
    result = result_of(tmp_path, case["data"], models={"m": model}, **keys, **QUICK)
    for name, content in render(result, ["r"])[0].items():
        (tmp_path / name).write_bytes(content)
    code = 'source("reproduce.R"); write(coef(fits$m), "estimates.txt", 1)'
    subprocess.run(["Rscript", "-e", code], cwd=tmp_path, check=True, capture_output=True)
    found = result.chosen.fit
    units = np.where(found.spreads, found.spreads, 1)
    theirs = np.loadtxt(tmp_path / "estimates.txt")
    assert found.all_estimates * units == pytest.approx(theirs * units, rel=1e-3, abs=1e-4)
