"""`frozen` beside the standard library's frozen dataclass."""

import pickle
from dataclasses import dataclass, field, replace
from itertools import product
from math import nan

import pytest

from regpipe.frozen import frozen


def examples(decorate):
    @decorate
    class Empty:
        pass

    @decorate
    class One:
        x: float

    @decorate
    class Child(One):
        pass

    @decorate
    class Three(One):
        secret: str = field(default="", repr=False)
        count: int = field(default=0, compare=False)

    lone = [Empty(), Empty(), One(1), One(1.0), One(2), One(nan), One(nan), Child(1), 1, (1,)]
    return [*lone, Three(1), Three(1, "a"), Three(1, count=2), replace(Three(2, "a"), x=1)]


def test_equality_hashes_and_reprs_are_those_of_a_dataclass():
    ours, theirs = examples(frozen), examples(dataclass(frozen=True))
    assert [*map(repr, ours)] == [*map(repr, theirs)]
    for i, j in product(range(len(ours)), repeat=2):
        if "nan" not in repr(ours[i]):  # Python 3.13 changed its mind about these.
            assert (ours[i] == ours[j]) == (theirs[i] == theirs[j])
        assert ours[i] != ours[j] or hash(ours[i]) == hash(ours[j])
    assert all(value == value for value in ours)
    assert len(set(ours)) == 9


@frozen(eq=False, kw_only=True)
class Fit:
    rank: int

    def __repr__(self):
        return "a fit"


def test_the_options_and_a_repr_of_its_own_are_kept():
    assert Fit(rank=1) != Fit(rank=1)
    assert repr(Fit(rank=1)) == "a fit"
    assert pickle.loads(pickle.dumps(Fit(rank=3))).rank == 3
    with pytest.raises(TypeError):
        Fit(1)
