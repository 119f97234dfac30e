"""The one overdispersion, ĉ, that QAIC divides the likelihoods of all quasi families by."""

from dataclasses import replace

from regpipe.models import Nestable, SharedQR, fit_all, trials_of
from regpipe.models.families import family
from regpipe.sample.blocks import Block
from regpipe.selection.candidates import Candidate, Selection
from regpipe.table import Mask


def with_c_hat(selection: Selection, qr: SharedQR) -> Selection:
    """Give each quasi family the dispersion of the largest such candidate that has one."""
    found = fit_all([c.model for c in selection.usable if c.model and c.family.is_quasi], qr)
    fits = [fit for fit in found if isinstance(fit, Nestable) and not fit.flaw]
    if not fits:
        return selection
    largest = max(fits, key=lambda fit: (fit.rank, -fit.deviance))
    # As in MuMIn, counts are not taken to vary less than chance. Other values have no such floor.
    c_hat = max(largest.dispersion, 1.0) if _are_counts(largest, qr) else largest.dispersion
    return selection.with_each(lambda candidate: _candidate(candidate, c_hat))


def _are_counts(fit: Nestable, qr: SharedQR) -> bool:
    plain = family("poisson" if fit.family.outcome == "count" else "binomial", None)

    def fractional(block: Block) -> Mask:
        y = block.values(fit.model.response.expression)
        return plain.outside_support(y, trials_of(fit.model, block))

    return not qr.sample.mask(fractional).any()


def _candidate(candidate: Candidate, c_hat: float) -> Candidate:
    if not (candidate.model and candidate.family.is_quasi):
        return candidate
    scaled = replace(candidate.family, c_hat=c_hat)
    return replace(candidate, family=scaled, model=replace(candidate.model, family=scaled))
