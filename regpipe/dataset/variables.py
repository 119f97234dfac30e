"""The names that a study can use: the file's columns, and those derived from them."""

from collections.abc import Iterable

from regpipe.dataset.sample import Sample
from regpipe.errors import InputError, Unfittable
from regpipe.formula.compiler import Compiler
from regpipe.formula.expression import Expression, read
from regpipe.formula.syntax import Call, Literal, Name, Node, deparse, is_call, names_in, walk
from regpipe.study.source import ColumnSpec


class Variables:
    """Derived columns learn from every row of the file, as they would in R before lm()."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.names = {name: read(name) for name in sample.table.columns}
        self._needs = {name: {name: column} for name, column in self.names.items()}

    def compile(self, node: Node) -> Expression:
        try:
            expression = Compiler(self.names, self.sample).compile(node)
        except Unfittable as error:
            raise InputError(str(error)) from None
        if self.sample.probe(expression).values.ndim > 1:
            raise InputError(f"{deparse(node)} makes several columns. Write it in the formula.")
        return expression

    def derive(self, name: str, node: Node, spec: ColumnSpec | None = None) -> None:
        # A name that the file has too got its type and levels when it was read.
        expression = self.compile(
            node if spec is None or name in self.names else _typed(node, spec)
        )
        self._needs[name] = {name: expression} if _minds_gaps(node) else self.needs([node])
        self.names[name] = expression

    def needs(self, nodes: Iterable[Node]) -> dict[str, Expression]:
        """Find what must be complete for these to be used, traced back to the file's columns.

        So log(0) is a fault of the transformation and never passes for a gap.
        """
        found: dict[str, Expression] = {}
        for node in nodes:
            if _minds_gaps(node):
                found[deparse(node)] = self.compile(node)
                continue
            for name in names_in(node):
                found.update(self._needs.get(name, {}))
        return found


def _typed(node: Node, spec: ColumnSpec) -> Node:
    """Apply what `columns` says about a derived column."""
    if spec.levels:
        node = Call("factor", (node, Call("c", tuple(map(Literal, spec.levels)))))
    elif spec.type:
        function = {"factor": "factor", "number": "as.numeric", "date": "as.Date"}[spec.type]
        node = Call(function, (node,))
    return Call("relevel", (node, Literal(spec.reference))) if spec.reference else node


def _minds_gaps(node: Node) -> bool:
    """Tell whether an expression fills gaps or makes them on purpose."""
    return any(
        is_call(part, "is.na") or (isinstance(part, Name) and part.name == "NA")
        for part, _ in walk(node)
    )
