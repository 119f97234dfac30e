"""From a tree to an `Expression`. Only the functions listed here can ever be called."""

from collections.abc import Callable, Collection, Mapping
from functools import partial, reduce

import numpy as np

from regpipe.errors import InputError, suggestion
from regpipe.formula import aggregates, bases, factors, time_series
from regpipe.formula.arguments import FALSE, TRUE, call
from regpipe.formula.expression import Expression, Rows, constant
from regpipe.formula.fills import unfilled
from regpipe.formula.operations import MATHS, apply, numbers, value_of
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

MAX_COST = 3_000_000

CONSTANTS = {
    "TRUE": TRUE, "T": TRUE, "FALSE": FALSE, "F": FALSE,
    "NA": constant(Column(np.full(1, np.nan), "logical")),
    "Inf": constant(np.inf), "pi": constant(np.pi),
}  # fmt: skip
_ZERO, _SIX = constant(0), constant(6)


def _elementwise(name: str) -> Callable[..., Expression]:
    return lambda rows, x: apply(name, x)


def _log(rows: Rows, x: Expression, base: Expression | None = None) -> Expression:
    if base is None:
        return apply("log", x)
    exact = {constant(2): "log2", constant(10): "log10"}.get(base)  # log(1000, 10) is 3, as in R.
    return apply(exact, x) if exact else apply("/", apply("log", x), apply("log", base))


def _offset(rows: Rows, x: Expression) -> Expression:
    numbers(rows.probe(x), "offset")
    return apply("as.numeric", x)


def _ifelse(rows: Rows, test: Expression, yes: Expression, no: Expression) -> Expression:
    kinds = [rows.probe(part).kind for part in (yes, no)]
    if "factor" in kinds:  # Numbers among text become levels, which every block must agree on.
        yes, no = (
            part if kind == "factor" or part.is_constant else factors.as_character(rows, part)
            for part, kind in zip((yes, no), kinds, strict=True)
        )
    return apply("ifelse", test, yes, no)


def _as_numeric(rows: Rows, x: Expression) -> Expression:
    column = rows.probe(x)
    if column.kind == "factor":  # Pin the codes, which would shift with the levels in new data.
        x = Expression(factors.Levels(column.levels, column.levels), x)
    return apply("as.numeric", x)


def _parallel(name: str) -> Callable[..., Expression]:
    return lambda rows, x, *others: reduce(lambda a, b: apply(name, a, b), others, x)


FUNCTIONS: dict[str, Callable[..., Expression]] = {
    **{name: _elementwise(name) for name in (*MATHS, "as.Date")},
    "is.na": lambda rows, x: apply("is.na", unfilled(x)),
    "log": _log,
    "I": lambda rows, x: x,
    "offset": _offset,
    "factorial": lambda rows, x: apply("gamma", apply("+", x, 1)),
    "atan2": lambda rows, y, x: apply("atan2", y, x),
    "xor": lambda rows, x, y: apply("!=", apply("!", x), apply("!", y)),
    "round": lambda rows, x, digits=_ZERO: apply("round", x, digits),
    "signif": lambda rows, x, digits=_SIX: apply("signif", x, digits),
    "pmin": _parallel("pmin"),
    "pmax": _parallel("pmax"),
    "qlogis": lambda rows, p: apply("log", apply("/", p, apply("-", 1, p))),
    "plogis": lambda rows, q: apply("/", 1, apply("+", 1, apply("exp", apply("*", -1, q)))),
    "ifelse": _ifelse,
    "as.numeric": _as_numeric,
    "as.double": _as_numeric,
    "as.integer": lambda rows, x: apply("trunc", _as_numeric(rows, x)),
    "as.logical": lambda rows, x: apply("!", apply("!", x)),
    **aggregates.FUNCTIONS,
    **factors.FUNCTIONS,
    **bases.FUNCTIONS,
    **time_series.FUNCTIONS,
}
_INSTEAD = {
    **{f"np.{name}": f"Write {name}()." for name in MATHS},
    **dict.fromkeys(("lm", "glm", "formula"), "Write the formula alone, as in y ~ x."),
    **dict.fromkeys(("s", "te", "lo", "rcs"), "For a smooth curve, write ns(x, df = 4)."),
    **dict.fromkeys(
        ("cumsum", "rank", "ave"),
        "It looks across rows, so store its result in the data file.",
    ),
    "lead": "A model cannot look into the future. Lag the other columns instead.",
    **dict.fromkeys(
        ("rollmean", "rollmeanr", "frollmean", "rolling_mean", "moving_average", "ma", "SMA"),
        "For the mean of the 4 periods before this one, write trailing_mean(x, 4).",
    ),
    **dict.fromkeys(("wday", "weekdays"), "Write weekday(), which is 1 on Monday."),
    "isoweek": "Write week().",
    "unclass": "Write as.numeric().",
    "Q": "Put backticks around the name.",
    "C": "Write factor().",
    "ln": "Write log().",
    "logit": "Write qlogis().",
    "cbind": "It belongs only on the left side, as cbind(successes, failures).",
}


def check(node: Node, columns: Collection[str] | None) -> None:
    """Report every unknown function and, when the columns are known, every unknown column."""
    faults = []
    for part, _ in walk(node):
        if isinstance(part, Call) and part.function == "~":
            faults.append("~ belongs only between a model's response and its terms.")
        elif isinstance(part, Call) and part.is_named and part.function not in FUNCTIONS:
            named = sorted(FUNCTIONS.keys() - {":"}, key=str.lower)
            hint = _INSTEAD.get(part.function) or suggestion(part.function, named)
            faults.append(f"a formula cannot call '{part.function}'. {hint}")
    if columns is not None:
        unknown = [name for name in names_in(node) if name not in columns and name not in CONSTANTS]
        faults += [_unknown(name, node, columns) for name in unknown[:20]]
    if faults:
        raise InputError(*faults)


def _unknown(name: str, node: Node, columns: Collection[str]) -> str:
    if name == ".":
        return "the dot stands for all other columns, and only among a formula's terms."
    if name.upper() in ("TRUE", "FALSE", "NA"):
        return f"write {name} as {name.upper()}."
    values = (
        value
        for part, _ in walk(node)
        if isinstance(part, Call) and part.function in ("==", "!=", "c", "relevel")
        for value in part.arguments[part.function != "c" :]
    )
    if any(isinstance(value, Name) and value.name == name for value in values):
        return f'{no_column(name, columns)} If it is text, put it in quotes: "{name}".'
    return no_column(name, columns)


def no_column(name: str, columns: Collection[str]) -> str:
    hint = suggestion(name, (quote(column) for column in columns if column != "."))
    return f"the data has no column '{name}'. {hint}"


class Compiler:
    """Compiles against some names, learning means, levels and knots from some rows."""

    def __init__(self, names: Mapping[str, Expression], rows: Rows) -> None:
        self.names = names
        self.rows = rows
        self._cost = 0

    def _count_cost(self, expression: Expression) -> Expression:
        """Add an expression's cost to the study's total, which has a limit, and return it."""
        self._cost += expression.cost
        if self._cost > MAX_COST:
            raise InputError(
                f"the study's expressions come to over {MAX_COST:,} operations, values and "
                "levels, with derived columns written out. Store some columns in the data file."
            )
        return expression

    def compile(self, node: Node) -> Expression:
        """Return the expression for a tree, which must have one value in each row."""
        check(node, self.names)
        try:
            with np.errstate(all="ignore"):  # What is undefined is reported when it is used.
                expression = self._count_cost(self._compile(node))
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
            return aggregates.text_constant([value]) if isinstance(value, str) else constant(value)
        keywords = node.keywords or [None] * len(node.arguments)
        arguments = [self._argument(*pair) for pair in zip(keywords, node.arguments, strict=True)]
        if (
            node.function in ("as.numeric", "as.double", "as.integer")
            and arguments
            and is_call(node.arguments[0], "as.character")
        ):
            arguments[0] = Expression(factors.Parse(), arguments[0])
        if node.function in FUNCTIONS:
            named = list(zip(keywords, arguments, strict=True))
            function = FUNCTIONS[node.function]
            if node.function in time_series.LOOKING_BACK:  # Its column is named as it is written.
                function = partial(function, "".join(map(deparse, node.arguments[:1])))
            result = call(node.function, function, self.rows, named)
            # A function may have evaluated its arguments, even if its result is one number.
            self._count_cost(max([result, *arguments], key=lambda part: part.cost))
            return result
        if len(arguments) == 1 and node.function != "!":
            return apply("*", -1, arguments[0]) if node.function == "-" else arguments[0]
        result = apply(node.function, *arguments)
        return self._count_cost(result) if result.is_constant else result

    def _argument(self, keyword: str | None, node: Node) -> Expression:
        # In `raw = T`, T is TRUE even when the data has a column called T.
        if keyword not in (None, "x") and isinstance(node, Name) and node.name in ("T", "F"):
            return CONSTANTS[node.name]
        return self._compile(node)
