import numpy as np
import pandas as pd
import pytest

from regpipe.models.qr import SharedQR
from regpipe.selection import validation
from regpipe.selection.comparison import compare
from regpipe.selection.stability import Bootstrap
from tests.helpers import example, models_of, result_of

ONLY_VALIDATE = {"resamples": 0}


def noise(seed, rows=100, columns=30):
    values = np.random.default_rng(seed).normal(size=(rows, columns + 1))
    return pd.DataFrame(values, columns=["y", *(f"x{i}" for i in range(columns))])


def test_stepwise_finds_significance_in_pure_noise_and_the_report_is_not_fooled(tmp_path):
    significant = exposed = 0
    for seed in range(12):
        models = {"step": {"stepwise": "y ~ ."}}
        result = result_of(tmp_path, noise(seed), models=models, stability=ONLY_VALIDATE)
        significant += models_of(result)["step"]["f_p"] < 0.05
        exposed += any(c.kind.endswith("better than null") for c in result.warnings)
        assert result.stability.validation.honest.rmse > result.stability.validation.apparent
    assert significant >= 11
    assert exposed == 12


def test_a_strong_signal_is_always_kept_and_beats_the_null_model(tmp_path):
    data = noise(0, columns=5).eval("y = y + 2 * x0")
    result = result_of(
        tmp_path, data, models={"s": {"subsets": "y ~ ."}}, stability={"resamples": 50}
    )
    drawn = result.stability.bootstrap
    assert drawn.terms["x0"] == 1
    assert 0 < drawn.terms["x1"] < 1
    assert sum(win.share for win in drawn.wins) == pytest.approx(1)
    assert any(win.name is None for win in drawn.wins)  # The search really was repeated.
    assert result.stability.validation.beats_null


@pytest.mark.parametrize(
    ("by", "keys"),
    [
        ("bic", {"criteria": ["bic"]}),
        ("aicc", {"criteria": ["aicc"], "responses": ["identity", "log"]}),
        ("bic", {"criteria": ["aic"]}),  # A runner-up can win.
        ("aic", {"criteria": ["aic"], "responses": ["boxcox"]}),
    ],
)
def test_validation_is_the_same_as_if_every_fold_kept_its_runners_up(
    tmp_path, monkeypatch, by, keys
):
    data = noise(4, 40, 7).eval("y = exp(y / 2 + x0 / 4 + x1 / 5)").eval("x2 = x0 + x1")
    keys = {"models": {"s": {"subsets": "y ~ .", "top": 6, "by": by}}, **keys}
    found = result_of(tmp_path, data, stability=ONLY_VALIDATE, **keys).stability.validation
    monkeypatch.setattr(validation, "without_runners_up", lambda search, _: search)
    wanted = result_of(tmp_path, data, stability=ONLY_VALIDATE, **keys).stability.validation
    assert (found.honest.rmse, found.gain) == pytest.approx((wanted.honest.rmse, wanted.gain))


@pytest.mark.parametrize("family", ["gaussian", "gamma"])
def test_a_resample_by_counts_equals_a_file_with_the_rows_repeated(tmp_path, family):
    data = noise(3, 40, 3).eval("y = exp(y / 3 + x0 / 2)").eval("w = 1 + abs(x2)")
    keys = {
        "models": {"a": "y ~ x0", "b": {"stepwise": "y ~ x0 * x1"}},
        "responses": ["identity", "log", "boxcox"],
        "weights": "w",
        "family": family,
        "link": "identity" if family == "gaussian" else "log",
    }
    counts = np.random.default_rng(0).multinomial(40, np.full(40, 1 / 40))
    result = result_of(tmp_path, data, **keys)
    drawn = result.dataset.sample.take(np.flatnonzero(counts), counts[counts > 0].astype(float))
    found = compare(result.plan.selection, SharedQR(drawn)).standings
    repeated = models_of(result_of(tmp_path, data.loc[data.index.repeat(counts)], **keys))
    assert {s.name: s.values["aic"] for s in found} == pytest.approx(
        {name: model["aic"] for name, model in repeated.items()}
    )


def test_copies_of_one_model_share_their_wins(tmp_path):
    data = noise(1, columns=2).eval("y = y + x0")
    models = {"null": "y ~ 1", "one": "y ~ x0", "same": "y ~ I(2 * x0)"}
    result = result_of(tmp_path, data, models=models, stability={"resamples": 30})
    assert [(win.name, win.share) for win in result.stability.bootstrap.wins] == [("one", 1)]


def test_a_skipped_bootstrap_names_a_budget_that_runs_it(tmp_path):
    keys = {"models": {"a": "y ~ x0", "b": "y ~ ."}}
    skipped = result_of(tmp_path, noise(2), stability={"budget": 0.001}, **keys).stability.bootstrap
    budget = skipped.rpartition("budget: ")[2].rstrip("}`.")
    again = result_of(tmp_path, noise(2), stability={"budget": budget}, **keys)
    assert isinstance(again.stability.bootstrap, Bootstrap)


def test_a_real_effect_on_the_log_scale_is_not_disowned(tmp_path):
    keys = {"models": {"step": {"stepwise": "log(y) ~ ."}}, "stability": ONLY_VALIDATE}
    for seed in range(8):
        data = noise(seed, columns=4).eval("y = exp(1.5 * y + 1.5 * x0)")
        assert result_of(tmp_path, data, **keys).stability.validation.verdict == "better"


def test_a_difference_from_the_null_within_the_noise_is_called_neither_way():
    result = example("absences")
    checked = result.stability.validation
    assert 0 < checked.gain < checked.gain_margin
    assert (checked.verdict, checked.beats_null) == ("cannot tell", False)
    assert not [w for w in result.warnings if w.kind.endswith("better than null")]


@pytest.mark.parametrize("key", ["time", "group"])
def test_a_single_candidate_gets_its_held_out_error_in_any_order_of_the_rows(tmp_path, key):
    step = np.arange(120) // (1 if key == "time" else 10)
    level = np.random.default_rng(0).normal(size=120).cumsum()[step]
    data = noise(4, 120, 1).assign(k=step, y=lambda d: d.y / 5 + level)
    keys = {"models": {"m": "y ~ x0 + poly(k, 2)"}, key: "k"}
    result = result_of(tmp_path, data, **keys)
    shuffled = result_of(tmp_path, data.sample(frac=1, random_state=1), **keys)
    assert result.stability.held_out.rmse == pytest.approx(shuffled.stability.held_out.rmse)
    assert result.stability.held_out.rmse > 1.2 * result.chosen.detail.diagnostics.loocv_rmse


def exposed(rows=80):
    rng = np.random.default_rng(5)
    data = noise(5, rows, 3).assign(holders=rng.uniform(10, 900, rows))
    return data.assign(y=rng.poisson(0.1 * data.holders))


def test_the_null_model_keeps_the_offset_so_an_exposure_is_no_achievement(tmp_path):
    models = {n: f"y ~ {n} + offset(log(holders))" for n in ("x0", "x1")}
    result = result_of(
        tmp_path, exposed(), models=models, family="poisson", stability=ONLY_VALIDATE
    )
    checked = result.stability.validation
    assert checked.null.rmse == pytest.approx(np.sqrt(exposed().y.mean()), rel=0.2)
    assert checked.null_is == "the offset"


def test_a_search_is_validated_once_whatever_the_budget(tmp_path):
    models = {"step": {"stepwise": "y ~ ."}}
    small, large = (
        result_of(tmp_path, noise(2, columns=5), models=models, stability=ONLY_VALIDATE | budget)
        for budget in ({"budget": 1e-6}, {"budget": 100})
    )
    assert small.stability.validation.repeats == 1
    assert small.stability.validation == large.stability.validation
