"""The names that a study can use: the file's columns, and those derived from them."""

from collections.abc import Iterable, Iterator

from regpipe.errors import InputError, StudyWarning, Unfittable, suggestion
from regpipe.formula import Compiler, Expression, Read, read, value_of
from regpipe.formula.calculus import name_of
from regpipe.formula.syntax import Call, Literal, Name, Node, deparse, is_call, walk
from regpipe.formula.time_series import looks_back
from regpipe.sample.blocks import Sample
from regpipe.study.data_keys import ColumnSpec

_CASTS = {"factor": "factor", "number": "as.numeric", "date": "as.Date", "logical": "as.logical"}


class Variables:
    """Derived columns learn from every row of the file, as they would in R before lm()."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.names = {name: read(name) for name in sample.table.columns}
        self._compiler = Compiler(self.names, sample)
        self.warnings: list[StudyWarning] = []
        self._about_gaps = {"NA": True}
        self._needs = {name: {name: column} for name, column in self.names.items()}

    def compile(self, node: Node) -> Expression:
        self._compiler.rows = self.sample  # Which gains its labels after the columns are derived.
        try:
            expression = self._compiler.compile(node)
        except Unfittable as error:
            raise InputError(str(error)) from None
        if self.sample.probe(expression).values.ndim > 1:
            raise InputError(f"{deparse(node)} makes several columns. Write it in the formula.")
        self.warnings += [c for c in self._strangers(expression) if c not in self.warnings]
        return expression

    def _strangers(self, expression: Expression) -> Iterator[StudyWarning]:
        """Find text that a column is compared with and never equals, which may be misspelt."""
        for part in expression.walk():
            if name_of(part) in ("==", "!=", "%in%"):
                column, given = sorted(part.arguments, key=lambda side: side.is_constant)
                if isinstance(column.operation, Read) and given.is_constant:
                    name, levels = column.operation.name, self.sample.probe(column).levels
                    for word in value_of(given).levels:
                        if levels and word not in levels:
                            text = f"{name} is never '{word}'. {suggestion(word, levels)}"
                            yield StudyWarning("level", text, name)

    def derive(self, name: str, node: Node, spec: ColumnSpec | None = None) -> None:
        # A name that the file has too got its type and levels when it was read.
        expression = self.compile(node if spec is None or name in self.names else typed(node, spec))
        self._needs[name] = {name: expression} if self._minds_gaps(node) else self.needs([node])
        self._about_gaps[name] = self._mentions_gaps(node)
        self.names[name] = expression

    def needs(self, nodes: Iterable[Node]) -> dict[str, Expression]:
        """Find what must be complete for these to be used, traced back to the file's columns.

        So log(0) is a fault of the transformation and never passes for a gap.
        """
        found: dict[str, Expression] = {}
        for node in nodes:
            if self._minds_gaps(node):
                found[deparse(node)] = self.compile(node)
            elif looks_back(node):
                found.update({name: read(name) for name in self.compile(node).columns})
            elif isinstance(node, Call):
                found.update(self.needs(node.arguments))
            elif isinstance(node, Name):
                found.update(self._needs.get(node.name, {}))
        return found

    def _minds_gaps(self, node: Node) -> bool:
        """Tell whether a call fills gaps or makes them on purpose, so that its result counts."""
        return is_call(node, "ifelse", "is.na", "&", "|") and self._mentions_gaps(node)

    def _mentions_gaps(self, node: Node) -> bool:
        return any(
            self._about_gaps.get(part.name) if isinstance(part, Name) else is_call(part, "is.na")
            for part, _ in walk(node)
        )


def typed(node: Node, spec: ColumnSpec) -> Node:
    """Apply what `columns` says about a derived column."""
    if spec.recode or spec.missing:
        raise InputError(
            "`recode` and `missing` are for the file's columns. For a derived one, use "
            "factor(x, labels = ) or ifelse(x == -9999, NA, x)."
        )
    if spec.levels:
        node = Call("factor", (node, Call("c", tuple(map(Literal, spec.levels)))))
    elif spec.type:
        node = Call(_CASTS[spec.type], (node,))
    return Call("relevel", (node, Literal(spec.reference))) if spec.reference else node
