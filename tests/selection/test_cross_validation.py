import numpy as np
import pandas as pd
import pytest

from regpipe.errors import InputError
from regpipe.models.qr import SharedQR
from regpipe.selection.cross_validation import fold_se, splits
from tests.helpers import models_of, result_of


def panel(seed=0, groups=12, each=5):
    rng, n = np.random.default_rng(seed), groups * each
    data = pd.DataFrame({"x": rng.normal(size=n), "who": np.repeat(np.arange(groups), each)})
    data["w"] = rng.uniform(0.5, 2, n)
    return data.assign(y=np.exp(1 + 0.5 * data.x + rng.normal(0, 0.3, n))).sample(
        frac=1, random_state=1
    )


def folds_of(result, repeat=0):
    pairs = splits(SharedQR(result.dataset.sample), result.plan.selection.splitting, repeat)
    return [(training.sample.index, test.index) for training, test in pairs]


def test_cv_error_equals_refitting_each_fold_by_hand(tmp_path):
    data = panel()
    keys = {"criteria": ["cv"], "weights": "w", "cv": {"folds": 5, "repeats": 2}}
    result = result_of(tmp_path, data, models={"m": "log(y) ~ x"}, **keys)
    x, y, w, sums, weights = data.x.values, data.y.values, data.w.values, [], []
    for training, test in folds_of(result, 0) + folds_of(result, 1):
        line = np.polyfit(x[training], np.log(y[training]), 1, w=np.sqrt(w[training]))
        ratios = y / np.exp(np.polyval(line, x))
        means = y / ratios * np.average(ratios[training], weights=w[training])
        sums.append(w[test] @ (y - means)[test] ** 2)
        weights.append(w[test].sum())
    rmse = np.sqrt(sum(sums) / sum(weights))
    model = models_of(result)["m"]
    assert model["cv_rmse"] == pytest.approx(rmse)
    se = np.std(np.divide(sums, weights), ddof=1) / np.sqrt(5)
    assert model["cv_se"] == pytest.approx(se / (2 * rmse))


def test_one_fold_for_each_row_is_leave_one_out(tmp_path):
    keys = {"criteria": ["cv", "loocv"], "cv": {"folds": 60, "repeats": 1}}
    model = models_of(result_of(tmp_path, panel(), models={"m": "y ~ poly(x, 2)"}, **keys))["m"]
    assert model["cv_rmse"] == pytest.approx(model["loocv_rmse"])


def test_a_group_is_never_on_both_sides_of_a_fold(tmp_path):
    data = panel()
    folds = folds_of(
        result_of(tmp_path, data, models={"m": "y ~ x"}, cv={"group": "who", "folds": 4})
    )
    who = data.who.values
    assert all(set(who[training]).isdisjoint(who[test]) for training, test in folds)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(data)))


def test_folds_in_time_train_on_the_past_only(tmp_path):
    data = panel()
    folds = folds_of(
        result_of(tmp_path, data, models={"m": "y ~ x"}, cv={"time": "who", "folds": 3})
    )
    assert len(folds) == 3
    assert all(data.who.values[a].max() < data.who.values[b].min() for a, b in folds)


def test_the_seed_fixes_the_folds(tmp_path):
    def error(seed):
        result = result_of(tmp_path, panel(), models={"m": "y ~ x"}, criteria=["cv"], seed=seed)
        return models_of(result)["m"]["cv_rmse"]

    assert error(1) == error(1) != error(2)


def test_too_few_rows_for_the_folds_names_the_line_and_the_fix(tmp_path):
    with pytest.raises(InputError, match=r"study.yaml:\d+: 7 rows .* 10 folds.*folds: 7"):
        result_of(tmp_path, panel().head(7), models={"m": "y ~ x"}, criteria=["cv"])


@pytest.mark.filterwarnings("error")
def test_an_infinite_loss_has_no_standard_error_and_no_warning():
    assert np.isnan(fold_se(np.array([1, np.inf, 2]), np.ones(3), 1))
