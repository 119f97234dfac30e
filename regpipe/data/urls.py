"""The environment variables that `url_env` names, on whichever machine runs the study."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

_lent: ContextVar[Mapping[str, str]] = ContextVar("urls")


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
