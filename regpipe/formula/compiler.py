"""From a tree to an `Expression`. Only the functions listed here can ever be called."""

from collections.abc import Callable, Collection, Mapping
from functools import reduce

import numpy as np

from regpipe.errors import InputError, suggestion
from regpipe.formula import bases, factors, summaries
from regpipe.formula.arguments import FALSE, TRUE, call
from regpipe.formula.expression import Expression, Rows, constant
from regpipe.formula.operations import MATHS, apply, value_of
from regpipe.formula.syntax import (
    Call,
    Literal,
    Name,
    Node,
    deparse,
    is_call,
    names_in,
    quote,
    walk,
)
from regpipe.table import Column

CONSTANTS = {
    "TRUE": TRUE, "T": TRUE, "FALSE": FALSE, "F": FALSE,
    "NA": constant(Column(np.full(1, np.nan), "logical")),
    "Inf": constant(np.inf), "pi": constant(np.pi),
}  # fmt: skip
_ZERO, _SIX = constant(0), constant(6)


def _elementwise(name: str) -> Callable[..., Expression]:
    return lambda rows, x: apply(name, x)


def _log(rows: Rows, x: Expression, base: Expression | None = None) -> Expression:
    return apply("log", x) if base is None else apply("/", apply("log", x), apply("log", base))


def _as_numeric(rows: Rows, x: Expression) -> Expression:
    column = rows.probe(x)
    if column.kind == "factor":  # Pin the codes, which would shift with the levels in new data.
        x = Expression(factors.Levels(column.levels, column.levels), x)
    return apply("as.numeric", x)


def _parallel(name: str) -> Callable[..., Expression]:
    return lambda rows, x, *others: reduce(lambda a, b: apply(name, a, b), others, x)


FUNCTIONS: dict[str, Callable[..., Expression]] = {
    **{name: _elementwise(name) for name in (*MATHS, "is.na", "as.Date")},
    "log": _log,
    "I": lambda rows, x: x,
    "offset": lambda rows, x: apply("+", x, 0),
    "round": lambda rows, x, digits=_ZERO: apply("round", x, digits),
    "signif": lambda rows, x, digits=_SIX: apply("signif", x, digits),
    "pmin": _parallel("pmin"),
    "pmax": _parallel("pmax"),
    "qlogis": lambda rows, p: apply("log", apply("/", p, apply("-", 1, p))),
    "plogis": lambda rows, q: apply("/", 1, apply("+", 1, apply("exp", apply("*", -1, q)))),
    "ifelse": lambda rows, test, yes, no: apply("ifelse", test, yes, no),
    "as.numeric": _as_numeric,
    "as.double": _as_numeric,
    "as.integer": lambda rows, x: apply("trunc", _as_numeric(rows, x)),
    "as.logical": lambda rows, x: apply("!", apply("!", x)),
    **summaries.FUNCTIONS,
    **factors.FUNCTIONS,
    **bases.FUNCTIONS,
}
_OTHER_DIALECTS = {"C": "factor", "ln": "log", "np.log": "log", "np.sqrt": "sqrt", "np.exp": "exp"}


def check(node: Node, columns: Collection[str] | None) -> None:
    """Report every unknown function and, when the columns are known, every unknown column."""
    faults = []
    for part, _ in walk(node):
        if isinstance(part, Call) and part.function == "~":
            faults.append("~ belongs only between a model's response and its terms.")
        elif isinstance(part, Call) and part.is_named and part.function not in FUNCTIONS:
            known = _OTHER_DIALECTS.get(part.function)
            hint = f"Write {known}()." if known else suggestion(part.function, sorted(FUNCTIONS))
            faults.append(f"a formula cannot call '{part.function}'. {hint}")
    if columns is not None:
        unknown = [name for name in names_in(node) if name not in columns and name not in CONSTANTS]
        faults += [no_column(name, columns) for name in unknown[:20]]
    if faults:
        raise InputError(*faults)


def no_column(name: str, columns: Collection[str]) -> str:
    return f"the data has no column '{name}'. {suggestion(name, map(quote, columns))}"


class Compiler:
    """Compiles against some names, learning means, levels and knots from some rows."""

    def __init__(self, names: Mapping[str, Expression], rows: Rows) -> None:
        self.names = names
        self.rows = rows

    def compile(self, node: Node) -> Expression:
        """Compile something that has one value in each row."""
        check(node, self.names)
        try:
            expression = self._compile(node)
            if expression.is_constant and len(value_of(expression).values) != 1:
                raise InputError("this is a fixed vector, not a value for each row.")
            self.rows.probe(expression)
        except InputError as error:
            raise InputError(f"in {deparse(node)}, {error}") from None
        return expression

    def _compile(self, node: Node) -> Expression:
        if isinstance(node, Name):
            return self.names[node.name] if node.name in self.names else CONSTANTS[node.name]
        if isinstance(node, Literal):
            value = node.value
            return summaries.words([value]) if isinstance(value, str) else constant(value)
        keywords = node.keywords or [None] * len(node.arguments)
        arguments = [self._argument(*pair) for pair in zip(keywords, node.arguments, strict=True)]
        if (
            node.function == "as.numeric"
            and arguments
            and is_call(node.arguments[0], "as.character")
        ):
            return Expression(factors.Parse(), arguments[0])
        if node.function in FUNCTIONS:
            named = list(zip(keywords, arguments, strict=True))
            return call(node.function, FUNCTIONS[node.function], self.rows, named)
        if len(arguments) == 1 and node.function != "!":
            return apply("*", -1, arguments[0]) if node.function == "-" else arguments[0]
        return apply(node.function, *arguments)

    def _argument(self, keyword: str | None, node: Node) -> Expression:
        # In `raw = T`, T is TRUE even when the data has a column called T.
        if keyword not in (None, "x") and isinstance(node, Name) and node.name in ("T", "F"):
            return CONSTANTS[node.name]
        return self._compile(node)
