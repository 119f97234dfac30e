"""Charts that a watched page has shown, so that the next save need not draw them again."""

import hashlib
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from types import SimpleNamespace
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from regpipe.charts.spec import Chart
    from regpipe.report.content import Report

Charts: TypeAlias = "dict[bytes, Chart]"  # By the hash of their content.

_kept = ContextVar["Charts | None"]("charts", default=None)


@contextmanager
def keeping(charts: "Charts | None") -> Iterator[None]:
    token = _kept.set(charts)
    try:
        yield
    finally:
        _kept.reset(token)


def reuse(report: "Report") -> None:
    """Swap each chart for an equal one of the last report, whose drawing lasts as long as it."""
    if (kept := _kept.get()) is None:
        return
    earlier = dict(kept)
    kept.clear()
    for name, figure in report.figures.items():
        digest = hashlib.sha256()
        pickler = pickle.Pickler(SimpleNamespace(write=digest.update), pickle.HIGHEST_PROTOCOL)
        pickler.fast = True  # Or the bytes would depend on which equal objects are the same one.
        pickler.dump(figure.chart)
        chart = kept[digest.digest()] = earlier.get(digest.digest(), figure.chart)
        report.figures[name] = replace(figure, chart=chart)
