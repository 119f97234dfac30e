"""A mixed model read back from plain data. It can predict, and has no solution to ask."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from regpipe.frozen import frozen
from regpipe.models.covariance import CLASSICAL, Covariance
from regpipe.models.group_effects import VarianceComponent
from regpipe.models.kinds.mixed.fit import MixedPredictor
from regpipe.table import Array


@frozen(eq=False, kw_only=True)
class StoredMixedFit(MixedPredictor):
    residual_df: int
    errors: tuple[
        float, Array, Array | float
    ]  # The df and the two factors of its classical covariance.
    variance_components: tuple[VarianceComponent, ...]

    @property
    def df_resid(self) -> int:
        return self.residual_df

    def classical(self) -> Covariance:
        return Covariance(self, CLASSICAL, *self.errors)

    def components(self) -> list[VarianceComponent]:
        return list(self.variance_components)


class StoredLinearMixedFit(StoredMixedFit):
    residual_type = "raw"


def restore(state: Mapping[str, Any], **fields: Any) -> StoredMixedFit:
    df, inverse, middle = state["errors"]
    kind = StoredLinearMixedFit if fields["model"].family.has_dispersion else StoredMixedFit
    return kind(
        **fields,
        theta=state["theta"],
        residual_df=state["df_resid"],
        errors=(df, np.array(inverse), np.array(middle) if np.ndim(middle) else middle),
        variance_components=tuple(VarianceComponent(*part) for part in state["components"]),
    )
