"""Run a user's template in Jinja's sandbox, and explain the mistakes in it."""

import traceback
from collections.abc import Iterator, Mapping, MutableMapping
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
from jinja2 import BaseLoader, Environment, TemplateNotFound, TemplateSyntaxError, nodes
from jinja2.loaders import split_template_path

from regpipe.errors import Faults, InputError, suggestion
from regpipe.frozen import frozen
from regpipe.report.render import containment, sandbox
from regpipe.report.render.environment import REPORT, new_environment, standard
from regpipe.shipped import shipped
from regpipe.study.project import Project
from regpipe.study.yaml.document import read_text


@frozen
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
            f'{{% extends "{REPORT}" %}}.'
        )
    environment = _environment(template)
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
            advice = f'Write {{% extends "{REPORT}" %}} to build on the standard report.'
            faults.add(f"{file}:{extends.lineno}", f"the template extends itself. {advice}")
        elif parent == REPORT:
            known = environment.get_template(REPORT).blocks
            for block in _outer_blocks(tree):
                if block.name not in known:
                    found = f"the report has no block '{block.name}'."
                    faults.add(f"{file}:{block.lineno}", f"{found} {suggestion(block.name, known)}")
    faults.raise_any()


def fill(template: Template, variables: Mapping[str, object], standard_size: list[int]) -> str:
    """Render it in a process of its own. `standard_size` is the size of the standard page."""
    return str(sandbox.limited(template.file, partial(_fill, template, variables, standard_size)))


def _fill(template: Template, variables: Mapping[str, object], standard_size: list[int]) -> str:
    _check(template)
    file = template.file
    try:
        page = _environment(template).get_template(file.name).render(variables)
    except MemoryError:
        raise
    except Exception as error:  # A template's expressions can raise anything.
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if _is_template_in(file.parent, frame.filename)]
        where = f"{theirs[-1].filename}:{theirs[-1].lineno}" if theirs else file
        raise InputError(f"{where}: {_explain(error)[:1000]}") from None
    containment.check_size(page, standard_size, file)
    return page


class _ProjectLoader(BaseLoader):
    """Loads from the main template's folder, but no hidden file and no link out of the project."""

    def __init__(self, template: Template) -> None:
        self.template = template

    def get_source(self, environment: Environment, template: str) -> tuple[str, str, None]:
        file = self.template.file.parent.joinpath(*split_template_path(template))
        if not self.template.project.confine(file).is_file():
            raise TemplateNotFound(template)
        return read_text(file, containment.MOST_EMBEDDED), str(file), None

    def load(
        self, environment: Environment, name: str, globals: MutableMapping[str, Any] | None = None
    ) -> jinja2.Template:
        if name.startswith("regpipe/"):
            return standard().get_template(name)
        return super().load(environment, name, globals)


def _environment(template: Template) -> Environment:
    return new_environment(loader=_ProjectLoader(template), trim_blocks=True, lstrip_blocks=True)


def _outer_blocks(node: nodes.Node) -> Iterator[nodes.Block]:
    for child in node.iter_child_nodes():
        yield from [child] if isinstance(child, nodes.Block) else _outer_blocks(child)


def _is_template_in(folder: Path, filename: str) -> bool:
    path = Path(filename).resolve()
    inside = path.is_relative_to(folder.resolve()) and not path.is_relative_to(shipped("templates"))
    return inside and path.suffix != ".py" and path.is_file()


def _explain(error: Exception) -> str:
    if isinstance(error, TemplateNotFound):
        return f"there is no template '{error.name}'. The standard report is \"{REPORT}\"."
    if isinstance(error, RecursionError):
        return "the template includes or extends itself without end."
    return str(error)
