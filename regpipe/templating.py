"""The Jinja set-up that pages and plain text share, and the rendering of plain text."""

import re
import shlex
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import jinja2
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from markupsafe import Markup

from regpipe import formatting
from regpipe.errors import StudyWarning, listing
from regpipe.shipped import shipped
from regpipe.version import __version__

_FORMATS = (
    "number", "fixed", "brief", "signed", "percent", "p_value", "p_clause", "counted", "level",
)  # fmt: skip


class _SharedBlocks(Context):
    """Jinja copies the table of blocks for each scoped block, and a report has hundreds of both."""

    def derived(self, locals: dict[str, Any] | None = None) -> Context:
        blocks, self.blocks = self.blocks, {}
        context = super().derived(locals)
        self.blocks = context.blocks = blocks
        return context


def base_environment(**options: Any) -> jinja2.Environment:
    """Return a sandbox with the filters for numbers, and `show`."""
    environment = ImmutableSandboxedEnvironment(undefined=jinja2.StrictUndefined, **options)
    environment.context_class = _SharedBlocks
    environment.filters |= {name: getattr(formatting, name) for name in _FORMATS}
    environment.filters["whole"] = formatting.count  # Jinja's own `count` is a length.
    environment.globals["show"] = show
    return environment


def load_shipped(environment: jinja2.Environment) -> jinja2.Environment:
    """Make `environment` load our templates, as `regpipe/NAME`, and return it."""
    folder = jinja2.FileSystemLoader(shipped("templates"))
    environment.loader, environment.auto_reload = jinja2.PrefixLoader({"regpipe": folder}), False
    # Compiling them takes longer than the rest of a small run. The cache needs a private folder.
    with suppress(OSError, RuntimeError):
        kind = "html" if environment.autoescape else "text"  # Escaping is compiled in.
        pattern = f"regpipe-{__version__}-{jinja2.__version__}-{kind}-%s.cache"
        environment.bytecode_cache = jinja2.FileSystemBytecodeCache(pattern=pattern)
    return environment


def plain_text(files: list[str], block: str, variables: Mapping[str, Any]) -> str:
    """Render one block of these shipped templates, unescaped. A line break counts as a space."""
    templates = [_text_environment().get_template(f"regpipe/{file}") for file in files]
    context = templates[0].new_context(dict(variables))
    context.blocks = {name: [render] for t in templates for name, render in t.blocks.items()}
    return _one_line(show(context, block))


def statements(file: str, block: str, **variables: Any) -> list[tuple[str, str, bool]]:
    """Return the topic, text and flag of each `{% call statement(topic, flagged) %}` in a block."""
    found = []

    def statement(topic: str, flagged: bool = False, *, caller: Callable[[], str]) -> str:
        found.append((topic, _one_line(caller()), bool(flagged)))
        return ""

    plain_text([file], block, variables | {"statement": statement})
    return found


def text_file(file: str, **variables: Any) -> str:
    """Render a shipped template, unescaped and with its line breaks. A tag's own line vanishes."""
    environment = _text_environment(trim_blocks=True, keep_trailing_newline=True)
    return environment.get_template(f"regpipe/{file}").render(variables)


def warning(kind: str, subject: str | None = None, /, **variables: object) -> StudyWarning:
    """Word a warning by the block of `warnings.txt.j2` that is named after its kind."""
    text = plain_text(["warnings.txt.j2"], kind.replace(" ", "_"), variables | {"subject": subject})
    return StudyWarning(kind, text, subject)


@cache
def _text_environment(**options: bool) -> jinja2.Environment:
    environment = base_environment(autoescape=False, **options)
    environment.filters |= {"listing": listing, "code": _backticks, "term": str}
    environment.filters["setting"] = _backticks
    environment.filters |= {"quoted": "“{}”".format, "shell": shlex.quote}
    return load_shipped(environment)


def _one_line(text: str) -> str:
    return re.sub(r" *\n[ \n]*", " ", str(text)).strip()


def _backticks(text: str) -> str:
    """Mark code as Markdown does, since a formula may hold backticks of its own."""
    return f"`` {text} ``" if "`" in text else f"`{text}`"


@jinja2.pass_context
def show(context: Context, block: str, /, **variables: object) -> Markup:
    """Render a block with further variables, so that one block can serve in several places."""
    if block not in context.blocks:
        raise jinja2.TemplateRuntimeError(f"the report has no block '{block}'.")
    return Markup("".join(context.blocks[block][0](context.derived(variables))).strip())
