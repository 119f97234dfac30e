"""Least squares within the absorbed factors, which equals lm() with those factors written out."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from regpipe.errors import InputError
from regpipe.models.base import Model
from regpipe.models.capabilities import Restoring
from regpipe.models.families import NORMAL, Family
from regpipe.models.kinds.absorbed.fit import AbsorbedFit
from regpipe.models.kinds.absorbed.levels import StoredLevels
from regpipe.models.kinds.absorbed.within import WithinQR
from regpipe.models.kinds.ols import Squares
from regpipe.models.linear_algebra import norms, triangle
from regpipe.models.qr import SharedQR


class Absorbed(Squares, Restoring):
    name = "absorbed"

    def label(self, family: Family) -> str:
        return "least squares with absorbed factors"

    def validate(self, family: Family) -> None:
        if family != NORMAL:
            raise InputError(
                "factors after a | are absorbed only by least squares, and not for the "
                f"{family.name} family with the {family.link} link. Write each as a term, "
                "+ factor(g), or as a random term, + (1 | g)."
            )

    def cost(self, model: Model, rows: int) -> float:
        return 150 + 0.03 * rows

    def reduced(self, model: Model, qr: SharedQR) -> WithinQR:
        if (key := ("within", frozenset(model.design.absorbed))) not in qr.known:
            qr.known[key] = WithinQR(qr, model.design.absorbed)
        within: WithinQR = qr.known[key]
        return within

    def absorbed_df(self, model: Model, qr: SharedQR) -> int:
        return self.reduced(model, qr).projection.rank - 1

    def fit(self, model: Model, qr: SharedQR) -> AbsorbedFit:
        about_mean = triangle(qr.of([model.columns[0], model.columns[-1]]))[1:, 1:]
        total = float(norms(about_mean)[0] ** 2)
        return AbsorbedFit(**self.solved(model, qr), rows=self.reduced(model, qr), total=total)

    def restore(self, state: Mapping[str, Any], **fields: Any) -> StoredLevels:
        spent = state["absorbed_df"]
        return StoredLevels(**fields, effects=np.zeros(0), absorbed_df=spent, stored=state)


ESTIMATOR = Absorbed()
