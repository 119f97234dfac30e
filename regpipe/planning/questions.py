"""Checks on a study's `focus` and `hypotheses`, before anything is fitted."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from regpipe.errors import Faults, InputError, Unfittable
from regpipe.formula import Compiler, Formula, Term
from regpipe.inference.effects.predictors import terms_of
from regpipe.selection.candidates import Candidate
from regpipe.study.study import Study

if TYPE_CHECKING:
    from regpipe.inference.questions.hypotheses import Hypothesis


def focus_terms(study: Study, formula: Formula, compiler: Compiler) -> list[Term]:
    """List the terms that a search or a ladder must keep."""
    found: list[Term] = []
    for name in study.spec.focus:
        with suppress(Unfittable):  # The candidate is then listed with that reason.
            found += terms_of(compiler.names[name], formula, compiler)
    return list(dict.fromkeys(found))


def check_focus(
    study: Study, candidates: Sequence[Candidate], compiler: Compiler, faults: Faults
) -> None:
    formulas = [candidate.formula for candidate in candidates if candidate.model]
    for position, name in enumerate(study.spec.focus if formulas else ()):
        if not any(terms_of(compiler.names[name], formula, compiler) for formula in formulas):
            faults.add(
                study.where("focus", position),
                f"'{name}' is not a term of any model. Add it to one, or remove it from `focus`.",
            )


def read_hypotheses(
    study: Study, candidates: Sequence[Candidate], faults: Faults
) -> tuple["Hypothesis", ...]:
    """Parse the hypotheses. They may name any candidate's coefficients, as none is yet chosen."""
    if not study.spec.hypotheses:
        return ()
    from regpipe.formula.equations import equations
    from regpipe.inference.questions.hypotheses import Hypothesis

    names = dict.fromkeys(name for c in candidates if c.model for name in c.model.design.names)
    found = []
    for name, texts in study.spec.hypotheses.items() if names else ():
        forms = []
        for position, text in enumerate(texts):
            with faults.at(study.where("hypotheses", name, position)):
                forms += equations(text, names)
        found.append(hypothesis := Hypothesis(name, texts, tuple(forms)))
        with faults.at(study.where("hypotheses", name)):
            _require_consistent(hypothesis)
    return tuple(found)


def _require_consistent(hypothesis: "Hypothesis") -> None:
    if hypothesis.forms:
        weights, values = hypothesis.weights, hypothesis.values
        nearest = weights @ np.linalg.lstsq(weights, values)[0]
        if np.abs(nearest - values).max() > 1e-8 * np.abs(values).max():
            raise InputError("these equations contradict each other. Give each a name of its own.")
