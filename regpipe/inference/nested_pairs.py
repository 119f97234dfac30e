"""Which pairs of candidates to test against each other, and those tests."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from regpipe.formula.syntax import deparse
from regpipe.inference.nested import NestedTest, Test, likelihood_ratio, nested_test, why_not_nested
from regpipe.models import Covariance, Fit, LinearPredictor, Nestable, SharedQR
from regpipe.selection.candidates import Candidate


def nested_tests(
    requested: Sequence[tuple[str, str]],
    candidates: Sequence[Candidate],
    fitted: Mapping[str, tuple[Fit, Covariance | None]],
    qr: SharedQR,
) -> tuple[NestedTest, ...]:
    """Test the requested pairs, then the steps of each ladder and polynomial."""
    tests: dict[frozenset[str], NestedTest] = {}
    for pair in [*requested, *_steps(candidates)]:
        asked = pair in requested
        if absent := [name for name in pair if name not in fitted]:
            test = NestedTest(*pair, None, f"“{absent[0]}” could not be fitted.")
        else:
            small, large = sorted(pair, key=lambda name: (fitted[name][0].k, fitted[name][0].rank))
            test = NestedTest(small, large, *_test(fitted[small][0], *fitted[large], qr), asked)
        if asked or test.test:
            tests.setdefault(frozenset(pair), test)
    return tuple(tests.values())


def _test(
    small: Fit, large: Fit, covariance: Covariance | None, qr: SharedQR
) -> tuple[Test | None, str | None]:
    """Return the test, or else why there is none."""
    if large.completions and not (isinstance(small, Nestable) and isinstance(large, Nestable)):
        return None, f"the test for {large.model.label} cannot be pooled over imputations."
    is_mixed = small.model.design.random or large.model.design.random
    if is_mixed and isinstance(small, LinearPredictor) and isinstance(large, LinearPredictor):
        reason = why_not_nested(small, large, qr)
        return None if reason else likelihood_ratio(small, large), reason
    if not (isinstance(small, Nestable) and isinstance(large, Nestable) and covariance):
        lacking = large if isinstance(small, Nestable) else small
        return (
            None,
            f"{lacking.model.label} has no deviance to test. Compare them by cross-validation.",
        )
    reason = why_not_nested(small, large, qr)
    if not (reason or covariance.is_classical or small.absorbed_df == large.absorbed_df):
        reason = "robust errors give no test of absorbed factors. Compare them by AIC instead."
    return None if reason else nested_test(small, large, covariance, qr), reason


def _steps(candidates: Sequence[Candidate]) -> Iterator[tuple[str, str]]:
    """Pair each generated candidate with the one below it. They come in order of size."""
    generated = (c for c in candidates if c.kind in ("polynomial", "ladder"))
    for entry, scale in dict.fromkeys((c.entry, c.scale) for c in generated):
        own = [c for c in candidates if (c.entry, c.scale) == (entry, scale)]
        if own[0].kind == "polynomial":
            yield from pairwise(c.name for c in own)
        else:
            # A step that the study also wrote by hand is there under its own entry.
            peers = [c for c in candidates if c.kind == "formula" and c.scale == scale] + own
            by_terms = {
                frozenset(c.formula.terms): c for c in peers if _same_response_and_kind(c, own[0])
            }
            # A ladder with a focus starts from that, and has no null model.
            lowest = min(by_terms.keys() & {frozenset(), frozenset(own[0].formula.terms)}, key=len)
            for step in own:
                terms = step.formula.terms
                lower = frozenset(term for term in terms if len(term) < len(terms[-1])) or lowest
                if lower < {*terms} and lower in by_terms:
                    yield by_terms[lower].name, step.name


def _same_response_and_kind(a: Candidate, b: Candidate) -> bool:
    return a.fitted_by == b.fitted_by and deparse(a.formula.left) == deparse(b.formula.left)
