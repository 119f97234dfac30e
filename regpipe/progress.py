"""A progress bar for long work. Silent unless the command line turns it on."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

DELAY = 1.0  # Seconds before a bar appears, so that quick work neither flickers nor pays for it.

_visible: ContextVar[bool] = ContextVar("progress", default=False)


@contextmanager
def shown(visible: bool = True) -> Iterator[None]:
    token = _visible.set(visible)
    try:
        yield
    finally:
        _visible.reset(token)


@contextmanager
def track(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yield `advance(amount)`. Work tracked inside this work gets no bar of its own."""
    if not _visible.get():
        yield lambda amount: None
        return
    start, done = time.monotonic(), 0.0
    update: Callable[[float], None] | None = None
    with ExitStack() as stack, shown(False):

        def advance(amount: float) -> None:
            nonlocal done, update
            done += amount
            if update is None and time.monotonic() - start > DELAY:
                update = stack.enter_context(_bar(description, total))
            if update is not None:
                update(done)

        yield advance


@contextmanager
def _bar(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(escape(description), total=total)
        yield lambda done: bar.update(task, completed=done)
