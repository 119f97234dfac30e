"""What a study offers to a document: all that its report's sections hold, for any candidate."""

import inspect
import json
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, get_args, get_type_hints

from pydantic import TypeAdapter, ValidationError

from regpipe import formatting, runner
from regpipe.errors import InputError, choices
from regpipe.frozen import frozen
from regpipe.report import on_request, outline
from regpipe.report.content import Figure, Report, Table
from regpipe.report.export import results_json
from regpipe.report.render import pages, placing
from regpipe.result import StudyResult
from regpipe.study.report_keys import SectionKey
from regpipe.workers import one_blas_thread

# The other candidates take long to draw up, so they wait until a name is found nowhere else.
_LATE: tuple[SectionKey, ...] = ("candidates",)


@frozen
class Part:
    """A piece of a report, with placeholders for those of its tables and figures that it shows."""

    report: Report
    on_screen: str
    on_paper: str


Parts = dict[tuple[str, str], Part]  # By kind and name.


class Offers:
    """The parts of one result. Each is made when first asked for, and then kept."""

    def __init__(self, result: StudyResult) -> None:
        self.result = result
        self.groups: dict[str, Offers] = {}  # Of a study with `by`.
        self._candidates: dict[str, Offers] = {}
        self._requested: dict[str, Part] = {}

    def of(self, model: str | None) -> "Offers":
        """Return what the study would offer if it chose this candidate."""
        if model is None or (self.result.chosen and model == self.result.chosen.name):
            return self
        if model not in self._candidates:
            self._candidates[model] = Offers(runner.choosing(self.result, model))
        return self._candidates[model]

    @cached_property
    def results(self) -> str:
        """What results.json holds, as JSON."""
        return json.dumps(results_json.as_data(self.result), ensure_ascii=False, allow_nan=False)

    def part(self, kind: str, name: str, options: Mapping[str, Any]) -> Part:
        """Return a table, a figure, a section or a text, or raise an `InputError`."""
        name = spelt(name, _builders(kind))
        if builder := _builders(kind).get(name):
            key = json.dumps([kind, name, options])
            if key not in self._requested:
                self._requested[key] = self._built(kind, name, builder, options)
            return self._requested[key]
        part = _find(self._early, kind, name) or _find(self._late, kind, name)
        if part is None:
            kinds = [other for other, own in self._early if own == name]
            advice = f"It is a {kinds[0]}." if kinds else choices(name, self.names(kind))
            subject = f"'{self.result.chosen.name}'" if self.result.chosen else "this study"
            raise InputError(f"there is no {kind} '{name}' for {subject}. {advice}")
        if options:
            raise InputError(f"the {kind} '{name}' has no option '{next(iter(options))}'.")
        return part

    def names(self, kind: str) -> list[str]:
        """List the names of one kind. Those that `model` reaches better are left out."""
        own = [name for of, name in self._early | self._late if of == kind]
        repeats = {f"{name}-{model.name}" for name in own for model in self.result.models}
        return list(dict.fromkeys([*(n for n in own if n not in repeats), *_builders(kind)]))

    @cached_property
    def _early(self) -> Parts:
        return self._parts([key for key in get_args(SectionKey) if key not in _LATE])

    @cached_property
    def _late(self) -> Parts:
        return self._parts(list(_LATE))

    def _parts(self, keys: list[SectionKey]) -> Parts:
        suffix = f"-{self.result.chosen.name}" if self.result.chosen else ""
        return parts_of(outline.report(self.result, keys=keys), suffix)

    @one_blas_thread()
    def _built(
        self,
        kind: str,
        name: str,
        builder: Callable[..., Table | Figure | None],
        options: Mapping[str, Any],
    ) -> Part:
        item = builder(self.result, **_checked(builder, options, f"the {kind} '{name}'"))
        if item is None:
            raise InputError(f"the {kind} '{name}' would be empty for this study and model.")
        level = formatting.level(self.result.study.spec.level)
        report = Report("", {"requested": {kind[0]: item}}, level=level)
        block, variables = f"{name.replace('-', '_')}_{kind}", report.sections["requested"]
        return Part(report, *(pages.to_block(report, block, variables, p) for p in (False, True)))


def spelt(name: str, known: Iterable[str]) -> str:
    """Return the known name that differs at most in - for _, or else `name`."""
    same = [own for own in known if own.replace("_", "-") == name.replace("_", "-")]
    return name if name in same or not same else same[0]


def _find(parts: Parts, kind: str, name: str) -> Part | None:
    return parts.get((kind, spelt(name, (own for of, own in parts if of == kind))))


def parts_of(report: Report, suffix: str) -> Parts:
    """Return a report's parts. A table or a figure also goes by its key less `suffix`."""
    parts = Parts()
    screen, paper = (pages.to_blocks(report, paged=paged) for paged in (False, True))
    for name, html in screen.items():
        kind = "section" if name in report.sections else "text"
        parts[kind, name] = Part(report, html, paper.get(name, ""))
        printed = placing.placeholders(paper.get(name, ""))
        for (of, id), held in placing.placeholders(html).items():
            key = (report.tables[id] if of == "table" else report.figures[id]).key
            part = Part(report, held, printed.get((of, id), held))
            parts.setdefault((of, key.removesuffix(suffix)), part)
            parts.setdefault((of, key), part)
    return parts


def _builders(kind: str) -> Mapping[str, Callable[..., Table | Figure | None]]:
    return on_request.TABLES if kind == "table" else on_request.FIGURES if kind == "figure" else {}


def _checked(builder: Callable[..., object], options: Mapping[str, Any], what: str) -> Any:
    """Return the options as the types that the builder's keyword-only parameters declare."""
    parameters = inspect.signature(builder).parameters.values()
    known = {p.name: p for p in parameters if p.kind is p.KEYWORD_ONLY}
    types, checked = get_type_hints(builder, include_extras=True), {}
    for name, value in options.items():
        if name not in known:
            others = [*known, "model", "caption", "note", "label"]
            raise InputError(f"{what} has no option '{name}'. {choices(name, others)}")
        try:
            checked[name] = TypeAdapter(types[name]).validate_python(value)
        except ValidationError as error:
            reason = error.errors()[0]["msg"].replace("Input", "It")
            raise InputError(
                f"{name}={json.dumps(value)} does not suit {what}. {reason}."
            ) from None
    for name in (n for n, p in known.items() if p.default is p.empty and n not in options):
        raise InputError(f"{what} needs the option '{name}'.")
    return checked
