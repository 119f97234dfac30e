"""The tables for a paper, from the study's options or from a caller's."""

from collections.abc import Callable
from inspect import Parameter, signature
from typing import Any, get_args

from pydantic import ValidationError

from regpipe.errors import InputError, located, require_known
from regpipe.report.content import Data, Table
from regpipe.report.paper.aicc_table import aicc_table
from regpipe.report.paper.model_table import model_table
from regpipe.report.paper.table1 import table1
from regpipe.result import StudyResult
from regpipe.study.table_keys import Tables

BUILDERS: dict[str, Callable[[StudyResult, Any], Table]] = {
    "table1": table1,
    "models": model_table,
    "aicc": aicc_table,
}


def section(result: StudyResult) -> Data:
    tables = {}
    for name, build in BUILDERS.items():
        if spec := getattr(result.study.spec.report.tables, name):
            with located(result.study.where("report", "tables", name)):
                tables[name] = build(result, spec)
    return tables


def on_request(name: str) -> Callable[..., Table]:
    """Return a table's builder for documents, which read its options from its signature."""

    def build(result: StudyResult, **options: Any) -> Table:
        return with_options(name, result, **options)

    options = dict.fromkeys(_options_of(name).model_fields, Any)
    parameters = [Parameter(option, Parameter.KEYWORD_ONLY, default=None) for option in options]
    vars(build)["__signature__"] = signature(build).replace(parameters=parameters)
    build.__annotations__ = options
    return build


def _options_of(name: str) -> Any:
    return get_args(Tables.model_fields[name].annotation)[0]


def with_options(name: str, result: StudyResult, /, **options: Any) -> Table:
    """Build one table, with these options in place of any that the study gives it."""
    kind = _options_of(name)
    for option in options:
        require_known(option, kind.model_fields, "option")
    own = getattr(result.study.spec.report.tables, name) or kind()
    try:
        spec = kind.model_validate(dict(own) | options)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"option `{fault['loc'][0]}`: {fault['msg']}.") from None
    return BUILDERS[name](result, spec)
