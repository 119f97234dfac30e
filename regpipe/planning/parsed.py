"""A study's formulas and expressions, parsed but not yet matched with data."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from regpipe.errors import Faults, InputError
from regpipe.formula import check, no_column, parse, shallow, sides
from regpipe.formula.syntax import Call, Name, Node, deparse, names_in
from regpipe.frozen import frozen
from regpipe.study.model_keys import AnyEntry, Searching, Stepwise, Transform, kind_of
from regpipe.study.study import Study
from regpipe.study.yaml.document import Place

SHAPES = {
    "identity": "{}", "sqrt": "sqrt({})", "log": "log({})", "log1p": "log1p({})",
    "inverse": "I(1/{})", "square": "I({}^2)",
}  # fmt: skip


@frozen(eq=False)
class ParsedModel:
    name: str
    spec: AnyEntry
    where: str
    left: Node
    right: Node
    right_text: str
    # What goes with the formula, each with its place in the file.
    start: tuple[tuple[str, Node], ...] = ()
    keep: tuple[tuple[str, Node], ...] = ()
    tried: tuple[tuple[str, Node], ...] = ()
    zero: tuple[tuple[str, Node], ...] = ()  # The right side of any `zero_inflation`.


@dataclass(eq=False)
class ParsedStudy:
    models: list[ParsedModel] = field(default_factory=list)
    derived: dict[str, Node | None] = field(default_factory=dict)  # None if it did not parse.
    condition: Node | None = None
    weights: Node | None = None
    test: Node | None = None
    named: list[tuple[str, str]] = field(default_factory=list)  # Where a key names a column.

    def mentions(self, study: Study) -> Iterator[tuple[str, Node]]:
        """Yield everything but `derive` that can name a column, with its place."""
        for model in self.models:
            for part in left_parts(model.left):
                yield model.where, part
            yield model.where, model.right
            yield from (*model.start, *model.keep, *model.tried, *model.zero)
        keyed = {"filter": self.condition, "weights": self.weights, "test": self.test}
        for key, node in keyed.items():
            if node is not None:
                yield study.where(key), node

    def wanted(self, study: Study) -> set[str] | None:
        """List the columns to read, or None for all of them."""
        nodes = [node for _, node in self.mentions(study)] + [n for n in self.derived.values() if n]
        names = {name for node in nodes for name in names_in(node)}
        if "." in names:
            return None
        whole = [study.spec.weights] if study.spec.weights else []
        return {*names, *whole, *(name for _, name in self.named)}


def left_parts(left: Node) -> tuple[Node, ...]:
    """Take cbind(successes, failures) apart. Any other left side is one piece."""
    if isinstance(left, Call) and left.function == "cbind" and len(left.arguments) == 2:
        return left.arguments
    return (left,)


def parse_study(study: Study, faults: Faults) -> ParsedStudy:
    spec, written = study.spec, ParsedStudy()
    for name, text in spec.derive.items():
        written.derived[name] = None
        with faults.at(study.where("derive", name)):
            written.derived[name] = shallow(parse(text))
    with faults.at(study.where("filter")):
        written.condition = shallow(parse(spec.filter)) if spec.filter else None
    with faults.at(study.where("test")):
        written.test = shallow(parse(spec.test.where)) if spec.test and spec.test.where else None
    if spec.weights:
        try:
            written.weights = shallow(parse(spec.weights))
        except InputError:  # A column's name needs no backticks here.
            written.weights = Name(spec.weights)
    for name, entry in spec.models.items():
        where = study.where("models", name, kind_of(entry))
        with faults.at(where):
            written.models.append(_parse_model(study, name, entry, where, faults))
    places: list[tuple[Place, str | None]] = [
        (("id",), spec.id),
        (("by",), spec.by),
        (("response",), spec.response),
        *spec.structure.items(),
        (("checks", "max_age", "column"), age.column if (age := spec.checks.max_age) else None),
        *((("columns", name), name) for name in spec.columns),
        *spec.report.tables.columns,
        *((("focus", i), name) for i, name in enumerate(spec.focus)),
        *((("center", i), name) for i, name in enumerate(spec.center)),
        *((("standardize", i), name) for i, name in enumerate(spec.standardize)),
    ]
    written.named = [(study.where(*place), name) for place, name in places if name is not None]
    return written


def _parse_model(
    study: Study, name: str, entry: AnyEntry, where: str, faults: Faults
) -> ParsedModel:
    text = " ".join(getattr(entry, kind_of(entry)).splitlines())
    if not text.strip():
        raise InputError(f"model '{name}' has no formula. Write one, or indent its keys below it.")
    left, right = sides(text)

    def parts(
        key: str, texts: Collection[str], whole: bool = False
    ) -> tuple[tuple[str, Node], ...]:
        found = []
        for position, part in enumerate(texts):
            with faults.at(at := study.where("models", name, key, position)):
                found.append((at, shallow(parse(part)) if whole else parse(part)))
        return tuple(found)

    start = entry.start if isinstance(entry, Stepwise) else None
    tried = entry.tried if isinstance(entry, Transform) else ()
    zero = entry.zero_inflation
    return ParsedModel(
        name=name,
        spec=entry,
        where=where,
        left=left,
        right=right,
        right_text=text.split("~", deparse(left).count("~") + 1)[-1].strip(),
        start=parts("start", [start.rpartition("~")[2]] if start else []),
        keep=parts("keep", entry.keep if isinstance(entry, Searching) else ()),
        tried=parts("try", [part for part in tried if part not in SHAPES], whole=True),
        zero=parts("zero_inflation", [] if zero is None else [zero.strip().removeprefix("~")]),
    )


def check_names(
    study: Study, written: ParsedStudy, columns: Collection[str] | None, faults: Faults
) -> None:
    """Report unknown functions and, unless the data could not be read, unknown columns."""
    known = None if columns is None else list(columns)
    for name, node in written.derived.items():
        with faults.at(study.where("derive", name)):
            if node is not None:
                check(node, known)
        known = None if known is None else [*known, name]
    if known is not None and study.spec.weights in known:
        written.weights = Name(study.spec.weights)
    for where, node in written.mentions(study):
        with faults.at(where):
            check(node, None if known is None else [*known, "."])
    for where, name in written.named:
        if known is not None and name not in known:
            faults.add(where, no_column(name, known))


def columns_behind(nodes: list[Node], written: ParsedStudy) -> list[str]:
    """Trace names back through `derive`, last definition first, to the file's columns."""
    names = dict.fromkeys(name for node in nodes for name in names_in(node))
    for name, definition in reversed(written.derived.items()):
        if name in names and definition is not None:
            del names[name]
            names.update(dict.fromkeys(names_in(definition)))
    return list(names)
