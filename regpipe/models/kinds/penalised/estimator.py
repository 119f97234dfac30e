"""What the lasso, ridge and the elastic net share: all but the mixture of the two penalties."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from regpipe.errors import InputError, Unfittable
from regpipe.formula import Expression
from regpipe.frozen import frozen
from regpipe.models.base import Model
from regpipe.models.capabilities import Restoring
from regpipe.models.families import NORMAL, Binomial, Family, Poisson
from regpipe.models.kinds.penalised.fit import PenalisedFit, PenalisedGlm, PenalisedSquares
from regpipe.models.kinds.penalised.problem import WIDEST_GRAM, Problem, State
from regpipe.models.kinds.penalised.rows import Part
from regpipe.models.kinds.penalised.tuning import Tuning
from regpipe.models.qr import SharedQR
from regpipe.models.response.smearing import Smearing

FAMILIES = {NORMAL: "", Binomial("logit"): "logistic ", Poisson("log"): "Poisson "}
MAX_CELLS = 100_000_000  # Where the rows are held in memory, twice over.


@frozen
class Penalising(Restoring):
    lambda_: float | None = None  # None to choose it by cross-validation.

    title: ClassVar[str]
    has_likelihood, can_be_searched, max_width = False, False, 5_000

    @property
    @abstractmethod
    def lasso_share(self) -> float:
        """glmnet's α."""

    def label(self, family: Family) -> str:
        return f"{FAMILIES[family]}{self.title} regression"

    def validate(self, family: Family) -> None:
        if family not in FAMILIES:
            raise InputError(
                f"`method: {self.name}` is for the families gaussian, binomial and poisson, each "
                "with its default link. Write one of them in this model, or remove `method`."
            )

    def takes_any_scale(self, family: Family) -> bool:
        return family == NORMAL

    def factorised(self, model: Model) -> tuple[Expression, ...]:
        return ()

    def cost(self, model: Model, rows: int) -> float:
        width, solutions = len(model.design.columns), 25 if self.lambda_ is not None else 400
        solving = 60 + min(width, rows) * width / 200
        if model.family == NORMAL:
            return solutions * solving + 0.01 * rows * width
        return solutions * 2 * solving + 0.5 * rows * width

    def fit(self, model: Model, qr: SharedQR) -> PenalisedFit:
        width, n = len(model.design.columns), qr.sample.n
        is_held = model.family != NORMAL or width > WIDEST_GRAM
        if is_held and qr.sample.rows * width > MAX_CELLS:
            raise Unfittable(f"{model.label} takes at most {MAX_CELLS:,} rows times columns.")
        problem, lambda_, state = self._solved(model, qr)
        first = int(not model.design.formula.intercept)
        estimates, df = state.point[first:], problem.effective_df(state, lambda_)
        kept = np.flatnonzero((estimates != 0) | (np.array(model.design.assign) < 0))
        return _class_of(model)(
            model=model,
            n=n,
            kept=kept,
            estimates=estimates[kept],
            lambda_=lambda_,
            alpha=self.lasso_share,
            is_tuned=self.lambda_ is None,
            spreads=np.append(0, problem.scaling.spreads)[first:],
            effective_df=df,
            deviance=max(state.deviance, 0) * problem.scaling.weight,
            null_deviance=problem.empty.deviance * problem.scaling.weight,
        )

    def restore(self, state: Mapping[str, Any], **fields: Any) -> PenalisedFit:
        own: dict[str, Any] = dict(state["penalty"], spreads=np.array(state["penalty"]["spreads"]))
        if "smearing" in state:
            own["smearing"] = Smearing.restore(state["smearing"])
        return _class_of(fields["model"])(**fields, **own)

    def _solved(self, model: Model, qr: SharedQR) -> tuple[Problem, float, State]:
        if self.lambda_ is not None:
            if not self.lambda_ and (flaw := qr.saturation(len(model.design.columns))):
                raise Unfittable(f"with `lambda: 0`, {flaw}")
            parts = [Part.of(model, own) for own in qr.parts or [qr]]
            problem = Problem(parts, self.lasso_share, qr.sample)
            return problem, self.lambda_, problem.solve(self.lambda_)
        tuning = Tuning(model, qr, self.lasso_share)
        if not len(tuning.lambdas):  # No column is related to the response, so λ changes nothing.
            return tuning.whole, 0.0, tuning.whole.empty
        if (curve := tuning.curve()) is None:
            raise Unfittable(
                "there are too few rows, groups or times to choose λ by cross-validation. "
                "Give it, as in `lambda: 0.1`."
            )
        lambda_ = float(curve.lambdas[curve.best])
        return tuning.whole, lambda_, tuning.solve(lambda_)


def _class_of(model: Model) -> type[PenalisedFit]:
    return PenalisedSquares if model.family == NORMAL else PenalisedGlm
