"""The one estimate of σ² that Mallows' Cp measures every least-squares candidate against."""

from dataclasses import replace

from regpipe.errors import InputError
from regpipe.models import MinimisesSquares, Nestable, SharedQR, fit_all
from regpipe.selection.candidates import Candidate, Search, Selection


def check_cp(selection: Selection) -> None:
    """Raise an `InputError` if Cp is a criterion, but cannot compare these candidates."""
    if "cp" not in selection.criteria:
        return
    own = _by_least_squares(selection)
    scales = {c.model.response.expression for c in own if c.model}
    if len(scales) != 1 or any(c.scale == "boxcox" for c in own):
        raise InputError(
            "Cp compares least-squares models that share one left side, with no Box-Cox power. "
            "Write `aic` in its place."
        )


def _by_least_squares(selection: Selection) -> list[Candidate]:
    usable = (c for c in selection.largest if not c.disqualified)
    return [c for c in usable if isinstance(c.estimator, MinimisesSquares)]


def with_cp_variance(selection: Selection, qr: SharedQR) -> Selection:
    """Give the models the residual variance of the largest candidate, if Cp is asked for."""
    searches = (entrant.by for entrant in selection.entrants if isinstance(entrant, Search))
    if "cp" not in (*selection.criteria, *searches):
        return selection
    models = [c.model for c in _by_least_squares(selection) if c.model]
    fits = [fit for fit in fit_all(models, qr) if isinstance(fit, Nestable) and not fit.flaw]
    fits.sort(key=lambda fit: (fit.df_resid, fit.deviance))
    # Searches on different scales each need their own.
    variances = {fit.model.response.expression: fit.dispersion for fit in reversed(fits)}

    def given(candidate: Candidate) -> Candidate:
        model = candidate.model
        if model is None or model.response.expression not in variances:
            return candidate
        variance = variances[model.response.expression]
        return replace(candidate, model=replace(model, cp_variance=variance))

    return selection.with_each(given)
