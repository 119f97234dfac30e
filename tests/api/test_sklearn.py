import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import regpipe
from regpipe.sklearn import StudyClassifier, StudyRegressor


def simulated(n=120):
    rng = np.random.default_rng(2)
    X = pd.DataFrame({"a": rng.normal(size=n), "b": rng.normal(size=n)}, index=np.arange(n)[::-1])
    return X, np.exp(X.a + rng.normal(0, 0.4, n)), rng.uniform(0.5, 3, n)


X, Y, WEIGHTS = simulated()
LABELS = np.where(Y > 1, "high", "low")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [StudyRegressor(), StudyClassifier()], ids=repr)
def test_scikit_learns_own_checks_pass(estimator):
    check_estimator(estimator)


def test_weighted_fits_equal_scikit_learns():
    ours = StudyRegressor("y ~ x0 + x1").fit(X.to_numpy(), Y, WEIGHTS)
    assert ours.predict(X.to_numpy()) == pytest.approx(
        LinearRegression().fit(X, Y, WEIGHTS).predict(X)
    )
    theirs = LogisticRegression(C=1e12, tol=1e-10).fit(X, LABELS, WEIGHTS)
    ours = StudyClassifier("y ~ .").fit(X, LABELS, WEIGHTS)
    assert ours.predict_proba(X) == pytest.approx(theirs.predict_proba(X), abs=1e-6)
    assert ours.predict(X).tolist() == theirs.predict(X).tolist()


def test_it_predicts_the_mean_of_the_model_that_the_study_chose():
    keys = {"models": {"all": {"ladder": "y ~ a + b"}}, "responses": ["identity", "log"]}
    fitted, result = StudyRegressor(**keys).fit(X, Y), regpipe.compare(X.assign(y=Y), **keys)
    assert fitted.result_.chosen.formula == result.chosen.formula == "log(y) ~ a + b"
    assert fitted.predict(X) == pytest.approx(result.predict(X)["mean"].to_numpy())


def test_it_works_in_pipelines_and_searches():
    ours, theirs = (
        make_pipeline(StandardScaler(), e) for e in (StudyRegressor(), LinearRegression())
    )
    assert cross_val_score(ours, X, Y, cv=3) == pytest.approx(cross_val_score(theirs, X, Y, cv=3))
    search = GridSearchCV(
        StudyClassifier(), {"models": ["y ~ b", "y ~ a"]}, scoring="roc_auc", cv=2
    )
    assert search.fit(X, LABELS).best_estimator_.result_.chosen.formula == "y ~ a"


def test_a_study_file_gets_its_rows_from_x_and_y(tmp_path):
    (study := tmp_path / "s.yaml").write_text(
        "data: absent.csv\nderive: {twice: 2 * a}\ncolumns: {level: {reference: low}}\n"
        "models: {one: level ~ twice, other: level ~ b}\nstability: off\n"
    )
    fitted = StudyClassifier(study=study, criteria="bic").fit(pl.from_pandas(X), LABELS)
    assert fitted.result_.study.spec.criteria == ("bic",)
    # The study models the first class, and the columns still follow `classes_`.
    expected = StudyClassifier("y ~ a").fit(X, LABELS).predict_proba(X)
    assert fitted.predict_proba(pl.from_pandas(X)) == pytest.approx(expected)


@pytest.mark.parametrize("model", ["y ~ a", {"formula": "y ~ a", "method": "robust"}])
def test_a_pickle_predicts_the_same_and_holds_no_rows(model):
    rows, y, _ = simulated(3000)
    fitted = StudyRegressor([model]).fit(rows, y)
    saved = pickle.dumps(fitted)
    assert len(saved) < rows.a.nbytes / 2
    assert pickle.loads(saved).predict(X) == pytest.approx(fitted.predict(X), rel=1e-12)
    assert (pickle.loads(saved).result_, fitted.result_.chosen.formula) == (None, "y ~ a")


def test_a_perfect_fit_predicts_with_a_warning():
    with pytest.warns(UserWarning, match="fits perfectly"):
        fitted = StudyRegressor().fit([[1], [2], [3]], [3, 5, 7])
    assert pickle.loads(pickle.dumps(fitted)).predict([[10]]) == pytest.approx([21])


def test_gaps_and_new_levels_are_predicted_only_with_impute():
    rows = X.assign(y=["u", "v"] * 60)
    new = pd.DataFrame({"a": [0, np.nan, 0], "b": 0, "y": ["u", "u", "new"]})
    with pytest.raises(ValueError, match=r"2 of the 3 rows.*position 1, a is missing"):
        StudyRegressor().fit(rows, Y).predict(new)
    assert np.isfinite(StudyRegressor(impute="simple").fit(rows, Y).predict(new)).all()


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (StudyRegressor("a ~ b"), "X has every column that it names"),
        (StudyRegressor("I(y / z) ~ b"), "X lacks y and z"),
        (StudyRegressor("round(y) ~ a"), "not y itself"),
        (StudyRegressor(keys={"weights": "b^2"}), "but not both"),
        (StudyClassifier("y ~ a", family="gaussian"), "must be binomial"),
    ],
)
def test_a_study_that_would_predict_something_else_is_refused(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(X, Y if isinstance(estimator, StudyRegressor) else 1 * (Y > 1), WEIGHTS)
