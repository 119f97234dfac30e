"""A search as written, turned into the space of models that it may visit."""

from regpipe.errors import Faults, suggestion
from regpipe.formula import Formula, Term
from regpipe.formula.syntax import Node
from regpipe.planning.loading import Entry
from regpipe.selection.search.space import Space, Subset
from regpipe.study.model_keys import Stepwise, Subsets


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
