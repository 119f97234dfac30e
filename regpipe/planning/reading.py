"""Reading the columns that a study names. This loads no statistics, so it can start early."""

from collections.abc import Mapping

from regpipe.errors import InputError
from regpipe.formula.syntax import names_in
from regpipe.planning.parsed import ParsedStudy
from regpipe.study.data_keys import ColumnSpec
from regpipe.study.study import Study
from regpipe.table import Table
from regpipe.workers import Cluster


def read_data(
    study: Study,
    written: ParsedStudy,
    specs: Mapping[str, ColumnSpec],
    cluster: Cluster | None = None,
) -> Table:
    """Read the study's `data`. Refuse text that shows no sign of being it, without quoting any."""
    from regpipe.data.reader import read  # Another process may have read it, and this need not.

    table = read(study.spec.data, study.folder, specs, written.wanted(study), cluster)
    nodes = [
        *(node for _, node in written.mentions(study)),
        *filter(None, written.derived.values()),
    ]
    named = {name.casefold() for node in nodes for name in names_in(node)}
    if (
        named
        and not table.unread
        and named.isdisjoint(name.casefold() for name in table.columns)
        and all(column.kind == "factor" for column in table.columns.values())
    ):
        raise InputError(
            f"{table.name} has no numbers and none of the columns that the study names, so it may "
            "not be a table. Check `path` or, if it is one, `separator` and `skip` under `data`."
        )
    return table
