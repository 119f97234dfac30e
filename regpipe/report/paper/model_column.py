"""One model as a column of a journal's table: its entries, its errors and its fit."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain

import numpy as np

from regpipe.formula import Design
from regpipe.formula.syntax import names_in
from regpipe.frozen import frozen
from regpipe.inference.coefficients import Coefficient, coefficients, listed, profile_of
from regpipe.model_results import with_detail
from regpipe.models import Covariance, Fit, GroupEffects
from regpipe.report import naming
from regpipe.report.content import Data
from regpipe.report.paper.terms import place_of, reference_of, term_label
from regpipe.report.phrases.phrasing import Phrasing
from regpipe.result import ModelResult, StudyResult
from regpipe.study.table_keys import ModelTableSpec

MOST_LEVELS = 10  # A factor with more gets one row.
# The parts of the table, in order. Terms come first, by the number of their variables.
INTERCEPT, ZERO, PARAMETERS, COLLAPSED, RANDOM = range(1000, 1005)


@frozen
class Entry:
    """What one model puts in one row. Rows with one `block` stand together, under its `title`."""

    part: int
    block: Hashable
    title: str
    value: Coefficient | str
    key: Hashable = None  # Of the row within its block.
    level: str = ""  # Empty where the row is the whole block.
    is_ratio: bool = False


@frozen(eq=False)
class ModelColumn:
    result: StudyResult
    spec: ModelTableSpec
    heading: str
    model: ModelResult
    fit: Fit

    @property
    def searched(self) -> bool:
        return self.model.standing.candidate.was_searched

    @cached_property
    def phrasing(self) -> Phrasing:
        return Phrasing(self.result, self.fit)

    @property
    def ratio(self) -> str | None:
        """What its estimates are called, if they are shown as ratios."""
        wanted = self.spec.ratios and self.spec.uncertainty != "se"
        return self.phrasing.ratio if wanted else None

    @cached_property
    def _detailed(self) -> ModelResult:
        """The model with its safeguards, so that its errors do not depend on its rank."""
        return with_detail(self.result, self.model) if self.model.covariance else self.model

    @property
    def covariance(self) -> Covariance | None:
        """That of the errors which findings about this model would use."""
        safeguards = self._detailed.safeguards
        return safeguards.covariance if safeguards else self.model.covariance

    @cached_property
    def coefficients(self) -> tuple[Coefficient, ...]:
        rows = self.model.coefficients
        if (safeguards := self._detailed.safeguards) and safeguards.reason:
            rows = listed(self.fit, coefficients(self.fit, self.covariance, self.result.qr.sample))
        # A search finds small p-values in pure noise.
        return tuple(replace(row, p=np.nan) for row in rows) if self.searched else rows

    @property
    def errors(self) -> Data | None:
        """Describe its errors for the footnote. None where it has none."""
        if (covariance := self.covariance) is None:
            return None
        profiled = profile_of(covariance, self.result.qr.sample) is not None
        return naming.errors_of(covariance.spec) | {"profiled": profiled}

    def entries(self) -> Iterator[Entry]:
        design, waiting = self.fit.model.design, dict[str, list[Coefficient]]()
        for row in self.coefficients:  # A level can give two columns one name.
            waiting.setdefault(row.term, []).append(row)

        def rows_of(part: Design, prefix: str) -> dict[int, Coefficient]:
            named = (waiting.get(prefix + name) for name in part.names)
            return {j: rows.pop(0) for j, rows in enumerate(named) if rows}

        yield from self._terms(design, rows_of(design, ""), self.ratio is not None)
        if design.zero:
            for entry in self._terms(design.zero, rows_of(design.zero, "zero_"), False):
                title = f"Always zero (log-odds): {entry.title}"
                yield replace(entry, part=ZERO, block=title, title=title)
        for row in chain(*waiting.values()):  # Such as thresholds.
            title = "Other parameters (not ratios)" if self.ratio else "Other parameters"
            yield Entry(PARAMETERS, None, title, row, row.term, row.term)
        for grouping in design.absorbed:
            title = naming.label(self.result, grouping.label)
            yield Entry(COLLAPSED, title, title, "Yes")
        if design.random and isinstance(self.fit, GroupEffects):
            for part in self.fit.components():
                sd = Coefficient(part.name, part.sd)
                yield Entry(RANDOM, None, "Random effects, SD", sd, part.name, part.name)

    def _terms(self, design: Design, rows: dict[int, Coefficient], ratios: bool) -> Iterator[Entry]:
        """Yield the entries of one linear predictor. `rows` are by the design's columns."""
        seen = set()
        for j, row in rows.items():
            if design.assign[j] < 0:
                if not ratios:  # Its exponential is no ratio.
                    yield Entry(INTERCEPT, None, "Intercept", row)
                continue
            place, level = place_of(design, j)
            term, title = place.term, term_label(self.result, design, place.term)
            if self._is_collapsed(design, term):
                yield Entry(COLLAPSED, title, title, "Yes")
                continue
            reference = None if term in seen else reference_of(design, term)
            if reference and reference[0] != place:
                yield Entry(len(term), term, title, "Reference", *reference)
            seen.add(term)
            yield Entry(len(term), term, title, row, place, level, ratios)

    def _is_collapsed(self, design: Design, term: frozenset[str]) -> bool:
        if self.spec.collapse is None:
            return any(len(design.variables[label].levels) > MOST_LEVELS for label in term)
        nodes = (design.formula.variables[label] for label in term)
        return any(name in self.spec.collapse for node in nodes for name in names_in(node))

    @cached_property
    def statistics(self) -> dict[str, float]:
        """Its figures of fit, by their names in `statistics`. Criteria are as ranked."""
        fit, found = self.fit, self.model.standing.values
        own = fit.likelihood.value if fit.likelihood and not fit.family.is_quasi else np.nan
        criteria = {name: found.get(name, np.nan) for name in ("aic", "aicc", "bic", "qaic")}
        return fit.statistics() | criteria | {"n": fit.n, "log_likelihood": own}

    @property
    def groups(self) -> dict[str, int]:
        """The number of groups in each grouping of its random terms."""
        if not (self.fit.model.design.random and isinstance(self.fit, GroupEffects)):
            return {}
        return {naming.label(self.result, t.grouping.label): len(t.keys) for t in self.fit.tables}
