"""Absorbed factors against the same model with those factors written out."""

import numpy as np
import pandas as pd
import pytest

import regpipe
from regpipe.errors import InputError, RegpipeError
from regpipe.models import SharedQR, fit
from regpipe.models.kinds.absorbed import projection
from tests.helpers import result_of

QUICK = {"stability": "off"}


def panel(seed, rows=150):
    """Two unconnected sets of firms and years, a few firms of one row, and a third factor."""
    rng = np.random.default_rng(seed)
    half = rng.integers(2, size=rows)
    firm, year = 12 * half + rng.integers(12, size=rows), 4 * half + rng.integers(4, size=rows)
    firm[:3] = [30, 31, 32]
    size = rng.normal(size=33)[firm]
    x, z = rng.normal(size=(2, rows)) + size
    y = np.exp(0.1 * (x + size + year / 3 + rng.normal(size=rows)))
    return pd.DataFrame(
        {
            **{"firm": [f"f{g}" for g in firm], "year": year, "age": year - firm % 5},
            **{"sector": firm // 4, "shift": rng.integers(3, size=rows), "size": size},
            **{"x": x, "z": z, "y": y, "w": rng.lognormal(size=rows)},
        }
    )


def written_out(factors):
    return " + ".join(f"factor({name})" for name in factors)


def both(data, right, factors, **keys):
    models = {
        "a": f"y ~ {right} | {' + '.join(factors)}",
        "b": f"y ~ {written_out(factors)} + {right}",
    }
    results = regpipe.compare(data, models, **QUICK, **keys).to_dict()
    return sorted(results["models"], key=lambda model: model["name"])


def table(model, keys=("estimate", "se")):
    rows = (row for row in model["coefficients"] if row["term"] in ("x", "z", "x:z"))
    return np.array([[row[key] for key in keys] for row in rows])


@pytest.fixture(params=["inverted", "iterated"])
def solver(request, monkeypatch):
    if request.param == "iterated":
        monkeypatch.setattr(projection, "MOST_INVERTED", 0)


@pytest.mark.usefixtures("solver")
@pytest.mark.parametrize(
    "factors",
    ["firm", "year firm", "firm sector", "firm year shift", "firm year age", "age year firm shift"],
)
@pytest.mark.parametrize("seed", range(2))
def test_equals_least_squares_written_out(factors, seed):
    keys = {"weights": "w"} if seed else {}
    own, plain = both(panel(seed), "x * z + offset(w / 9)", factors.split(), **keys)
    assert [row["term"] for row in own["coefficients"]] == ["x", "z", "x:z"]
    assert (own["k"], own["df_resid"]) == (plain["k"], plain["df_resid"])
    for key in ("aic", "bic", "sigma", "r2", "adj_r2", "rmse"):
        assert own[key] == pytest.approx(plain[key], rel=1e-8)
    keys = ("estimate", "se", "p")
    np.testing.assert_allclose(table(own, keys), table(plain, keys), rtol=1e-7)
    for mine, theirs in zip(own["anova"], plain["anova"][-3:], strict=True):
        assert mine["f"] == pytest.approx(theirs["f"], rel=1e-6)


@pytest.mark.parametrize(
    "errors", ["hc0", "hc1", "hc2", "hc3", {"cluster": ["firm"]}, {"cluster": ["sector"]}]
)
def test_robust_errors_equal_those_written_out(errors):
    own, plain = both(
        panel(3), "x + z", ["firm", "year", "shift"], standard_errors=errors, weights="w"
    )
    np.testing.assert_allclose(table(own), table(plain), rtol=1e-7)


@pytest.mark.parametrize("scale", ["log", "sqrt", "boxcox"])
def test_scales_and_leave_one_out(scale):
    own, plain = both(panel(4)[3:], "x", ["firm", "year"], responses=[scale])
    for key in ("aic", "rmse", "loocv_rmse"):
        assert own[key] == pytest.approx(plain[key], rel=1e-6)


def test_predictions_need_known_and_linked_levels():
    cells = [("f1", 2), ("f13", 5), ("new", 2), ("f1", 5)]
    new = [{"firm": firm, "year": year, "x": 0.5} for firm, year in cells]
    own, plain = both(panel(5), "x", ["firm", "year"], predict=new, standard_errors="classical")
    for mine, theirs in zip(own["predictions"][:2], plain["predictions"], strict=False):
        for key in ("fit", "ci_low", "pi_high"):
            assert mine[key] == pytest.approx(theirs[key], rel=1e-8)
    for row in own["predictions"][2:]:
        assert row["fit"] is None
        assert "no estimate of the absorbed effect" in row["reason"]


def test_a_predictor_that_is_constant_within_groups_is_named():
    result = regpipe.compare(panel(6), {"m": "y ~ size + x | firm"}, **QUICK).to_dict()
    assert result["models"][0]["absorbed"]["terms"] == ["size"]
    assert any("size is absorbed" in warning["text"] for warning in result["warnings"])
    assert [found["predictor"] for found in result["findings"]] == ["x"]


def test_resample_counts_are_repeated_rows(tmp_path):
    result = result_of(tmp_path, panel(7), models={"m": "y ~ x | firm + year"}, **QUICK)
    model, sample = result.chosen.fit.model, result.qr.sample
    rows, counts = np.arange(0, 150, 2), np.arange(75) % 3 + 1
    counted = fit(model, SharedQR(sample.take(rows, counts.astype(float))))
    repeated = fit(model, SharedQR(sample.take(np.repeat(rows, counts))))
    assert counted.likelihood.value == pytest.approx(repeated.likelihood.value)
    assert counted.df_resid == repeated.df_resid


@pytest.mark.parametrize("errors", ["classical", "hc1"])
def test_nested_tests(tmp_path, errors):
    def tests(firm, both):
        models = {"plain": "y ~ x", "firm": f"y ~ x {firm}", "two": f"y ~ x {both}"}
        models["wide"] = f"y ~ x * z {both}"
        pairs = [["two", "wide"], ["plain", "firm"], ["firm", "wide"]]
        keys = {"nested_tests": pairs, "standard_errors": errors, **QUICK}
        return result_of(tmp_path, panel(8), models=models, **keys).nested_tests

    own, plain = tests("| firm", "| firm + year"), tests("+ firm", "+ firm + factor(year)")
    for mine, theirs in zip(own[: 3 if errors == "classical" else 1], plain, strict=False):
        assert mine.test.df == theirs.test.df
        assert mine.test.p == pytest.approx(theirs.test.p, rel=1e-6)
    assert errors == "classical" or "robust errors give no test" in own[1].reason


def test_nesting_is_by_span(tmp_path):
    models = {"firm": "y ~ x | firm", "sector": "y ~ x | sector", "year": "y ~ x | year"}
    pairs = [["sector", "firm"], ["year", "firm"]]
    nested, crossed = result_of(
        tmp_path, panel(8), models=models, nested_tests=pairs, **QUICK
    ).nested_tests
    assert nested.test.df == 27 - 8
    assert "neither" in crossed.reason


@pytest.mark.parametrize("kind", ["subsets", "stepwise"])
def test_searches_keep_the_factors(kind):
    def best(spec):
        keys = {"criteria": ["aicc"], **QUICK}
        return regpipe.compare(panel(9), {"m": spec}, **keys).to_dict()["models"][0]

    own = best({kind: "y ~ x + z + w + size | firm"})
    plain = best({kind: "y ~ firm + x + z + w + size", "keep": ["firm"]})
    assert own["aicc"] == pytest.approx(plain["aicc"])


def test_folds_by_an_absorbed_group_give_no_error(tmp_path):
    models = {"within": "y ~ x | firm", "pooled": "y ~ x"}
    result = result_of(tmp_path, panel(1), models=models, group="firm", criteria=["cv"], **QUICK)
    assert "hold out whole levels of firm" in result.models[1].standing.reason


def test_a_search_by_such_folds_does_not_start(tmp_path):
    models = {"m": {"subsets": "y ~ x + z | firm", "by": "cv"}}
    with pytest.raises(RegpipeError, match="hold out whole levels of firm"):
        result_of(tmp_path, panel(1), models=models, group="firm")


def test_serial_errors_decide_the_clusters():
    rng, (firm, year) = np.random.default_rng(0), np.indices((8, 40))
    x, y = rng.normal(size=firm.shape), rng.normal(size=firm.shape).cumsum(axis=1)
    data = pd.DataFrame({"firm": firm.flat, "year": year.flat, "x": x.flat, "y": y.flat})
    shuffled = data.sample(frac=1, random_state=0)
    found = regpipe.compare(shuffled, {"m": "y ~ x | year + firm"}, **QUICK).to_dict()
    assert any("Within each level of firm" in warning["text"] for warning in found["warnings"])
    assert [by["column"] for by in found["findings_errors"]["by"]] == ["firm"]


def test_report_and_next_run(tmp_path):
    for rows in (120, 150):
        result = regpipe.compare(panel(1)[:rows], {"m": "y ~ x + size | firm + year"}, **QUICK)
        assert result.write(tmp_path, ["html"]).exit_code == 0
    page = " ".join(next(tmp_path.glob("report.html")).read_text().split())
    for words in ("Within <em>R</em>", "none moved by more than chance", "are not scored"):
        assert words in page
    assert "(Intercept)" not in page


def test_findings_cluster_by_the_absorbed_factor_in_any_order():
    for factors in ("firm + year", "year + firm"):
        found = regpipe.compare(panel(2), {"m": f"y ~ x | {factors}"}, **QUICK).to_dict()
        assert [by["column"] for by in found["findings_errors"]["by"]] == ["firm"]


@pytest.mark.parametrize("rows", [600, 12_000])
def test_a_curve_within_groups_is_found(tmp_path, rows):
    rng, firm = np.random.default_rng(0), np.arange(rows) % (rows // 3)
    x = rng.normal(size=rows) + 5 * rng.normal(size=rows)[firm]
    for bend, level in ((0, "fine"), (0.1, "problem")):
        data = pd.DataFrame({"firm": firm, "x": x, "y": x + bend * x**2 + rng.normal(size=rows)})
        checks = result_of(tmp_path, data, models={"m": "y ~ x | firm"}, **QUICK).assumptions
        assert next(check.level for check in checks if check.name == "linearity") == level


def test_a_fit_that_did_not_converge_is_not_ranked(tmp_path, monkeypatch):
    monkeypatch.setattr(projection, "MOST_INVERTED", 0)
    monkeypatch.setattr(projection, "MOST_STEPS", 1)
    with pytest.raises(RegpipeError, match="did not converge"):
        result_of(tmp_path, panel(1), models={"m": "y ~ x | firm + year"})


def test_other_families_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"absorbed only by least squares.*factor\(g\)"):
        result_of(tmp_path, panel(1), models={"m": "shift ~ x | firm"}, family="poisson")
