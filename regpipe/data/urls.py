"""The environment variables that `url_env` names, on whichever machine runs the study."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from regpipe.study.data_keys import DataSource

_lent: ContextVar[Mapping[str, str]] = ContextVar("urls")


def variables_of(sources: Iterable[DataSource]) -> dict[str, str]:
    """Return the variables that these sources name, which a cluster's workers lack."""
    names = (source.url_env for source in sources)
    return {name: os.environ[name] for name in names if name and name in os.environ}


@contextmanager
def lent(variables: Mapping[str, str]) -> Iterator[None]:
    """Put these before the process's own variables, for this task and no other."""
    token = _lent.set(variables)
    try:
        yield
    finally:
        _lent.reset(token)


def url_in(variable: str) -> str:
    return (_lent.get({}).get(variable) or os.environ.get(variable, "")).strip()
