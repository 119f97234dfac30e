"""Find the templates, run them in Jinja's sandbox, and explain a user's mistakes in them."""

import traceback
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from jinja2 import (
    BaseLoader,
    ChoiceLoader,
    Environment,
    FileSystemLoader,
    PrefixLoader,
    StrictUndefined,
    TemplateNotFound,
    TemplateSyntaxError,
    nodes,
)
from jinja2.loaders import split_template_path
from jinja2.sandbox import ImmutableSandboxedEnvironment

from regpipe import formatting
from regpipe.errors import Faults, InputError, suggestion
from regpipe.report.render import containment, prose, sandbox
from regpipe.shipped import shipped
from regpipe.study.project import Project
from regpipe.study.yaml.document import read_text
from regpipe.text import Text

_OURS = "regpipe/report.html.j2"
_FORMATS = ("number", "fixed", "brief", "signed", "percent", "p_value")


@dataclass(frozen=True, slots=True)
class Template:
    """A user's main template. It and all that it includes must lie inside `project`."""

    file: Path
    project: Project


def check_template(template: Template) -> None:
    """Raise an `InputError` for the faults that show without rendering."""
    sandbox.limited(template.file, partial(_check, template))


def _check(template: Template) -> None:
    file = template.project.confine(template.file)
    if not file.is_file():
        raise InputError(
            f"{file}: there is no such template. Create it, starting with "
            f'{{% extends "{_OURS}" %}}.'
        )
    environment = _environment(None, {})
    try:
        tree = environment.parse(read_text(file, containment.MOST_EMBEDDED), file.name, str(file))
    except RecursionError:
        raise InputError(f"{file}: the template is nested too deeply.") from None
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


def fill(
    template: Template | None, context: Mapping[str, object], targets: Mapping[str, tuple[str, str]]
) -> str:
    """Render a user's template, or else the standard one."""
    standard = _environment(None, targets).get_template(_OURS).render(context)
    if template is None:
        return standard
    job = partial(_fill_theirs, template, context, targets, containment.size(standard))
    return str(sandbox.limited(template.file, job))


def _fill_theirs(
    template: Template,
    context: Mapping[str, object],
    targets: Mapping[str, tuple[str, str]],
    standard_size: list[int],
) -> str:
    _check(template)
    file = template.file
    try:
        page = _environment(template, targets).get_template(file.name).render(context)
    except MemoryError:
        raise
    except Exception as error:  # A template's expressions can raise anything.
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if _is_template_in(file.parent, frame.filename)]
        where = f"{theirs[-1].filename}:{theirs[-1].lineno}" if theirs else file
        raise InputError(f"{where}: {_explain(error)[:1000]}") from None
    return containment.contained(page, standard_size, str(context["policy"]), file)


class _ProjectLoader(BaseLoader):
    """Loads from the main template's folder, but no hidden file and no link out of the project."""

    def __init__(self, template: Template) -> None:
        self.template = template

    def get_source(self, environment: Environment, template: str) -> tuple[str, str, None]:
        file = self.template.file.parent.joinpath(*split_template_path(template))
        if not self.template.project.confine(file).is_file():
            raise TemplateNotFound(template)
        return read_text(file, containment.MOST_EMBEDDED), str(file), None


def _environment(
    template: Template | None, targets: Mapping[str, tuple[str, str]]
) -> ImmutableSandboxedEnvironment:
    def inline(text: Text) -> str:
        return prose.inline(text, targets)

    loaders: list[BaseLoader] = [PrefixLoader({"regpipe": FileSystemLoader(shipped("templates"))})]
    if template:
        loaders.append(_ProjectLoader(template))
    environment = ImmutableSandboxedEnvironment(
        loader=ChoiceLoader(loaders),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {name: getattr(formatting, name) for name in _FORMATS}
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
