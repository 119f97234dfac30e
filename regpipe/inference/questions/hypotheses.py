"""Wald tests of the author's linear hypotheses, as car::linearHypothesis."""

from collections.abc import Sequence

import numpy as np

from regpipe.errors import listing
from regpipe.formula import Term, read
from regpipe.formula.equations import LinearForm
from regpipe.frozen import frozen
from regpipe.inference.coefficients import unbounded
from regpipe.inference.nested import Test, wald_test
from regpipe.inference.questions.adjustment import Adjuster, Fitted, joined
from regpipe.models import Covariance
from regpipe.table import Array


@frozen(eq=False)
class Hypothesis:
    """That `weights` times the coefficients in `names` equals `values`."""

    name: str
    texts: Sequence[str]  # As written.
    forms: tuple[LinearForm, ...]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for form in self.forms for name in form if name))

    @property
    def weights(self) -> Array:
        names = self.names
        return np.array([[form.get(name, 0.0) for name in names] for form in self.forms])

    @property
    def values(self) -> Array:
        return np.array([0.0 - form.get("", 0.0) for form in self.forms])


@frozen
class Outcome:
    """A hypothesis in one model."""

    test: Test | None = None
    reason: str | None = None  # Why there is no test.
    # For one equation, the weighted sum of the coefficients, and the ends of its interval.
    estimate: tuple[float, float, float] | None = None


@frozen(eq=False)
class HypothesisTest:
    hypothesis: Hypothesis
    chosen: Outcome
    decisive: Outcome  # What the verdict rests on.
    widened: Fitted | None = None  # The model of `decisive`, if that is not the chosen one.

    def is_rejected(self, level: float) -> bool | None:
        return self.decisive.test.p < 1 - level if self.decisive.test else None


def tested(hypothesis: Hypothesis, adjuster: Adjuster | None) -> HypothesisTest:
    """Test it in the chosen model, and again with whatever the data left out of that put back."""
    if adjuster is None:
        none = Outcome(reason="no chosen model has standard errors that hold.")
        return HypothesisTest(hypothesis, none, none)
    found, formula = _in_model(hypothesis, adjuster.chosen.covariance), adjuster.candidate.formula
    names, terms, sources = {*map(_key, hypothesis.names)}, list[Term](), set[str]()
    for design in (adjuster.stated.fit.model.design, *adjuster.offered):
        for name, column, t in zip(design.names, design.columns, design.assign, strict=True):
            if t >= 0 and _key(name) in names:
                terms += [term for term in design.formula.terms if term <= design.formula.terms[t]]
                sources.update(column.columns)
    formula = joined(formula, [*formula.terms, *terms], [d.formula for d in adjuster.offered])
    # Another function of a predictor, such as its square, would change what its coefficient means.
    widened = adjuster.widened(formula, [*map(read, sources)])
    if widened is None:
        reason = "the rows are too few to allow for the choice of model."
        return HypothesisTest(hypothesis, found, Outcome(reason=reason))
    if not widened.is_refit:
        return HypothesisTest(hypothesis, found, found)
    return HypothesisTest(hypothesis, found, _in_model(hypothesis, widened.covariance), widened)


def _key(name: str) -> tuple[str, ...]:
    """Make a:b and b:a the same, since candidates may order them differently."""
    return tuple(sorted(name.split(":")))


def _in_model(hypothesis: Hypothesis, covariance: Covariance) -> Outcome:
    fit, every = covariance.fit, covariance.fit.parameters()
    places = {_key(every[j][0]): place for place, j in enumerate(fit.kept.tolist())}
    if lacking := [name for name in hypothesis.names if _key(name) not in places]:
        reason = f"the model has no estimate of {listing(lacking)}."
        return Outcome(reason=reason)
    infinite = [*unbounded(fit), *(every[j][0] for j in fit.diverged_columns)]
    if open_ended := [name for name in hypothesis.names if name in infinite]:
        reason = f"the data puts no bound on {listing(open_ended)}, so Wald's test fails."
        return Outcome(reason=reason)
    contrasts = hypothesis.weights @ np.eye(fit.rank)[[places[_key(n)] for n in hypothesis.names]]
    sums, se = contrasts @ fit.estimates, covariance.se(contrasts)
    if not (se > 0).all():
        return Outcome(reason="the model leaves no variation to test against.")
    # In units of their errors, no equation looks redundant merely for being small.
    test = wald_test(covariance, contrasts / se[:, None], (sums - hypothesis.values) / se)
    if test.df < np.linalg.matrix_rank(hypothesis.weights):
        return Outcome(reason="there are too few groups to test it.")
    value, margin = float(sums[0]), float(covariance.margin(contrasts[:1]).item())
    estimate = (value, value - margin, value + margin) if len(sums) == 1 else None
    return Outcome(test, estimate=estimate)
