"""Least squares on the shared factorisation: R's lm()."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from scipy.special import stdtrit

from regpipe.errors import StudyWarning
from regpipe.formula import Scope, apply
from regpipe.frozen import frozen
from regpipe.models import capabilities as can
from regpipe.models.base import Likelihood, Model, RCall
from regpipe.models.covariance import Covariance
from regpipe.models.distributions import Distribution
from regpipe.models.families import Family
from regpipe.models.linear_algebra import (
    ALIASED,
    back_substitute,
    norms,
    perfect_rss,
    solve,
    solve_subsets,
)
from regpipe.models.qr import SharedQR
from regpipe.models.response.smearing import AdditiveErrors, Smearing
from regpipe.models.searchable import Expansion, FitsSubsets, MinimisesSquares, SubsetFits
from regpipe.sample.blocks import Block
from regpipe.table import Array, Indices, Mask
from regpipe.templating import warning

ALIASED_IN_R = 1e-7


class Squares(MinimisesSquares, FitsSubsets):
    """Least squares, with or without absorbed factors."""

    def log_likelihood(self, rss: float, qr: SharedQR) -> float:
        """Match R's logLik() for lm, whose variance is RSS / n."""
        weights, n = qr.sample.weights, qr.sample.n
        precision = 0.0 if weights is None else qr.sum(apply("log", weights))
        return float((precision - n * (np.log(2 * np.pi * rss / n) + 1)) / 2)

    def solved(self, model: Model, qr: SharedQR) -> dict[str, Any]:
        """Return the fields of a `SquaresFit`."""
        matrix, n = self.reduced(model, qr).of(model.columns), qr.sample.n
        qr.work += matrix.size * (0.01 + 0.0001 * matrix.shape[1])
        kept, factor, effects, rss = solve(matrix)
        estimates, sizes = back_substitute(factor, effects), norms(matrix)
        rank = len(kept) + self.absorbed_df(model, qr)
        explained = effects[int(model.design.formula.intercept) :]
        total, flaw = rss + float(explained @ explained), qr.saturation(rank)
        if not flaw and rss <= perfect_rss(sizes[-1] + np.abs(estimates) @ sizes[kept], total):
            flaw = (
                "it fits perfectly, so its likelihood is infinite. Check whether the response is "
                "constant, or computed from these predictors."
            )
        as_fitted = np.nan if flaw else self.log_likelihood(rss, qr)
        value, k = as_fitted + model.response.log_jacobian(qr), rank + 1 + model.estimated
        return {
            "model": model,
            "n": n,
            "flaw": flaw,
            "likelihood": Likelihood(value, as_fitted, k, "density"),
            "absorbed_df": rank - len(kept),
            "kept": kept,
            "estimates": estimates,
            "factor": factor,
            "dispersion": rss / (n - rank) if n > rank else np.nan,
            "deviance": rss,
            "null_deviance": total,
            "effects": effects,
        }

    def fit_subsets(
        self, model: Model, qr: SharedQR, columns: Mask, near: Expansion | None, errors: bool
    ) -> SubsetFits:
        matrix, n, rank = self.reduced(model, qr).of(model.columns), qr.sample.n, columns.sum(1)
        qr.work += 100 + float((3 + rank**2 * (len(matrix) + rank) / 2000).sum())
        estimates, unscaled, rss = solve_subsets(matrix, columns)
        rank += self.absorbed_df(model, qr)
        rss[rank >= qr.sample.rows] = np.nan
        at_unit_rss = self.log_likelihood(1.0, qr) + model.response.log_jacobian(qr)
        variances = unscaled * (rss / np.maximum(n - rank, 1))[:, None]
        k = np.where(np.isnan(rss), np.nan, rank + 1.0 + model.estimated)
        return SubsetFits(at_unit_rss - n / 2 * np.log(rss), k, estimates, variances)


class LeastSquares(Squares, can.Restoring):
    name, is_default, works_by_passes = "least_squares", True, True

    def label(self, family: Family) -> str:
        return "least squares"

    def cost(self, model: Model, rows: int) -> float:
        return 70  # The rows are paid for by the shared factorisation, and the columns in `fit`.

    def fit(self, model: Model, qr: SharedQR) -> "LeastSquaresFit":
        return LeastSquaresFit(**self.solved(model, qr))

    def restore(self, state: Mapping[str, Any], **fields: Any) -> "LeastSquaresFit":
        smearing = Smearing.restore(state["smearing"])
        return LeastSquaresFit(**fields, effects=np.zeros(0), smearing=smearing)


@frozen(eq=False, kw_only=True)
class SquaresFit(AdditiveErrors, can.Nestable, can.PredictiveDistribution):
    effects: Array  # Q'y.

    residual_type = "raw"

    def working(self, eta: Array, block: Block) -> tuple[Array, Array]:
        return block.weights, block.values(self.model.response.expression) - eta

    def scores(self, eta: Array, block: Block, seed: int) -> Array:
        weights, residuals = self.working(eta, block)
        return np.sqrt(weights / self.dispersion) * residuals

    def distribution(self, eta: Array, weights: Array | float = 1.0) -> Distribution:
        return self.family.distribution(eta, self.dispersion, weights)

    def limits(self, eta: Array, se: Array, scope: Scope, level: float) -> tuple[Array, Array]:
        margin = stdtrit(self.df_resid, (1 + level) / 2) * np.sqrt(se**2 + self.dispersion)
        return self.interval(eta, margin, scope)

    def sequential(self) -> Array:
        return np.square(self.effects)

    def statistics(self) -> dict[str, float]:
        """As in R's summary(), R² is measured from 0 if there is no intercept."""
        intercept, r2, adjusted = self.model.design.formula.intercept, 0.0, 0.0
        if self.rank != intercept and self.null_deviance:
            left = self.deviance / self.null_deviance
            r2, adjusted = 1 - left, 1 - left * (self.n - intercept) / (self.df_resid or np.nan)
        own = {"sigma": float(np.sqrt(self.dispersion)), "r2": r2, "adj_r2": adjusted}
        return own | super().statistics()


class LeastSquaresFit(SquaresFit, can.Storable, can.Exportable):
    def warnings(self) -> Iterator[StudyWarning]:
        yield from super().warnings()
        if names := [self.model.design.names[j] for j in self._nearly_aliased()]:
            yield warning("nearly aliased", columns=names)

    def r_call(self, weighted: bool) -> RCall:
        return RCall("lm", {"tol": str(ALIASED)} if self._nearly_aliased().size else {})

    def state(self) -> dict[str, Any]:
        return {"smearing": self.smearing and self.smearing.state()}

    def to_statsmodels(self, covariance: Covariance, block: Block, exog: Any) -> Any:
        import pandas as pd
        from statsmodels.regression import linear_model as sm

        y = block.values(self.model.columns[-1])
        endog = pd.Series(y, exog.index, name=self.model.response.label)
        # Left to itself, statsmodels finds a constant in 0 + f, and centres R² where R does not.
        stated = {"hasconst": self.model.design.formula.intercept}
        if block.weighted:
            linear, results = sm.WLS(endog, exog, block.weights, **stated), sm.RegressionResults
        else:
            linear, results = sm.OLS(endog, exog, **stated), sm.OLSResults
        # Its fit() would drop columns whose units are small beside the others'.
        sizes = np.linalg.norm(linear.wexog, axis=0)
        linear.pinv_wexog = np.linalg.pinv(linear.wexog / sizes, rcond=0) / sizes[:, None]
        linear.normalized_cov_params = unscaled = self.inverse_factor @ self.inverse_factor.T
        linear.wexog_singular_values = np.linalg.svd(self.factor, compute_uv=False)
        linear.rank = self.rank
        done = results(linear, self.estimates.copy(), unscaled, use_t=True)
        if not covariance.is_classical:
            half = self.inverse_factor @ np.transpose(covariance.middle)
            done.cov_params_default, done.cov_type = half @ half.T, covariance.spec.name.upper()
            done.df_resid_inference = covariance.df
        return sm.RegressionResultsWrapper(done)

    def _nearly_aliased(self) -> Indices:
        return self.kept[np.abs(self.factor.diagonal()) < ALIASED_IN_R * norms(self.factor)]


ESTIMATOR = LeastSquares()
