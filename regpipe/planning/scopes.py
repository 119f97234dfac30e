"""The models that a search may visit, and the criterion by which it judges them."""

from regpipe.criteria import CRITERIA, CriterionName, for_quasi
from regpipe.errors import Faults, InputError, suggestion
from regpipe.formula import Compiler, Design, Formula, Term
from regpipe.formula.syntax import Node
from regpipe.models import MinimisesSquares
from regpipe.planning.entries import Entry
from regpipe.planning.questions import focus_terms
from regpipe.sample.dataset import Dataset
from regpipe.selection.candidates import Candidate
from regpipe.selection.comparison import Comparison
from regpipe.selection.quantiles import CHECK_LOSS
from regpipe.selection.search.space import Space, Subset
from regpipe.study.model_keys import Stepwise, Subsets
from regpipe.study.study import Study


def space_and_start(
    entry: Entry, spec: Stepwise | Subsets, focus: list[Term], faults: Faults
) -> tuple[Space, Subset]:
    scope = entry.formula
    number = {term: t for t, term in enumerate(scope.terms)}
    margins = tuple(
        frozenset(t for t, other in enumerate(scope.terms[: number[term]]) if other < term)
        for term in scope.terms
    )

    def closed(written: tuple[tuple[str, Node], ...]) -> Subset:
        """Number some terms, with their margins."""
        found: set[int] = set()
        for where, node in written:
            with faults.at(where):
                formula = entry.terms_of(node)
                for term in formula.terms:
                    if term in number:
                        found |= {number[term], *margins[number[term]]}
                    else:
                        label = formula.label(term)
                        faults.add(
                            where,
                            f"'{label}' is not a term of the search's largest model. Add it "
                            f"there, or remove it here. {suggestion(label, scope.labels)}",
                        )
        return frozenset(found)

    keep = closed(entry.written.keep) | {number[term] for term in focus}
    if isinstance(spec, Subsets):
        return Space(margins, keep, spec.max_terms), keep
    if entry.written.start:
        return Space(margins, keep), keep | closed(entry.written.start)
    return Space(margins, keep), keep if spec.direction == "forward" else frozenset(number.values())


def coded_in_full(scope: Formula) -> list[Term]:
    """Code each term so that it spans the same space in every model of the search.

    A factor needs indicators unless the rest of its term is sure to be there, as a margin.
    """
    sure = {*scope.terms, *([frozenset[str]()] if scope.intercept else [])}
    return [frozenset(v for v in term if term - {v} not in sure) for term in scope.terms]


def search_criterion(
    draft: Candidate, spec: Stepwise | Subsets, default: CriterionName
) -> CriterionName:
    """Return the search's `by`, or else the criterion nearest to `default` that suits the model."""
    by = spec.by or default
    if draft.estimator.quantile:
        if spec.by not in (None, "cv", CHECK_LOSS):
            raise InputError(f"a quantile is searched by check loss. Write `by: {CHECK_LOSS}`.")
        by = CHECK_LOSS
    if CRITERIA[by].penalty and not draft.estimator.has_likelihood:
        if spec.by:
            raise InputError(f"{draft.fitted_by} has no likelihood. Search with `by: cv`.")
        by = "cv"
    if CRITERIA[by].penalty and CRITERIA[by].is_quasi != draft.family.is_quasi:
        suited = for_quasi(by) if draft.family.is_quasi else by.removeprefix("q")
        if spec.by:
            raise InputError(
                f"{CRITERIA[by].label} does not suit this family. Write `by: {suited}`."
            )
        by = suited
    has_cp = isinstance(draft.estimator, MinimisesSquares) and draft.scale != "boxcox"
    if by == "cp" and not has_cp:
        raise InputError("Cp is for least squares with no Box-Cox power. Search with `by: aic`.")
    if by == "adj_r2" and draft.family.is_discrete:
        raise InputError("adjusted R² has no meaning for this family. Search with `by: aic`.")
    return by


def chosen_from(
    chosen: Candidate, comparison: Comparison, study: Study, dataset: Dataset
) -> tuple[Design, Subset] | None:
    """Return the design whose terms the data chose among, and those that had to stay, if any."""
    own = (chosen.entry, chosen.scale)
    for search in (searched.search for searched in comparison.searches):
        if search.scope.model and (search.scope.entry, search.scope.scale) == own:
            return search.scope.model.design, search.space.keep
    if chosen.kind != "ladder" or study.spec.choose:
        return None
    candidates = (standing.candidate for standing in comparison.standings)
    steps = [c.model.design for c in candidates if c.model and (c.entry, c.scale) == own]
    additive = [d for d in steps if all(len(term) == 1 for term in d.formula.terms)]
    widest = max(additive, key=lambda design: len(design.formula.terms), default=None)
    if not (widest and 0 < len(chosen.formula.used) < len(widest.formula.used)):
        return None
    kept = focus_terms(study, widest.formula, Compiler(dataset.names, dataset.sample))
    return widest, frozenset(map(widest.formula.terms.index, kept))
