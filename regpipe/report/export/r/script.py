"""An R script that repeats a study's fits, and the data file that it reads."""

import re
from functools import partial

import numpy as np

from regpipe.errors import Faults
from regpipe.formula import Formula, parse
from regpipe.formula.syntax import Call, Name, Node, names_in, walk
from regpipe.models import Fit
from regpipe.models.base import RCall
from regpipe.planning.parsed import check_names, left_parts, parse_study
from regpipe.report.export.r import questions
from regpipe.report.export.r.code import as_tree, code, name, number, string, vector
from regpipe.result import ModelResult, StudyResult
from regpipe.sample.variables import typed
from regpipe.table import Column
from regpipe.templating import text_file

SCRIPT, DATA = "reproduce.R", "reproduce.csv"


def r_files(result: StudyResult) -> dict[str, bytes]:
    script = _Script(result)
    return {SCRIPT: script.text().encode(), DATA: script.csv().encode()}


class _Script:
    def __init__(self, result: StudyResult) -> None:
        self.result, self.spec = result, result.study.spec
        self.table, self.names = result.dataset.table, result.dataset.originals
        self.written = parse_study(result.study, Faults())
        check_names(result.study, self.written, self.table.columns, Faults())
        self.derived: dict[str, Node] = {}
        for column, node in self.written.derived.items():
            assert node is not None
            own = None if column in self.table.columns else self.spec.columns.get(column)
            self.derived[column] = typed(node, own) if own else node
        known = {*self.names, *self.table.columns}
        needs = {n: Name(n) if n in known else parse(n) for n in result.dataset.needs}
        self.needed = [needs[n] for n in (*result.dataset.needed, *result.dataset.to_impute)]
        self.weights = ".weights"
        while self.weights in self.names:
            self.weights += "."
        self.groups = self._made_groups()
        mentions = [node for _, node in self.written.mentions(result.study)]
        self.trees = [*self.derived.values(), *mentions, *needs.values()]
        used = {n for tree in self.trees for n in names_in(tree)} | {*result.dataset.centring}
        self.columns = {n: column for n, column in self.table.columns.items() if n in used}
        self.period = None
        if lags := result.dataset.sample.lags:
            self.period = self.weights.replace("weights", "period")
            periods = np.full(self.table.rows, np.nan)
            periods[lags.order] = lags.periods[0]
            self.columns |= {n: self.table.columns[n] for n in lags.windows}
            self.columns[self.period] = Column(periods)

    def _made_groups(self) -> dict[Node, str]:
        """Name a column for each grouping that lme4 could not look up as it is written."""
        fits = [model.fit for model in self.result.models if model.fit]
        terms = [term.group for fit in fits for term in fit.model.design.formula.random]
        nodes = dict.fromkeys(group.variables[v] for group in terms for v in group.used)
        awkward = [n for n in nodes if not (isinstance(n, Name) and name(n.name) == n.name)]
        prefix = ".group"
        while any(column.startswith(prefix) for column in self.names):
            prefix += "."
        return {node: f"{prefix}{j}" for j, node in enumerate(awkward, 1)}

    def csv(self) -> str:
        """Write every row as numbers, which keeps users' text out of spreadsheets' hands."""
        header = ",".join(re.sub(r"[^A-Za-z0-9_.]", "_", column) for column in self.columns)
        columns = self.columns.values()
        cells = (map(number, (c.values + (c.kind == "factor")).tolist()) for c in columns)
        return "\n".join([header, *map(",".join, zip(*cells, strict=True)), ""])

    def text(self) -> str:
        parts = (part for tree in self.trees for part, _ in walk(tree))
        dataset, outcomes = self.result.dataset, left_parts(self.written.models[0].left)
        kinds = {label: dataset.sample.probe(self.names[label]).kind for label in self.derived}
        models = [*self.result.models, *questions.refits(self.result)]
        return text_file(
            "reproduce.R.j2",
            script_file=SCRIPT,
            data_file=DATA,
            title=self.spec.title or self.result.study.name,
            functions={call.function for m in models if (call := self._call(m))},
            called={part.function for part in parts if isinstance(part, Call)},
            columns=self.columns,
            period=self.period,
            level=self.spec.level,
            dataset=dataset,
            imputations=self.spec.imputations if dataset.to_impute else 0,
            written=self.written,
            derived=self.derived,
            factors=[label for label, kind in kinds.items() if kind == "factor"],
            weights=self.weights,
            groups=self.groups,
            complete=Call("complete.cases", tuple(self.needed)),
            outcomes=Call("cbind", outcomes) if len(outcomes) == 2 else None,
            fits=[(m, self._fitting(m, m.fit)) for m in models if m.fit],
            hypotheses=questions.hypotheses(self.result),
            marginal_means=questions.marginal_means(self.result),
            code=partial(code, columns=self.names, skip_gaps=True),
            held_back=self._held_back(),
            name=name,
            number=number,
            string=string,
            strings=lambda texts: vector(map(string, texts)),
            numbers=lambda rows: vector(number(value) for row in rows for value in row),
        )

    def _held_back(self) -> str:
        """Write the numbers of the rows that are held back, in runs such as 90:100."""
        dataset = self.result.dataset
        if not dataset.held_back:
            return ""
        every, own = (s.table_rows(np.arange(s.rows)) for s in (dataset.complete, dataset.sample))
        rows = np.setdiff1d(every, own) + 1
        runs = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
        return vector(f"{run[0]}:{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)

    def _call(self, model: ModelResult) -> RCall | None:
        return model.fit.r_call(self.written.weights is not None) if model.fit else None

    def _fitting(self, model: ModelResult, fit: Fit) -> dict[str, object] | None:
        """Return the call that fits it and the arguments of `record`, if R has its equal."""
        weights = {} if self.written.weights is None else {"weights": self.weights}
        call = self._call(model)
        if call is None:
            return None
        formula = self._formula(model, fit, call)
        if zero := fit.model.design.formula.zero:
            formula += f" | {self._terms(zero)}"
        if call.absorbs:
            formula, weights = self._with_bar(fit), {k: f"~{v}" for k, v in weights.items()}
        named = (f"{k} = {v}" for k, v in {"data": "data", **weights, **call.arguments}.items())
        return {
            "call": f"{call.function}({', '.join([formula, *named])})",
            "log_jacobian": None if fit.model.response.is_plain else self._log_jacobian(fit),
            "summary": call.summary,
            "has_leverage": call.has_leverage,
            "extra": fit.model.estimated + call.fixed,
            "log_likelihood": call.log_likelihood or (None if fit.likelihood else "NA"),
        }

    def _formula(self, model: ModelResult, fit: Fit, call: RCall) -> str:
        formula, candidate = fit.model.design.formula, model.standing.candidate
        left = call.left.format(code(formula.left, self.names))
        right = next(m.right for m in self.written.models if m.name == candidate.entry)
        is_written = "." not in names_in(right) and not self.result.dataset.filled
        if candidate.kind == "formula" and is_written and not formula.groupings:
            return f"{left} ~ {code(right, self.names)}"
        # Absorbed factors come first, so that lm() drops a predictor that they explain.
        each = (", ".join(code(n, self.names) for n in group.nodes) for group in formula.absorbed)
        absorbed = [f"interaction({columns}, drop = TRUE)" for columns in each]
        random = [f"({self._terms(t.effects)} | {self._group(t.group)})" for t in formula.random]
        return f"{left} ~ {' + '.join([*absorbed, self._terms(formula), *random])}"

    def _with_bar(self, fit: Fit) -> str:
        formula = fit.model.design.formula
        groups = ("^".join(code(n, self.names) for n in g.nodes) for g in formula.absorbed)
        return f"{code(formula.left, self.names)} ~ {self._terms(formula)} | {' + '.join(groups)}"

    def _group(self, group: Formula) -> str:
        nodes = (group.variables[label] for label in group.used)
        return ":".join(self.groups.get(node) or code(node, self.names) for node in nodes)

    def _terms(self, formula: Formula) -> str:
        def variable(node: Node) -> str:
            loose = isinstance(node, Call) and not node.is_named  # Such as x > 5.
            return code(Call("(", (node,)) if loose else node, self.names)

        terms = [[formula.variables[v] for v in formula.parts(term)] for term in formula.terms]
        parts = [
            ":".join(map(variable, term)) for term in [*terms, *([o] for o in formula.offsets)]
        ]
        return " + ".join((parts if formula.intercept else ["0", *parts]) or ["1"])

    def _log_jacobian(self, fit: Fit) -> str:
        slope = as_tree(fit.model.response.slope)
        if slope is None:
            return number(fit.model.response.log_jacobian(self.result.qr))
        total = "sum(log(abs({})))" if names_in(slope) else "nrow(data) * log(abs({}))"
        bare = slope.arguments[0] if isinstance(slope, Call) and slope.function == "(" else slope
        steepness = code(bare, self.columns)
        return total.format(f"with(source_data, {steepness})" if names_in(slope) else steepness)
