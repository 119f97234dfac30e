"""The methods that this study used, in brief."""

from regpipe.report.content import Data
from regpipe.report.naming import errors_of, errors_used
from regpipe.result import StudyResult
from regpipe.selection.stability import Bootstrap
from regpipe.selection.validation import Validation
from regpipe.study.method_keys import METHODS


def section(result: StudyResult) -> Data:
    models = [model.fit.model for model in result.models if model.fit]
    spec, splitting = result.study.spec, result.plan.selection.splitting
    kinds = {model.estimator.name: model.label for model in models}
    of_mean = [model for model in models if not model.estimator.quantile]
    mixed = [model.family.has_dispersion for model in models if model.design.random]
    return {
        "kinds": {name: kinds[name] for name in METHODS if name in kinds} | kinds,
        "random": {"linear": any(mixed), "generalised": not all(mixed)} if mixed else None,
        "all_random": len(mixed) == len(models),
        "likelihood": any(model.fit and model.fit.likelihood for model in result.models),
        "weighted": bool(spec.weights),
        "table_errors": errors_of(result.plan.errors),
        "errors": errors_used(result),
        "transformed": any(not model.response.is_plain for model in models),
        "nonlinear": any(model.response.shape != "linear" for model in of_mean),
        "boxcox": any(model.estimated for model in models),
        "quasi": any(model.family.is_quasi for model in models),
        "continuous": any(not model.family.is_discrete for model in of_mean),
        "bootstrap": isinstance(result.stability.bootstrap, Bootstrap),
        "validation": isinstance(result.stability.validation, Validation),
        "rivals": len(result.ranked) > 1 or bool(result.searches),
        "cv": result.plan.wants_cv or len(of_mean) < len(models),
        "folds": splitting.spec.folds,
        "group": result.stability.group,
        "time": result.stability.time,
        "declared": bool(splitting.group or splitting.time),
        "seed": splitting.seed,
    }
