"""Telling which rows are new without keeping the data: eight bytes of hash for each row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from regpipe.dataset.sample import Block, Sample
from regpipe.table import Column, Indices, Mask, Table

Hashes: TypeAlias = NDArray[np.uint64]

MAX_ROWS = 20_000_000  # Every run stores its hashes, and matching sorts them in memory.

# These constants and steps are part of the stored format.
_ODD = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
_GAP = np.uint64(0x7FF8000000000000)
_TEXTS_AT_ONCE = 16_384


@dataclass(frozen=True, eq=False)
class Identities:
    """One hash of each row's values and, where the study has an `id`, one of that."""

    contents: Hashes
    keys: Hashes | None = None

    def to_bytes(self) -> bytes:
        parts = [self.contents] if self.keys is None else [self.contents, self.keys]
        return b"".join(part.astype("<u8", copy=False).data for part in parts)

    @classmethod
    def from_bytes(cls, content: bytes, rows: int) -> "Identities":
        return cls(*np.frombuffer(content, "<u8").reshape(-1, rows))


@dataclass(frozen=True, eq=False)
class Match:
    """How one run's rows became another's."""

    added: Indices  # Rows of the later table.
    removed: int
    edited: int
    unchanged: int
    method: str = ""  # Why edits could not be told from additions, where that matters.
    cut_short: bool = False  # The later rows are the start of the earlier ones.
    torn: bool = False  # So they are but for the last, which differs.


def identities(table: Table, names: Sequence[str], key: Column | None) -> Identities:
    contents = _hash_rows(table, names)
    if key is None:
        return Identities(contents)
    return Identities(contents, _hash_rows(Table("", table.rows, {"": key}, ""), [""]))


def match(before: Identities, after: Identities, by_key: bool) -> Match:
    old, new = before.contents, after.contents
    both = min(len(old), len(new))
    in_place = old[:both] == new[:both]
    shorter = 1 < len(new) < len(old) and bool(in_place[:-1].all())
    ending = shorter and bool(in_place[-1]), shorter and not in_place[-1]
    if by_key and before.keys is not None and after.keys is not None:
        if _distinct(before.keys) and _distinct(after.keys):
            _, was, now = np.intersect1d(before.keys, after.keys, True, return_indices=True)
            fresh = np.ones(len(new), dtype=bool)
            fresh[now] = False
            edited = int((old[was] != new[now]).sum())
            counts = len(old) - len(was), edited, len(was) - edited
            return Match(np.flatnonzero(fresh), *counts, "", *ending)
        advice = "The `id` column has repeats, so it cannot identify rows"
    else:
        advice = "No `id` column identifies the rows"
    gone, fresh = np.ones(len(old), dtype=bool), np.ones(len(new), dtype=bool)
    gone[:both] = fresh[:both] = ~in_place
    gone[gone], fresh[fresh] = _unmatched(old[gone], new[fresh])
    unchanged, edited = len(new) - int(fresh.sum()), 0
    if 2 * in_place.sum() > len(old):  # Most rows stayed put, so a row's number identifies it.
        edits = np.flatnonzero(gone[:both] & fresh[:both])
        gone[edits] = fresh[edits] = False
        edited = len(edits)
    doubt = f"{advice}, and an edited row may count as one removed and one added."
    method = doubt if gone.any() and fresh.any() and unchanged else ""
    return Match(np.flatnonzero(fresh), int(gone.sum()), edited, unchanged, method, *ending)


def _distinct(keys: Hashes) -> bool:
    return bool(np.diff(np.sort(keys)).all())


def _unmatched(old: Hashes, new: Hashes) -> tuple[Mask, Mask]:
    """Pair equal rows off one against one, since two rows can be equal by right."""

    def surplus(own: Hashes, other: Hashes) -> Mask:
        order, other = np.argsort(own, kind="stable"), np.sort(other)
        ordered, extra = own[order], np.empty(len(own), dtype=bool)
        repeat = np.arange(len(own)) - np.searchsorted(ordered, ordered)
        available = np.searchsorted(other, ordered, "right") - np.searchsorted(other, ordered)
        extra[order] = repeat >= available
        return extra

    return surplus(old, new), surplus(new, old)


def _hash_rows(table: Table, names: Sequence[str]) -> Hashes:
    # A factor's codes shift when a level arrives, so its text is hashed.
    texts = {name: _hash_texts(table.columns[name].levels) for name in names}

    def of_block(block: Block) -> Hashes:
        hashes = np.zeros(block.rows, dtype=np.uint64)
        for name in names:
            column = block.frame[name]
            gaps, bits = np.isnan(column.values), column.values.view(np.uint64)
            if column.levels:
                bits = texts[name][np.where(gaps, 0, column.values).astype(np.intp)]
            hashes ^= np.where(gaps, _GAP, bits) if gaps.any() else bits
            _stir(hashes)
        return hashes

    return np.concatenate(list(Sample(table).map(of_block, 16)))


def _hash_texts(texts: Sequence[str]) -> Hashes:
    hashes = np.empty(len(texts), dtype=np.uint64)
    for start in range(0, len(texts), _TEXTS_AT_ONCE):
        part = np.array(texts[start : start + _TEXTS_AT_ONCE])
        letters = part.view(np.uint32).reshape(len(part), -1)  # Padded with zeros, which add none.
        places = _stir(_stir(np.arange(1, letters.shape[1] + 1, dtype=np.uint64)))
        hashes[start : start + len(part)] = _stir(np.einsum("ij,j->i", letters, places))
    return hashes


def _stir(hashes: Hashes) -> Hashes:
    """Spread each bit over the rest, in place and one-to-one."""
    hashes ^= hashes >> _HALF  # First, since a round number has all its bits at the top.
    hashes *= _ODD
    return hashes
