"""scikit-learn estimators that run a study in `fit`, and predict with its chosen model."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regpipe.api.sources import headings, holds_rows, in_memory, index_of
from regpipe.api.studies import Models, StudyOrPath, define, load
from regpipe.api.study_result import Result
from regpipe.api.supervised import Trained, predicted_means, train, unused_name, with_keys
from regpipe.data.formats.dataframe import InMemory
from regpipe.errors import RegpipeError
from regpipe.study.study import Study
from regpipe.table import Array

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import check_array, check_consistent_length, column_or_1d
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "regpipe.sklearn needs scikit-learn 1.7 or later. "
        "In regpipe's folder, run: pip install '.[sklearn]'"
    ) from error

__all__ = ["StudyClassifier", "StudyRegressor"]


@contextmanager
def _as_value_error() -> Iterator[None]:
    """scikit-learn's tools expect a ValueError from an estimator that is given bad input."""
    try:
        yield
    except RegpipeError as error:
        raise ValueError(str(error)) from error


class _StudyEstimator(BaseEstimator):
    _default_model: ClassVar[Mapping[str, Any]] = {}  # What goes with `y ~ .`.
    _default_keys: ClassVar[Mapping[str, Any]] = {}  # They yield to a study's own.

    def __init__(
        self,
        models: Models | None = None,
        *,
        study: StudyOrPath | None = None,
        family: str | None = None,
        criteria: str | Sequence[str] | None = None,
        responses: str | Sequence[str] | None = None,
        impute: str | None = None,
        keys: Mapping[str, Any] | None = None,
    ) -> None:
        self.models = models
        self.study = study
        self.family = family
        self.criteria = criteria
        self.responses = responses
        self.impute = impute
        self.keys = keys

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.impute is not None
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the result, which holds the training rows."""
        state = dict(super().__getstate__())
        return state | {"result_": None} if "result_" in state else state

    def _study(self, predictors: Sequence[str]) -> Study:
        named = {k: v for k, v in self.get_params(deep=False).items() if v is not None}
        study, more = named.pop("study", None), named.pop("keys", {})
        keys = {**more, **named}
        if study is None:
            default = {"formula": f"{unused_name('y', predictors)} ~ .", **self._default_model}
            return define(**{"models": [default], "stability": "off", **self._default_keys, **keys})
        study = study if isinstance(study, Study) else load(study)
        unset = {k: v for k, v in self._default_keys.items() if k not in study.document.content}
        return with_keys(study, unset | keys)

    def _predictors(self, X: Any, fitting: bool) -> InMemory:
        """Return a table with its own types, or an array as the columns x0, x1 and so on."""
        if holds_rows(X) or hasattr(X, "collect"):
            frame = in_memory(X, "X")
        else:
            # Gaps are judged once the study is known.
            numbers = check_array(X, ensure_all_finite="allow-nan", input_name="X", estimator=self)
            frame = pd.DataFrame(numbers)
        # Releases of scikit-learn differ in which tables' names they read, but all read pandas'.
        labels = frame.columns if isinstance(frame, pd.DataFrame) else headings(frame)
        validate_data(self, pd.DataFrame(columns=labels), reset=fitting, skip_check_array=True)
        numbered = [f"x{i}" for i in range(self.n_features_in_)]
        names = list(getattr(self, "feature_names_in_", numbered))
        if isinstance(frame, pd.DataFrame):
            return frame.set_axis(names, axis="columns")
        return frame.rename_columns(names)

    def _train(self, X: Any, y: Any, weights: Array | None) -> Trained:
        with _as_value_error():
            frame = self._predictors(X, fitting=True)
            study = self._study(headings(frame))
            if not (holds_rows(X) or study.spec.impute):
                check_array(frame, input_name="X")
            check_consistent_length(index_of(frame), y)
            return train(study, frame, y, weights)

    def _keep(self, trained: Trained) -> Self:
        self.result_: Result | None = trained.result
        self.model_ = trained.model
        return self

    def _means(self, X: Any) -> Array:
        check_is_fitted(self, "model_")
        with _as_value_error():
            return predicted_means(self.model_, self._predictors(X, fitting=False))


def _column(values: Any, name: str, dtype: type | None = float) -> NDArray[Any]:
    """Return one value a row, with no gaps."""
    flat = column_or_1d(values, warn=name == "y")
    checked = check_array(flat, ensure_2d=False, ensure_min_samples=0, dtype=dtype, input_name=name)
    return np.asarray(checked)


def _weights(sample_weight: Any, y: NDArray[Any]) -> Array | None:
    if sample_weight is None:
        return None
    weights = _column(sample_weight, "sample_weight")
    check_consistent_length(y, weights)
    return weights


class StudyRegressor(RegressorMixin, _StudyEstimator):
    """Compare regression models, and predict the mean of y with the chosen one.

    `models` is as for `regpipe.compare`, by default `y ~ .`. The name on the left stands for y,
    and an array's columns are x0, x1 and so on. `study` is a study file or a `Study`, whose own
    data is not read. `family`, `criteria`, `responses`, `impute` and any other `keys` are those of
    a study file, and replace the study's.

    After `fit`, `result_` is the `Result`, and `model_` is the `StoredModel` that predicts.
    A pickle holds no training rows, so its `result_` is None.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Run the study, with `sample_weight` as its `weights`."""
        y = _column(y, "y")
        trained = self._train(X, y, _weights(sample_weight, y))
        if not np.allclose(trained.response, y[trained.rows], rtol=1e-12, atol=0):
            raise ValueError(
                "the study's response is not y itself, so its predictions would be on another "
                "scale. Leave out `response`, and any step that cannot be undone, such as round()."
            )
        return self._keep(trained)

    def predict(self, X: Any) -> Array:
        """Return each row's mean in y's own units or, from a quantile model, its quantile."""
        return self._means(X)


class StudyClassifier(ClassifierMixin, _StudyEstimator):
    """Compare binomial models of two classes, and predict with the chosen one.

    It takes what `StudyRegressor` does. Its default model is `y ~ .` with a slight ridge penalty,
    which has estimates even where the classes are separated or the columns outnumber the rows.
    """

    _default_model: ClassVar = {"method": "ridge", "lambda": 0.001}
    _default_keys: ClassVar = {"family": "binomial"}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Run the study, with `sample_weight` as its `weights`."""
        y = _column(y, "y", dtype=None)
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) > 2:
            raise ValueError(
                f"Only binary classification is supported, and y has {len(classes):,} classes. "
                "Wrap this estimator in OneVsRestClassifier."
            )
        weights = _weights(sample_weight, y)
        if len(np.unique(codes[weights > 0] if weights is not None else codes)) == 1:
            raise ValueError("the rows with any weight are of one class, and two are needed.")
        # The labels are kept, since a study's `columns` or `derive` may name them.
        labels = y if set(classes) <= {0, 1} else pd.Categorical(y)
        trained = self._train(X, labels, weights)
        events = [k for k in (0, 1) if np.array_equal(trained.response, codes[trained.rows] == k)]
        if not (trained.is_binomial and events):
            raise ValueError("the chosen model must be binomial, and of the two classes in y.")
        self.classes_, self._event = classes, events[0]
        return self._keep(trained)

    def predict_proba(self, X: Any) -> Array:
        """Return each row's probabilities, in the order of `classes_`."""
        p = self._means(X)
        return np.column_stack([1 - p, p] if self._event else [p, 1 - p])

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's likelier class."""
        likelier = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likelier])
