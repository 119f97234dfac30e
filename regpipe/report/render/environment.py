"""Our own templates, and the filters and functions that every template can use."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import jinja2
from jinja2.runtime import Context
from markupsafe import Markup

from regpipe import text
from regpipe.errors import listing
from regpipe.report.render.advice import without_advice
from regpipe.report.render.prose import inline, markdown
from regpipe.shipped import shipped
from regpipe.templating import base_environment, load_shipped, show

REPORT = "regpipe/report.html.j2"
# Every block of these files is a block of the report.
FRAGMENTS = ("sections/*.html.j2", "models/*.html.j2", "checks/*.txt.j2")


@cache
def standard() -> jinja2.Environment:
    """Load our templates, as `regpipe/NAME`. In them a line break always counts as a space."""
    folder, environment = shipped("templates"), load_shipped(new_environment())
    # The blocks of an included file cannot be overridden, so they are given to the report.
    blocks = environment.get_template(REPORT).blocks
    for file in (file for pattern in FRAGMENTS for file in sorted(folder.glob(pattern))):
        blocks |= environment.get_template(f"regpipe/{file.parent.name}/{file.name}").blocks
    return environment


def new_environment(**options: Any) -> jinja2.Environment:
    environment = base_environment(autoescape=True, finalize=_printable, **options)
    environment.filters |= {
        "inline": inline,
        "markdown": markdown,
        "code": lambda name: inline(text.code(name)),
        "term": lambda name: inline(text.code(name)),  # Unmarked in plain text, unlike `code`.
        "setting": lambda line: inline(text.setting(line)),
        "quoted": lambda name: inline(("“", name, "”")),
        "series": lambda items, most=8: inline(text.series(list(items), most)),
        "listing": _listing,
    }
    environment.globals |= {"see": lambda key: inline(text.see(key)), "show": _show}
    return environment


@jinja2.pass_context
def _show(context: Context, block: str, /, **variables: object) -> Markup:
    """Render a block. On paper, it loses its advice about the study file."""
    html = show(context, block, **variables)
    return Markup(without_advice(html).strip()) if context.get("paged") else html


def _printable(value: object) -> object:
    return text.printable(value) if type(value) is str else value


def _listing(items: Iterable[text.Text], most: int = 8, last: str = "and") -> Markup:
    return Markup(listing(map(inline, items), most, last))
