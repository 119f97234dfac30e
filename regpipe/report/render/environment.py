"""Our own templates, and the filters and functions that every template can use."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import Any

import jinja2
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from markupsafe import Markup

from regpipe import formatting, text
from regpipe.errors import listing
from regpipe.report.render.prose import inline, markdown
from regpipe.shipped import shipped
from regpipe.version import __version__

REPORT = "regpipe/report.html.j2"
# Every block of these files is a block of the report.
FRAGMENTS = ("sections/*.html.j2", "models/*.html.j2")

_FORMATS = (
    "number", "fixed", "brief", "signed", "percent", "p_value", "p_clause", "counted",
)  # fmt: skip


@cache
def standard() -> jinja2.Environment:
    """Load our templates, as `regpipe/NAME`. In them a line break always counts as a space."""
    folder = shipped("templates")
    loader = jinja2.PrefixLoader({"regpipe": jinja2.FileSystemLoader(folder)})
    environment = new_environment(loader=loader, auto_reload=False)
    # Compiling them takes longer than the rest of a small report. It needs a private folder.
    with suppress(OSError, RuntimeError):
        pattern = f"regpipe-{__version__}-{jinja2.__version__}-%s.cache"
        environment.bytecode_cache = jinja2.FileSystemBytecodeCache(pattern=pattern)
    # The blocks of an included file cannot be overridden, so they are given to the report.
    blocks = environment.get_template(REPORT).blocks
    for file in (file for pattern in FRAGMENTS for file in sorted(folder.glob(pattern))):
        blocks |= environment.get_template(f"regpipe/{file.parent.name}/{file.name}").blocks
    return environment


def new_environment(**options: Any) -> jinja2.Environment:
    environment = ImmutableSandboxedEnvironment(
        autoescape=True, undefined=jinja2.StrictUndefined, finalize=_printable, **options
    )
    environment.filters |= {name: getattr(formatting, name) for name in _FORMATS}
    environment.filters |= {
        "whole": formatting.count,  # Jinja's own `count` is a length.
        "inline": inline,
        "markdown": markdown,
        "code": lambda name: inline(text.code(name)),
        "quoted": lambda name: inline(("“", name, "”")),
        "series": lambda items, most=8: inline(text.series(list(items), most)),
        "listing": _listing,
    }
    environment.globals |= {"see": lambda key: inline(text.see(key)), "show": _show}
    return environment


def _printable(value: object) -> object:
    return text.printable(value) if type(value) is str else value


def _listing(items: Iterable[text.Text], most: int = 8) -> Markup:
    return Markup(listing(map(inline, items), most))


@jinja2.pass_context
def _show(context: Context, block: str, /, **variables: object) -> Markup:
    """Render a block with further variables, so that one block can serve in several places."""
    if block not in context.blocks:
        raise jinja2.TemplateRuntimeError(f"the report has no block '{block}'.")
    return Markup("".join(context.blocks[block][0](context.derived(variables))).strip())
