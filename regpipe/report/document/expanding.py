"""Run a document's Jinja. This is the sandbox's side, and imports nothing slow.

Only what the author typed comes out as Markdown. Each value, and each request for a table or the
like, comes out as a marker.
"""

import inspect
import json
import re
import traceback
from collections.abc import Iterable, Mapping, MutableMapping, Sequence
from functools import cached_property, partial
from typing import Any, TypedDict

import jinja2
from jinja2 import nodes
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from regpipe import formatting
from regpipe.errors import InputError, choices, listing
from regpipe.report.document import names, syntax
from regpipe.report.render import markers, sandbox
from regpipe.templating import base_environment
from regpipe.text import printable

MOST_CHARACTERS = 2_000_000
MOST_REQUESTS = 2_000


class Request(TypedDict):
    kind: str  # table, figure, section, text, ref or label.
    name: str
    study: str | None
    model: str | None
    options: dict[str, Any]


class Expansion(TypedDict):
    """The last three are by marker."""

    markdown: str
    values: dict[str, str]
    requests: dict[str, Request]
    places: dict[str, str]  # As file:line.


class Words(str):
    """The author's own Markdown, from a macro or a caption. Changing it makes it a mere value."""


def expand(file: str, body: str, studies: Sequence[str]) -> Expansion:
    """Expand the `body` of the document `file`, or raise an `InputError` with a file and line."""
    environment = _Environment()
    try:
        own = {name: names.Study(environment.request, name) for name in studies}
        environment.globals.update(own, ref=environment.ref, label=environment.label)
        markdown = environment.compiled(body, file).render()
    except MemoryError:
        raise
    except Exception as error:  # A document's expressions can raise anything.
        frames = traceback.extract_tb(error.__traceback__)
        places = [f"{f.filename}:{f.lineno}" for f in frames if f.filename in environment.files]
        where = places[-1] if places else file
        if isinstance(error, jinja2.TemplateSyntaxError):
            where = f"{error.filename or file}:{error.lineno}"
        raise InputError(f"{where}: {_explain(error, studies)[:3000]}") from None
    found, texts = environment.found, [markdown, json.dumps(environment.found["requests"])]
    sizes = (len(found["values"].get(m, "")) for m in markers.MARKER.findall(markdown))
    if sum(map(len, texts)) + sum(sizes) > MOST_CHARACTERS:
        raise InputError(f"{file}: it expands to over {MOST_CHARACTERS:,} characters.")
    found["markdown"] = markdown
    return found


def _explain(error: Exception, studies: Sequence[str]) -> str:
    if isinstance(error, jinja2.TemplateSyntaxError):
        if unknown := re.match("No filter named '(.*)'", error.message or ""):
            known = [name for name in _Environment().filters if name != syntax.WORDS]
            return f"there is no filter '{unknown[1]}'. {choices(unknown[1], reversed(known))}"
        return (
            f"{str(error.message).rstrip('.')}. Jinja reads whatever starts with {{{{, {{% or {{#. "
            "In a formula, put a space between two opening braces."
        )
    if isinstance(error, RecursionError):
        return "it includes itself, or is nested too deeply."
    if undefined := re.fullmatch("'(.*)' is undefined", str(error)):
        if not studies:
            return f"there is no '{undefined[1]}'. List it at the top, under `studies:`."
        return f"there is no '{undefined[1]}'. {choices(undefined[1], [*studies, 'ref', 'label'])}"
    if str(error).startswith("'None' has no attribute"):
        return "this result does not exist for this model, so it has no parts."
    return str(error)


class _Loader(jinja2.BaseLoader):
    def load(
        self,
        environment: jinja2.Environment,
        name: str,
        globals: MutableMapping[str, Any] | None = None,
    ) -> jinja2.Template:
        assert isinstance(environment, _Environment)
        file, text = sandbox.ask("include", name)
        return environment.compiled(text, file)


class _Environment(ImmutableSandboxedEnvironment):
    def __init__(self) -> None:
        @jinja2.pass_context  # Or constants would be given markers as they are compiled.
        def finalize(_: Context, value: object) -> str:
            return self.written(value)

        super().__init__(
            undefined=jinja2.StrictUndefined,
            loader=_Loader(),
            finalize=finalize,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            optimized=False,
        )
        self.filters |= base_environment().filters | {"listing": listing}
        self.filters[syntax.WORDS] = lambda parts: Words(
            "".join(part if typed else self.written(part) for part, typed in parts)
        )
        self.found = Expansion(markdown="", values={}, requests={}, places={})
        self.files: set[str] = set()

    @cached_property
    def lexer(self) -> syntax.Lexer:
        return syntax.Lexer(self)

    @staticmethod
    def concat(parts: Iterable[str], /) -> str:
        return Words("".join(parts))

    def getattr(self, obj: Any, attribute: str) -> Any:
        return names.member(obj, attribute, partial(super().getattr, obj, attribute))

    def getitem(self, obj: Any, argument: Any) -> Any:
        return names.member(obj, argument, partial(super().getitem, obj, argument))

    def compiled(self, source: str, file: str) -> jinja2.Template:
        self.files.add(file)
        tree = syntax.mark_captions(self.parse(markers.unmarked(source), file, file))
        # Jinja writes what these two return without `finalize`, so data could become Markdown.
        for block in tree.find_all((nodes.FilterBlock, nodes.CallBlock)):
            message = "a document cannot use {% filter %} or {% call %}"
            raise jinja2.TemplateSyntaxError(message, block.lineno, file, file)
        tree.set_environment(self)
        code = self.compile(tree, file, file)
        return self.template_class.from_code(self, code, self.make_globals(None))

    def written(self, value: object) -> str:
        """Return the author's words as they are, and a marker for anything else."""
        if isinstance(value, Words):
            return value
        return re.sub(f"[^{markers.MARKERS}]+", lambda text: self._value(text[0]), _shown(value))

    def request(
        self, kind: str, name: str, study: str | None, model: str | None, options: Mapping[str, Any]
    ) -> str:
        if len(self.found["requests"]) >= MOST_REQUESTS:
            raise InputError(f"a document can place at most {MOST_REQUESTS:,} things.")
        words = {key: self.written(options[key]) for key in ("caption", "note") if key in options}
        plain = json.loads(json.dumps({**options, **words}, default=_as_json))
        marker = self._marker()
        self.found["requests"][marker] = Request(
            kind=kind, name=str(name), study=study, model=model, options=plain
        )
        return marker

    def ref(self, name: str) -> str:
        return self.request("ref", name, None, None, {})

    def label(self, name: str) -> str:
        return self.request("label", name, None, None, {})

    def _value(self, text: str) -> str:
        marker = self._marker()
        self.found["values"][marker] = printable(text)
        return marker

    def _marker(self) -> str:
        places = self.found["places"]
        if markers.FIRST + len(places) > markers.LAST:
            raise InputError(f"a document can show at most {len(places):,} values.")
        frame = inspect.currentframe()
        while frame and "__jinja_template__" not in frame.f_globals:
            frame = frame.f_back
        assert frame is not None
        template, marker = frame.f_globals["__jinja_template__"], chr(markers.FIRST + len(places))
        places[marker] = f"{template.filename}:{template.get_corresponding_lineno(frame.f_lineno)}"
        return marker


def _shown(value: object) -> str:
    if isinstance(value, float):  # One that the author rounded keeps its digits.
        return formatting.brief(value, 10 if float(f"{value:.10g}") == value else 4)
    if isinstance(value, dict):
        names.refuse_whole(value)
    if isinstance(value, str | jinja2.Undefined):
        return str(value)
    if isinstance(value, Iterable):
        return listing(map(_shown, value), most=MOST_CHARACTERS)
    if callable(value):
        raise InputError('this needs brackets after it, as in auto.table("ranking").')
    return formatting.DASH if value is None else str(value)


def _as_json(value: object) -> object:
    return list(value) if isinstance(value, Iterable) else str(value)
