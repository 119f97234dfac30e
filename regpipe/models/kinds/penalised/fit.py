"""A fitted lasso, ridge or elastic net: its residuals, its predictions and its R call."""

from typing import Any

import numpy as np

from regpipe.frozen import frozen
from regpipe.models.base import RCall
from regpipe.models.capabilities import Storable, trials_of
from regpipe.models.distributions import quantile_residuals
from regpipe.models.kinds.penalised.tuning import Tuning
from regpipe.models.penalty import Penalised, PenaltyPath
from regpipe.models.qr import SharedQR
from regpipe.models.response.smearing import AdditiveErrors
from regpipe.sample.blocks import Block
from regpipe.table import Array


@frozen(eq=False, kw_only=True)
class PenalisedFit(Penalised, Storable):
    effective_df: float
    deviance: float
    null_deviance: float

    @property
    def df_resid(self) -> int:
        return max(self.n - round(self.effective_df), 1)

    def path(self, qr: SharedQR) -> PenaltyPath | None:
        if (key := (PenaltyPath, self.model)) not in qr.known:
            qr.known[key] = Tuning(self.model, qr, self.alpha).describe(self.lambda_)
        path: PenaltyPath | None = qr.known[key]
        return path

    def statistics(self) -> dict[str, float]:
        return {
            "lambda": self.lambda_,
            "alpha": self.alpha,
            "nonzero": int(self.is_penalised[self.kept].sum()),
            "effective_df": self.effective_df,
            "deviance": self.deviance,
            "null_deviance": self.null_deviance,
        }

    def r_call(self, weighted: bool) -> RCall | None:
        given = {"family": f'"{self.family.name}"', "alpha": repr(self.alpha)}
        # glmnet refuses a design in which no column varies.
        varies = self.spreads.any()
        return RCall("penalised", given | {"lambda": repr(self.lambda_)}) if varies else None

    def state(self) -> dict[str, Any]:
        names = ("lambda_", "alpha", "is_tuned", "effective_df", "deviance", "null_deviance")
        own = {name: getattr(self, name) for name in names}
        return {"penalty": own | {"spreads": self.spreads[self.kept]}}


@frozen(eq=False, kw_only=True)
class PenalisedSquares(AdditiveErrors, PenalisedFit):
    def scores(self, eta: Array, block: Block, seed: int) -> Array:
        residuals = block.values(self.model.response.expression) - eta
        return np.asarray(np.sqrt(block.precision) * residuals / (self._sigma or 1))

    def statistics(self) -> dict[str, float]:
        r2 = 1 - self.deviance / self.null_deviance
        return super().statistics() | {"sigma": self._sigma, "r2": r2}

    def state(self) -> dict[str, Any]:
        return super().state() | {"smearing": self.smearing and self.smearing.state()}

    @property
    def _sigma(self) -> float:
        return float(np.sqrt(self.deviance / max(self.n - self.effective_df, 1)))


@frozen(eq=False, kw_only=True)
class PenalisedGlm(PenalisedFit):
    residual_type = "quantile"

    def scores(self, eta: Array, block: Block, seed: int) -> Array:
        trials = trials_of(self.model, block)
        law = self.family.distribution(self.expected(eta), 1.0, trials)
        y = np.rint(block.values(self.model.response.expression) * trials)
        return quantile_residuals(law, y, np.random.default_rng([seed, block.start]))
