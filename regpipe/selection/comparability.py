"""Whether the candidates' likelihoods can be compared, and what ranks them if not."""

from dataclasses import replace

from regpipe.criteria import CRITERIA
from regpipe.errors import InputError, StudyWarning
from regpipe.models import Target
from regpipe.sample.blocks import Sample
from regpipe.selection.candidates import Candidate, Search, Selection
from regpipe.table import count_if_few
from regpipe.templating import warning

FEW_VALUES = 12
HEAP = 0.1  # The share of the rows, at the least or the greatest value, that makes a heap.
FEWEST_IN_HEAP = 5


def made_comparable(
    selection: Selection, target: Target, sample: Sample, is_named: bool = False
) -> tuple[Selection, list[StudyWarning]]:
    """Return the selection, ranked by cross-validation if likelihoods cannot rank it.

    If the study named its criteria, and the first needs a likelihood that some kind lacks, raise
    an `InputError` instead.
    """
    cause, lacking = None, [c for c in selection.usable if not c.estimator.has_likelihood]
    first = CRITERIA[selection.criteria[0]]
    if lacking and is_named:
        if first.penalty:
            raise InputError(
                f"'{lacking[0].name}' is fitted by {lacking[0].fitted_by}, which has no "
                f"likelihood, and so no {first.label}. Write `criteria: [cv]` to rank all the "
                "candidates by held-out error."
            )
        if len({c.density for c in selection.usable if c.estimator.has_likelihood}) < 2:
            return selection, []  # Those that have a likelihood can show it.
    if lacking and not is_named:
        # On the rows fitted, least squares beats by design a fit that shrinks or resists outliers.
        selection = replace(selection, criteria=selection.criteria[:1])
    quasi = [c for c in selection.usable if c.family.is_quasi]
    lacking += quasi if len(quasi) < len(selection.usable) else []
    if lacking:
        cause = "none"
    elif len({c.family.is_discrete for c in selection.usable}) > 1:
        cause = "measures"
    elif len({c.family.outcome == "ordered" for c in selection.usable}) > 1:
        cause = "levels"
    elif len({c.density for c in selection.usable if not c.family.is_discrete}) > 1:
        y = sample.evaluate(target.expression).values
        heap = max((y == end).sum() for end in (y.min(), y.max()))
        if (distinct := count_if_few(y, FEW_VALUES)) == 2:
            selection = _without_rescalings(selection, target)
        # A density can be made as high as one likes at a value that many rows share.
        if distinct and distinct <= sample.rows / 2:
            cause = "few values"
        elif heap >= max(HEAP * sample.rows, FEWEST_IN_HEAP):
            cause = "heap"
        elif any(map(_is_bent, selection.usable)) and (y == 0).any():
            cause = "zeros"  # The slope there is set by the shift, and so by the units.
        if cause is None or len({c.density for c in selection.usable}) < 2:
            return selection, []
        selection = selection.with_each(lambda candidate: replace(candidate, has_ties=True))
    if cause is None:
        return selection, []
    others = [name for name in selection.criteria if not CRITERIA[name].penalty]
    if not first.penalty:
        return replace(selection, criteria=tuple(others)), []
    note = warning("likelihoods", cause=cause, response=target.label)
    if lacking:
        note = warning("criteria", method=lacking[0].fitted_by)
    notes = [] if _is_alone(selection) else [note]
    return replace(selection, criteria=tuple(dict.fromkeys(["cv", *others]))), notes


def without_idle_repeats(selection: Selection) -> Selection:
    """Cross-validate a lone model with no likelihood once, unless the study states `repeats`.

    Repeats steady a ranking, and there is none. They move its error by far less than its
    standard error, and are most of the run time.
    """
    splitting = selection.splitting
    is_stated = "repeats" in splitting.spec.model_fields_set
    if is_stated or not _is_alone(selection) or selection.largest[0].estimator.has_likelihood:
        return selection
    once = splitting.spec.model_copy(update={"repeats": 1})
    return replace(selection, splitting=replace(splitting, spec=once))


def _is_alone(selection: Selection) -> bool:
    return len(selection.entrants) == 1 and not isinstance(selection.entrants[0], Search)


def _is_bent(candidate: Candidate) -> bool:
    return candidate.model is not None and candidate.model.response.shape != "linear"


def _without_rescalings(selection: Selection, target: Target) -> Selection:
    """Disqualify each transformation of a two-valued response whose plain twin is a candidate."""
    plain = {c.identity[1:] for c in selection.usable if not _is_bent(c)}
    reason = (
        f"{target.label} has only two values, so a transformation merely rescales it, and the "
        "study has the same model of the response itself."
    )
    return selection.with_each(
        lambda c: replace(c, disqualified=reason) if _is_bent(c) and c.identity[1:] in plain else c
    )
