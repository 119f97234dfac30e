"""What a document's expressions can name. This runs in the sandbox, and asks for what it needs."""

import json
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any, NoReturn

from jinja2 import StrictUndefined

from regpipe.errors import InputError, choices
from regpipe.report.render import sandbox
from regpipe.report.render.markers import unmarked

Place = Callable[..., str]  # Records a request, and returns its marker.
_KEYS = ("name", "term", "predictor", "column", "kind")  # The fields that name a row of a list.


class Study:
    """A study or, with `model`, the same study with that candidate as its chosen model."""

    METHODS = ("results", "group", "model", "table", "figure", "section", "text", "ref")

    def __init__(self, place: Place, name: str, model: str | None = None) -> None:
        self._place, self._name, self._model = place, name, model

    @property
    def results(self) -> dict[str, Any]:
        return _results(self._name, self._model)

    def group(self, value: object) -> "Study":
        groups = _results(self._name, None).get("groups", ())
        if str(value) not in (known := [own["name"] for own in groups if own["chosen"]]):
            advice = choices(str(value), known)
            raise InputError(f"{self._name} has no results for a group '{value}'. {advice}")
        return Study(self._place, group_name(self._name, str(value)))

    def model(self, name: str | None = None) -> "Study":
        results = _results(self._name, None)
        if "groups" in results:
            raise InputError(f'each group has its own models. Write {self._name}.group("…") first.')
        name = str(results["chosen"] if name is None else name)
        if name not in (known := [model["name"] for model in results["models"]]):
            raise InputError(f"{self._name} has no model '{name}'. {choices(name, known)}")
        return Study(self._place, self._name, name)

    def table(self, name: str, **options: Any) -> str:
        return self._request("table", name, options)

    def figure(self, name: str, **options: Any) -> str:
        return self._request("figure", name, options)

    def section(self, name: str, **options: Any) -> str:
        return self._request("section", name, options)

    def text(self, name: str, **options: Any) -> str:
        return self._request("text", name, options)

    def ref(self, name: str, *, model: str | None = None) -> str:
        return self._request("ref", name, {"model": model})

    def _request(self, kind: str, name: str, options: dict[str, Any]) -> str:
        model = options.pop("model", None)
        model = self._model if model is None else self.model(model)._model
        return self._place(kind, name, self._name, model, options)

    def _fields(self, wanted: object) -> dict[str, Any]:
        """Return a candidate's results. Its details are worked out only if `wanted` needs them."""
        if self._model is None:
            return {}
        own: dict[str, Any] = _rows(_results(self._name, None)["models"])[self._model]
        if wanted in own:
            return own
        whole = self.results
        return whole | dict(_rows(whole["models"])[self._model])

    def __str__(self) -> str:
        return self._model or self._name


def group_name(study: str, value: str) -> str:
    """Return the name under which one group of a study is asked for."""
    return f"{study}[{value}]"


def member(parent: object, key: object, otherwise: Callable[[], Any]) -> Any:
    """Look up a field, or a row of a list by its name. A wrong name says which ones exist."""
    known: Mapping[Any, Any]
    if isinstance(parent, Study):
        if key in Study.METHODS:
            return getattr(parent, str(key))
        known = dict.fromkeys(Study.METHODS) | parent._fields(key)
    elif isinstance(parent, dict):
        known = parent
    elif isinstance(parent, list) and isinstance(key, str):
        known = _rows(parent)
    else:
        return otherwise()
    if key in known:
        return known[str(key)]
    if isinstance(parent, dict) and key in ("items", "keys", "values", "get"):
        return otherwise()
    if isinstance(parent, list) and len(known) < len(parent) and len(known) <= 1:
        advice = f"It is a list of {len(parent)}. Pick one by its place, as in [0], or loop."
    else:
        advice = choices(str(key), map(str, known))
    return StrictUndefined(f"there is no '{key}' here. {advice}")


def refuse_whole(value: Mapping[str, Any]) -> NoReturn:
    raise InputError(f"this has several parts, so name one. {choices('', value)}")


def _rows(rows: Iterable[object]) -> dict[str, Any]:
    """Return the rows by name. A name that several share gives the list of them."""
    named: dict[str, list[object]] = {}
    for row in rows:
        if isinstance(row, dict) and (key := next((key for key in _KEYS if key in row), None)):
            named.setdefault(row[key], []).append(row)
    return {name: same if same[1:] else same[0] for name, same in named.items()}


@cache
def _results(study: str, model: str | None) -> dict[str, Any]:
    return dict(json.loads(unmarked(sandbox.ask("results", study, model))))
