"""An R script that repeats a study's fits, and the data file that it reads."""

import re
from collections.abc import Iterator

from regpipe.errors import Faults
from regpipe.formula import parse
from regpipe.formula.syntax import Call, Name, Node, names_in, walk
from regpipe.models import Fit, RCall
from regpipe.planning.parsed import check_names, left_parts, parse_study
from regpipe.report.export.r_code import as_tree, code, name, number, string, vector
from regpipe.result import ModelResult, StudyResult
from regpipe.sample.variables import typed

SCRIPT, DATA = "reproduce.R", "reproduce.csv"

_OPENING = f"""\
# Repeats the fits of a regpipe study. Run it in this folder: Rscript {SCRIPT}
# Searches are not repeated: their winners are fitted as regpipe found them.
library(splines)
if (capabilities("ICU")) icuSetCollate(locale = "en_US") # Levels in dictionary order."""

# regpipe does not tell text from factors, so two of R's functions must accept both.
_WIDENED = {
    "ifelse": """\
as_text <- function(x) if (is.factor(x)) as.character(x) else x
ifelse <- function(test, yes, no) base::ifelse(test, as_text(yes), as_text(no))""",
    "relevel": "relevel <- function(x, ref) stats::relevel(factor(x, ordered = FALSE), ref)",
}

_RECORD = """
# Prints a fit and adds it to the ranking. The Jacobian puts its likelihood on the response's
# own scale, and a Box-Cox power or a fixed theta counts as an extra parameter.
fits <- list()
ranking <- NULL
record <- function(label, rank, fit, log_jacobian = 0, extra = 0, log_likelihood = logLik(fit)) {
  cat("\\n====", label, "====\\n")
  print(summary(fit))
  k <- if (is.na(log_likelihood)) fit$rank else attr(logLik(fit), "df") + extra
  badness <- -2 * (as.numeric(log_likelihood) + log_jacobian)
  fits[[label]] <<- fit
  ranking <<- rbind(ranking, data.frame(
    rank, model = label, k, AIC_as_fitted = if (is.na(badness)) NA else AIC(fit),
    AIC = badness + 2 * k, BIC = badness + k * log(nobs(fit))
  ))
}"""


def r_files(result: StudyResult) -> dict[str, bytes]:
    script = _Script(result)
    return {SCRIPT: script.text().encode(), DATA: script.csv().encode()}


def r_script(result: StudyResult) -> str:
    return _Script(result).text()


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
        self.needed = [Name(n) if n in self.names else parse(n) for n in result.dataset.needed]
        self.weights = ".weights"
        while self.weights in self.names:
            self.weights += "."
        mentions = [node for _, node in self.written.mentions(result.study)]
        self.trees = [*self.derived.values(), *mentions, *self.needed]
        used = {n for tree in self.trees for n in names_in(tree)} | {*result.dataset.centring}
        self.columns = [column for column in self.table.columns if column in used]

    def csv(self) -> str:
        """Write every row as numbers, which keeps users' text out of spreadsheets' hands."""
        header = ",".join(re.sub(r"[^A-Za-z0-9_.]", "_", column) for column in self.columns)
        columns = [self.table.columns[column] for column in self.columns]
        cells = (map(number, (c.values + (c.kind == "factor")).tolist()) for c in columns)
        return "\n".join([header, *map(",".join, zip(*cells, strict=True)), ""])

    def text(self) -> str:
        parts = (part for tree in self.trees for part, _ in walk(tree))
        called = {part.function for part in parts if isinstance(part, Call)}
        fitted = [(model, model.fit) for model in self.result.models if model.fit]
        lines = [
            _OPENING,
            *(definition for function, definition in _WIDENED.items() if function in called),
            f'cat({string(self.spec.title or self.result.study.name)}, "\\n")',
            *self._reading(),
            *self._choosing(),
            _RECORD,
            *(line for model, fit in fitted for line in self._fitting(model, fit)),
            "",
            'cat("\\n==== Ranking ====\\n")',
            "print(ranking, row.names = FALSE)\n",
        ]
        return "\n".join(lines)

    def _reading(self) -> Iterator[str]:
        yield "\n# The columns that the study uses, as regpipe read them. Levels are numbered."
        yield f'source_data <- read.csv("{DATA}", colClasses = "numeric")'
        yield f"names(source_data) <- {vector(map(string, self.columns))}"
        for label in self.columns:
            column, own = self.table.columns[label], f"source_data${name(label)}"
            if column.kind == "factor":
                make, labels = "ordered" if column.ordered else "factor", map(string, column.levels)
                yield f"{own} <- {make}({own}, 1:{len(column.levels)}, {vector(labels)})"
                if column.contrasts:
                    ends, scores = zip(*column.contrasts, strict=True)
                    yield (
                        f"contrasts({own}, {len(ends)}) <- matrix("
                        f"{vector(number(score) for row in scores for score in row)}, "
                        f"ncol = {len(ends)}, dimnames = list(NULL, {vector(map(string, ends))}))"
                    )
            elif column.kind == "logical":
                yield f"{own} <- {own} == 1"
            elif column.kind == "date":
                yield f'{own} <- as.Date({own}, origin = "1970-01-01")'

    def _choosing(self) -> Iterator[str]:
        def within(node: Node) -> str:
            return f"with(data, {code(node, self.names, skip_gaps=True)})"

        dataset, written = self.result.dataset, self.written
        yield "\n# Derive, choose the rows that every model is fitted on, then centre."
        yield "data <- source_data"
        for label, node in self.derived.items():
            is_text = dataset.sample.probe(self.names[label]).kind == "factor"
            yield f"data${name(label)} <- {'as.factor' if is_text else 'drop'}({within(node)})"
        tests = [within(Call("complete.cases", tuple(self.needed)))]
        if written.condition:
            tests.append(within(written.condition))
        if written.weights:
            yield f"data${self.weights} <- drop({within(written.weights)})"
            tests.append(f"data${self.weights} > 0")
        if len(outcomes := left_parts(written.models[0].left)) == 2:
            tests.append(f"rowSums({within(Call('cbind', outcomes))}) > 0")
        yield f"rows <- which({' & '.join(tests)})"
        yield f"stopifnot(length(rows) == {dataset.sample.rows})"
        yield "data <- data[rows, , drop = FALSE]"
        yield "source_data <- source_data[rows, , drop = FALSE]"
        for label, moved in dataset.centring.items():
            own, spread = f"data${name(label)}", "TRUE" if moved.scale else "FALSE"
            yield f"{own} <- drop(scale(as.numeric({own}), scale = {spread}))"

    def _fitting(self, model: ModelResult, fit: Fit) -> Iterator[str]:
        call = fit.r_call(weighted=self.written.weights is not None)
        if call is None:
            yield f'\ncat({string(f"R has no equal of {model.name} ({fit.model.label}).")}, "\\n")'
            return
        # A model that R cannot fit must not stop the rest.
        yield f"\ntry({{\n  fit <- {self._call(model, fit, call)}"
        arguments = [string(model.name), str(model.standing.rank or "NA"), "fit"]
        if not fit.model.response.is_plain:
            arguments.append(f"log_jacobian = {self._log_jacobian(fit)}")
        if extra := fit.model.estimated + call.fixed:
            arguments.append(f"extra = {extra}")
        if call.log_likelihood or not fit.likelihood:
            arguments.append(f"log_likelihood = {call.log_likelihood or 'NA'}")
        yield f"  record({', '.join(arguments)})"
        if (covariance := model.covariance) and not covariance.is_classical and fit.rank:
            robust = f'sandwich::vcovHC(fit, type = "{covariance.kind.upper()}")'
            yield f"  print(lmtest::coeftest(fit, {robust}, df = {number(covariance.df)}))"
        yield "})"

    def _call(self, model: ModelResult, fit: Fit, call: RCall) -> str:
        weights = {} if self.written.weights is None else {"weights": self.weights}
        named = (f"{k} = {v}" for k, v in {"data": "data", **weights, **call.arguments}.items())
        return f"{call.function}({', '.join([self._formula(model, fit), *named])})"

    def _formula(self, model: ModelResult, fit: Fit) -> str:
        formula, candidate = fit.model.design.formula, model.standing.candidate
        left = code(formula.left, self.names)
        right = next(m.right for m in self.written.models if m.name == candidate.entry)
        if candidate.kind == "formula" and "." not in names_in(right):
            return f"{left} ~ {code(right, self.names)}"

        def variable(node: Node) -> str:
            loose = isinstance(node, Call) and not node.is_named  # Such as x > 5.
            return code(Call("(", (node,)) if loose else node, self.names)

        terms = [[formula.variables[v] for v in formula.parts(term)] for term in formula.terms]
        parts = [
            ":".join(map(variable, term)) for term in [*terms, *([o] for o in formula.offsets)]
        ]
        return f"{left} ~ {' + '.join(['0'] * (not formula.intercept) + parts or ['1'])}"

    def _log_jacobian(self, fit: Fit) -> str:
        slope = as_tree(fit.model.response.slope)
        if slope is None:
            return number(fit.model.response.log_jacobian(self.result.qr))
        total = "sum(log(abs({})))" if names_in(slope) else "nrow(data) * log(abs({}))"
        bare = slope.arguments[0] if isinstance(slope, Call) and slope.function == "(" else slope
        steepness = code(bare, self.columns)
        return total.format(f"with(source_data, {steepness})" if names_in(slope) else steepness)
