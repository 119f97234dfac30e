"""A fit as statsmodels' results, with the same estimates, standard errors and p-values."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.genmod.generalized_linear_model import GLM
from statsmodels.regression.linear_model import (
    OLS,
    WLS,
    OLSResults,
    RegressionResults,
    RegressionResultsWrapper,
)

from regpipe.errors import InputError
from regpipe.inference.coefficients import Covariance
from regpipe.models.glm.estimator import GlmFit
from regpipe.result import ModelResult, StudyResult
from regpipe.sample.blocks import Block


def to_statsmodels(result: StudyResult, model: ModelResult, index: "pd.Index[Any]") -> Any:
    assert model.errors is not None
    fit, sample = model.errors.fit, result.dataset.sample
    if not fit.rank:
        raise InputError(f"'{model.name}' has no coefficients, which statsmodels does not allow.")
    block, names = Block(sample, 0, sample.rows), fit.model.design.names
    exog = pd.DataFrame(block.matrix(fit.columns), index, [names[j] for j in fit.kept])
    kind = result.study.spec.standard_errors.upper()
    if isinstance(fit, GlmFit):
        return _glm(fit, model.errors, block, exog, kind)
    endog = pd.Series(block.values(fit.model.columns[-1]), index, name=fit.model.response.label)
    # Left to itself, statsmodels finds a constant in 0 + f, and centres R² where R does not.
    stated = {"hasconst": fit.model.design.formula.intercept}
    linear = (
        WLS(endog, exog, block.weights, **stated) if block.weighted else OLS(endog, exog, **stated)
    )
    # Its fit() would drop columns whose units are small beside the others'.
    sizes = np.linalg.norm(linear.wexog, axis=0)
    linear.pinv_wexog = np.linalg.pinv(linear.wexog / sizes, rcond=0) / sizes[:, None]
    linear.normalized_cov_params = fit.inverse_factor @ fit.inverse_factor.T
    linear.wexog_singular_values = np.linalg.svd(fit.factor, compute_uv=False)
    linear.rank = fit.rank
    done = (RegressionResults if block.weighted else OLSResults)(
        linear,
        fit.estimates.copy(),
        linear.normalized_cov_params,
        cov_type="nonrobust" if model.errors.meat is None else kind,
        use_t=True,
    )
    return RegressionResultsWrapper(done)


def _glm(fit: GlmFit, errors: Covariance, block: Block, exog: pd.DataFrame, kind: str) -> Any:
    response, design = fit.model.response, fit.model.design
    y, weights = block.values(response.expression), block.weights
    endog: Any = pd.Series(y, exog.index, name=response.label)
    if response.target.trials is not None:
        trials = block.values(response.target.trials)
        endog = pd.DataFrame({"successes": y * trials, "failures": (1 - y) * trials}, exog.index)
        weights = weights / trials
    offset = None if design.offset is None else block.values(design.offset)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About links that can leave the family's range.
        glm = GLM(
            endog, exog, fit.engine, offset, var_weights=weights, hasconst=design.formula.intercept
        )
    glm.df_model, glm.df_resid = fit.rank - 1, fit.df_resid
    # No iterations: the fit has converged already, on columns that were scaled for it.
    done = glm.fit(
        fit.estimates.copy(), maxiter=0, scale=fit.dispersion, use_t=fit.model.family.has_dispersion
    )
    inner, root = done._results, fit.inverse_factor
    inner.converged, inner.normalized_cov_params = True, root @ root.T
    if errors.meat is not None:  # For a GLM, statsmodels gives HC0 whichever kind is asked for.
        half = root @ errors.meat.T
        inner.cov_params_default, inner.cov_type = half @ half.T, kind
    return done
