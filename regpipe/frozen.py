"""Frozen dataclasses that are quick to define.

`dataclass(frozen=True)` compiles up to six methods for each class, and a run defines hundreds.
Here only `__init__` is compiled, and it is mypy that forbids assigning to a field.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import partial
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform, overload

T = TypeVar("T")


@overload
def frozen(cls: type[T], /) -> type[T]: ...
@overload
def frozen(*, eq: bool = True, kw_only: bool = False) -> Callable[[type[T]], type[T]]: ...
@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: Any = None, /, *, eq: bool = True, kw_only: bool = False) -> Any:
    """Return the class as a dataclass. The options are those of `dataclass`."""
    if cls is None:
        return partial(frozen, eq=eq, kw_only=kw_only)
    cls.__doc__ = cls.__doc__ or cls.__name__  # Or `dataclass` works out a signature to put there.
    dataclass(cls, repr=False, eq=False, kw_only=kw_only)
    if "__repr__" not in vars(cls):
        cls.__repr__ = _repr
    if eq:
        names = [own.name for own in fields(cls) if own.compare]
        key: Callable[[object], object] = attrgetter(*names) if names else lambda _: ()
        # In a tuple, even a lone NaN equals itself.
        cls.__eq__ = lambda a, b: (key(a),) == (key(b),) if type(a) is type(b) else NotImplemented
        cls.__hash__ = lambda self: hash(key(self))
    return cls


def _repr(self: Any) -> str:
    shown = (f"{own.name}={getattr(self, own.name)!r}" for own in fields(self) if own.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"
