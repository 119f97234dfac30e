"""The study's response, and each candidate's left side in terms of it."""

from collections.abc import Sequence
from contextlib import suppress

from regpipe.errors import Faults, InputError, Unfittable, listing
from regpipe.formula import Compiler, Expression, Indicator, Levels, apply, present, read
from regpipe.formula.calculus import rough_part
from regpipe.formula.syntax import Node, deparse, walk
from regpipe.models import Family, Response, Target, response
from regpipe.planning.ordered_levels import ordered_target
from regpipe.planning.parsed import ParsedModel, left_parts
from regpipe.sample.dataset import Dataset
from regpipe.study.study import Study


class Responses:
    def __init__(
        self, study: Study, dataset: Dataset, models: Sequence[tuple[ParsedModel, Family]]
    ) -> None:
        self.study, self.sample = study, dataset.sample
        self.compiler = Compiler(dataset.names, dataset.sample)
        self._known: dict[str, Response] = {}
        faults, wholes = Faults(), list[Target]()
        for model, family in models:
            with faults.at(model.where):
                wholes.append(self._whole(model.left, family))
        faults.raise_any()
        name = study.spec.response
        if ordered := [w for w in wholes if w.ordered and name in (None, w.label.strip("`"))]:
            self.target = ordered[0]
        elif name:
            given = dataset.originals[name]
            plain = self.sample.probe(given).kind in ("number", "date")
            self.target = Target(name, given) if plain else self._yes_or_no(name, given)
        else:
            self.target = self._default(models[0][0].left, wholes, models[0][1])
        for (model, _), whole in zip(models, wholes, strict=True):
            if self.target.expression not in whole.expression or whole.trials != self.target.trials:
                y = self.target.label
                faults.add(
                    model.where,
                    f"the left side '{whole.label}' is not a function of the study's response "
                    f"'{y}', so the models cannot be compared. If it is a transformation of it, "
                    f"write that in the formula or under `derive`, as in log({y}). Otherwise give "
                    "it a study of its own.",
                )
        faults.raise_any()

    def response(self, left: Node, family: Family) -> Response:
        """Raises `Unfittable` if the left side cannot be used."""
        whole = self._whole(left, family)
        if family.is_discrete and whole.expression != self.target.expression:
            raise Unfittable(
                f"a {family.name.replace('_', ' ')} model of {whole.label} cannot be compared with "
                f"models of {self.target.label}. Write the response itself on the left side."
            )
        if whole.label not in self._known:
            self._known[whole.label] = response(
                whole.label, whole.expression, self.target, self.sample
            )
        return self._known[whole.label]

    def _whole(self, left: Node, family: Family) -> Target:
        """Turn a left side into numbers, as if it were the target."""
        label = deparse(left)
        try:
            parts = [self.compiler.compile(part) for part in left_parts(left)]
        except Unfittable as error:
            raise InputError(str(error)) from None
        column = self.sample.probe(parts[0])
        if not parts[0].columns or column.values.ndim > 1:
            raise InputError(f"the left side '{label}' must be one column, or a function of one.")
        if family.outcome == "ordered" and len(parts) == 1:
            return ordered_target(self.study, left, parts[0], self.sample)
        if (len(parts) > 1 or column.kind == "factor") and family.outcome != "proportion":
            found = f"text ({listing(column.levels, most=3)})" if len(parts) == 1 else "two columns"
            raise InputError(
                f"the response '{label}' is {found}, not a number. For a response with two "
                "outcomes, write `family: binomial`, and for ordered levels `family: ordinal`."
            )
        if len(parts) > 1:
            trials = apply("+", *parts)
            return Target(label, apply("/", parts[0], trials), trials=trials)
        if column.kind in ("factor", "logical"):
            return self._yes_or_no(label, parts[0])
        return Target(label, parts[0])

    def _yes_or_no(self, label: str, expression: Expression) -> Target:
        if self.sample.probe(expression).kind == "logical":
            return Target(label, expression, ("FALSE", "TRUE"))
        levels = present(self.sample, expression)
        if len(levels) != 2:
            raise InputError(
                f"a binomial response needs two levels, but '{label}' has {listing(levels)}. "
                f'Derive a yes-or-no column, such as {label} == "{levels[-1]}".'
            )
        second = Expression(Indicator(1), Expression(Levels(levels, levels), expression))
        return Target(label, second, levels)

    def _default(self, left: Node, wholes: list[Target], family: Family) -> Target:
        """Take the first file column behind the first left side, or what stands in for it."""
        first = wholes[0]
        if first.levels or family.is_discrete:
            return first
        name = first.expression.columns[0]
        column = read(name)
        rough = rough_part(first.expression, column)
        smooth = (column in w.expression and not rough_part(w.expression, column) for w in wholes)
        if self.sample.probe(column).kind == "factor":
            return first
        if rough is None or any(smooth):
            return Target(name, column)
        # Nothing can be undone past a step such as round(), so that step's result is the response.
        for part, _ in walk(left):
            with suppress(InputError):  # Some parts, such as c(1, 2), are not columns.
                if self.compiler.compile(part) == rough:
                    return Target(deparse(part), rough)
        return first
