"""A fault that pydantic found, in a user's words: what was found, and the fix."""

from collections.abc import Iterator, Mapping
from typing import get_args

from pydantic import BaseModel
from pydantic_core import ErrorDetails

from regpipe.errors import listing, suggestion
from regpipe.study.model_keys import ENTRIES, KINDS
from regpipe.study.yaml.document import Place
from regpipe.study.yaml.quoting import quoted_if_needed

_WANTED = {
    "string_type": "text",
    "tuple_type": "a list, such as [a, b]",
    "dict_type": "indented `name: value` lines",
    "model_type": "indented `key: value` lines",
    "int_parsing": "a whole number",
    "int_type": "a whole number",
    "float_parsing": "a number",
    "float_type": "a number",
    "bool_parsing": "true or false",
    "bool_type": "true or false",
}
_BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}
_EXAMPLES = {
    "data": "data: file.csv",
    "models": "models: {simple: y ~ x}",
    "studies": "studies: [study.yaml]",
    "columns": "columns: {temp: {label: Temperature}}",
    "derive": "derive: {hot: temp > 85}",
    "filter": "filter: x > 0 & y < 20",
    "nested_tests": "nested_tests: [[null, additive]]",
    "predict": "predict: [{x: 1}, {x: 2}]",
    "test": "test: year > 2020",
    "cv": "cv: {folds: 10}",
    "stability": "stability: off",
    "report": "report: {detail: all}",
}
_OTHER_WORDS = {
    "logistic": "binomial", "logit": "binomial", "normal": "gaussian", "robust": "hc3",
    "none": "identity", "raw": "identity", "ln": "log", "numeric": "number",
    "categorical": "factor", "category": "factor", "r2": "adj_r2", "file": "path",
    "rlm": "robust", "huber": "robust", "lm": "least_squares", "ols": "least_squares",
}  # fmt: skip
_R_HABITS = {
    "offset": "Put it in the formula, as in y ~ x + offset(log(exposure)).",
    "subset": "Choose rows for all models with `filter`, a key of the whole file.",
}


def explain(schema: type[BaseModel], place: Place, detail: ErrorDetails) -> str:
    key = next((step for step in reversed(place) if isinstance(step, str)), "the file")
    kind, given, context = detail["type"], detail["input"], detail.get("ctx", {})
    top = str(place[0]) if place else ""
    example = f" Write it as in `{_EXAMPLES[top]}`." if top in _EXAMPLES else ""
    if kind == "extra_forbidden":
        return f"unknown key '{key}'. {_remedy(schema, place, detail)}"
    if kind == "value_error":
        problem = str(context["error"]).rstrip(".")
        is_named = not isinstance(given, str) or given in problem.partition("found")[2]
        return f"'{key}': {problem}." if is_named else f"'{key}': {problem}; found {_shown(given)}."
    if top == "nested_tests":
        return f"each test needs a pair of names; found {_shown(given)}.{example}"
    if kind == "one_row":
        return f"'predict' needs a list of rows, or a file. Write `predict: [{_rows(given)}]`."
    if kind == "missing" and top == "models" and len(place) > 1:
        return f"model '{place[1]}' needs one of the keys {listing(KINDS, last='or')}."
    if kind in ("missing", "too_short"):
        return f"the key '{key}' is {'missing' if kind == 'missing' else 'empty'}.{example}"
    if kind == "literal_error":
        return _not_a_choice(key, given, context["expected"], isinstance(detail["loc"][-1], int))
    if top == "models" and len(place) == 2:
        if key in schema.model_fields:
            return f"'{key}' is indented as if it were a model. Remove its indent."
        return f"model '{key}' must be a formula such as y ~ x; found {_shown(given)}."
    bound = next((f"{_BOUNDS[b]} {context[b]:,.10g}" for b in _BOUNDS if b in context), None)
    wanted = bound or _WANTED.get(kind) or detail["msg"].removeprefix("Input should be ")
    if key == "detail":
        wanted += " or `all`"
    hint = example if kind.endswith("_type") and len(place) <= 2 else ""
    return f"'{key}' must be {wanted}; found {_shown(given)}.{hint}"


def _rows(columns: Mapping[str, object]) -> str:
    """Turn columns, as R's data.frame() takes them, into rows. Short ones are recycled."""
    lists = {name: v if isinstance(v, list) and v else [v] for name, v in columns.items()}
    rows = (
        ", ".join(f"{name}: {values[row % len(values)]}" for name, values in lists.items())
        for row in range(max(map(len, lists.values()), default=1))
    )
    return ", ".join(f"{{{row}}}" for row in rows)


def _shown(given: object) -> str:
    if isinstance(given, Mapping):
        noun = "key" if len(given) == 1 else "keys"
        return f"the {noun} {listing(given, most=3)}" if given else "{}"
    if isinstance(given, list | tuple):
        return f"a list of {len(given):,}"
    return f"'{str(given)[:80]}'"


def _not_a_choice(key: str, given: object, expected: str, in_list: bool) -> str:
    choices = expected[1:-1].replace("' or '", "', '").split("', '")
    if not isinstance(given, str):
        return f"'{key}' must be one of {listing(choices, 20, 'or')}; found {_shown(given)}."
    if in_list and "," in given:
        items = ", ".join(
            quoted_if_needed(item.strip(" _"), inline=True) for item in given.split(",")
        )
        return f"a list needs brackets. Write `{key}: [{items}]`."
    if key == "family" and "(" in given:
        return "a family's link has its own key. Write them as in `family: gamma` and `link: log`."
    return f"{_shown(given)} is not allowed for '{key}'. {_nearest(given, choices)}"


def _nearest(word: str, choices: list[str]) -> str:
    if word.lower() in _R_HABITS:
        return _R_HABITS[word.lower()]
    other = _OTHER_WORDS.get(word.lower())
    return suggestion(other if other and other in choices else word, choices)


def _remedy(schema: type[BaseModel], place: Place, detail: ErrorDetails) -> str:
    """Return a sentence on where an unknown key belongs, or else on the nearest known key."""
    key, given = str(place[-1]), detail["input"]
    if place[0] == "models" and len(place) == 3:
        kind = str(detail["loc"][2])
        if key in KINDS:
            return f"A model has one of '{kind}' and '{key}'. Make them two models."
        if owners := [name for name, entry in ENTRIES.items() if key in _names(entry)]:
            return f"It goes with {listing(owners, last='or')}, and this model is a {kind}."
        allowed = _names(ENTRIES[kind]) + (list(KINDS) if kind == "formula" else [])
    else:
        section = schema
        for step in place[:-1]:
            field = section.model_fields.get(str(step))
            section = next(_sections(field.annotation), section) if field else section
        allowed = _names(section)
    if len(place) > 1 and key in schema.model_fields:
        return "It is a key of the whole file: remove its indent."
    nearest = _nearest(key, allowed)
    if len(place) == 1:
        for name, field in schema.model_fields.items():
            if any(key in _names(section) for section in _sections(field.annotation)):
                return f"It belongs under `{name}`, indented."
        if "~" in str(given) and nearest != "Did you mean 'models'?":
            return "If it is a model, indent it under `models`."
    return nearest


def _names(schema: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in schema.model_fields.items()]


def _sections(annotation: object) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _sections(argument)
