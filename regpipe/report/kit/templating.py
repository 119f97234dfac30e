"""Find the templates, run them in Jinja's sandbox, and explain a user's mistakes in them."""

import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path

from jinja2 import (
    BaseLoader,
    ChoiceLoader,
    FileSystemLoader,
    PrefixLoader,
    StrictUndefined,
    TemplateNotFound,
    TemplateSyntaxError,
    nodes,
)
from jinja2.sandbox import ImmutableSandboxedEnvironment

from regpipe import numbers
from regpipe.errors import Faults, InputError, suggestion
from regpipe.report.kit import prose
from regpipe.report.kit.text import Text
from regpipe.shipped import shipped

MAIN = "report.html.j2"
_OURS = f"regpipe/{MAIN}"
_FORMATS = ("number", "fixed", "brief", "signed", "percent", "p_value")


def check_template(template: Path) -> Path:
    """Raise an `InputError` for faults that show without rendering, or return the main file.

    `template` is a file, or a folder that holds report.html.j2.
    """
    file = template / MAIN if template.is_dir() else template
    if not file.is_file():
        raise InputError(
            f"{file}: there is no such template. Create it, starting with "
            f'{{% extends "{_OURS}" %}}.'
        )
    environment = _environment(file.parent, {})
    try:
        tree = environment.parse(file.read_text("utf-8-sig"), file.name, str(file))
    except UnicodeDecodeError:
        raise InputError(f"{file}: the template is not UTF-8 text. Save it as UTF-8.") from None
    except TemplateSyntaxError as error:
        raise InputError(f"{file}:{error.lineno}: {error.message}") from None
    faults = Faults()
    for extends in tree.find_all(nodes.Extends):
        parent = extends.template.value if isinstance(extends.template, nodes.Const) else None
        if parent == file.name:
            advice = f'Write {{% extends "{_OURS}" %}} to build on the standard report.'
            faults.add(f"{file}:{extends.lineno}", f"the template extends itself. {advice}")
        elif parent == _OURS:
            known = environment.get_template(_OURS).blocks
            for block in _outer_blocks(tree):
                if block.name not in known:
                    found = f"the report has no block '{block.name}'."
                    faults.add(f"{file}:{block.lineno}", f"{found} {suggestion(block.name, known)}")
    faults.raise_any()
    return file


def fill(
    file: Path | None, context: Mapping[str, object], targets: Mapping[str, tuple[str, str]]
) -> str:
    """Render a user's checked template, or else the standard one."""
    environment = _environment(file.parent if file else None, targets)
    if file is None:
        return environment.get_template(_OURS).render(context)
    try:
        return environment.get_template(file.name).render(context)
    except Exception as error:  # A template's expressions can raise anything.
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if _is_template_in(file.parent, frame.filename)]
        where = f"{theirs[-1].filename}:{theirs[-1].lineno}" if theirs else file
        raise InputError(f"{where}: {_explain(error)}") from None


def _environment(
    folder: Path | None, targets: Mapping[str, tuple[str, str]]
) -> ImmutableSandboxedEnvironment:
    def inline(text: Text) -> str:
        return prose.inline(text, targets)

    loaders: list[BaseLoader] = [PrefixLoader({"regpipe": FileSystemLoader(shipped("templates"))})]
    if folder:
        loaders.append(FileSystemLoader(folder, encoding="utf-8-sig"))
    environment = ImmutableSandboxedEnvironment(
        loader=ChoiceLoader(loaders),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {name: getattr(numbers, name) for name in _FORMATS}
    environment.filters |= {"inline": inline, "markdown": prose.markdown, "kind": _kind}
    return environment


def _kind(block: object) -> str:
    return type(block).__name__.lower()


def _outer_blocks(node: nodes.Node) -> Iterator[nodes.Block]:
    for child in node.iter_child_nodes():
        yield from [child] if isinstance(child, nodes.Block) else _outer_blocks(child)


def _is_template_in(folder: Path, filename: str) -> bool:
    path = Path(filename).resolve()
    inside = path.is_relative_to(folder.resolve()) and not path.is_relative_to(shipped("templates"))
    return inside and path.suffix != ".py" and path.is_file()


def _explain(error: Exception) -> str:
    if isinstance(error, TemplateNotFound):
        return f"there is no template '{error.name}'. The standard report is \"{_OURS}\"."
    if isinstance(error, RecursionError):
        return "the template includes or extends itself without end."
    return str(error)
