"""Telling which rows are new without keeping the data: eight bytes of hash for each row."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from regpipe.frozen import frozen
from regpipe.sample.blocks import Block, Sample
from regpipe.table import Column, Indices, Mask, Table

Hashes: TypeAlias = NDArray[np.uint64]

MAX_ROWS = 20_000_000  # Every run stores its hashes, and matching sorts them in memory.
STAYED = 0.9  # With this share of rows in their old places, that is no coincidence.
REPETITIVE = 0.25  # With this share of rows repeated, their values cannot identify them.

# These constants and steps are part of the stored format.
_ODD = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
_GAP = np.uint64(0x7FF8000000000000)
_TEXTS_AT_ONCE = 16_384


@frozen(eq=False)
class RowHashes:
    """One hash of each row's values and, where something identifies the rows, one of that."""

    contents: Hashes
    keys: Hashes | None = None

    def to_bytes(self) -> bytes:
        parts = [self.contents] if self.keys is None else [self.contents, self.keys]
        return b"".join(part.astype("<u8", copy=False).data for part in parts)

    @classmethod
    def from_bytes(cls, content: bytes, rows: int) -> "RowHashes":
        return cls(*np.frombuffer(content, "<u8").reshape(-1, rows))


@frozen(eq=False)
class Match:
    """How one run's rows became another's."""

    added: Indices  # Rows of the later table.
    removed: int
    edited: int
    unchanged: int
    method: str = ""  # Why edits could not be told from additions, where that matters.
    cut_short: bool = False  # The later rows, their last aside, are the start of the earlier ones.
    torn: bool = False  # And that last row differs.


def identities(
    table: Table, names: Sequence[str], key: Column | None, places: Sequence[str] = ()
) -> RowHashes:
    """Without a `key`, the columns of `places` serve as one if no two rows share them."""
    contents = _hash_rows(table, names)
    if key is None:
        keys = _hash_rows(table, places) if places else None
        return RowHashes(contents, None if keys is None or _repeated(keys) else keys)
    return RowHashes(contents, _hash_rows(Table("", table.rows, {"": key}, ""), [""]))


def match(before: RowHashes, after: RowHashes, by_key: bool) -> Match | str:
    """Return how two runs' rows match, or the reason that they cannot be matched."""
    old, new = before.contents, after.contents
    if not by_key or before.keys is None or after.keys is None:
        found = _by_content(old, new, "no `id` column identifies the rows")
    elif _repeated(before.keys) or _repeated(after.keys):
        found = _by_content(old, new, "the `id` column has repeats")
    else:
        _, was, now = np.intersect1d(before.keys, after.keys, True, return_indices=True)
        fresh, edited = np.ones(len(new), dtype=bool), int((old[was] != new[now]).sum())
        fresh[now] = False
        found = Match(np.flatnonzero(fresh), len(old) - len(was), edited, len(was) - edited)
    last = len(new) - 1
    if isinstance(found, str) or not (0 < last < len(old) - 1 and (old[:last] == new[:last]).all()):
        return found
    return replace(found, cut_short=True, torn=bool(old[last] != new[last]))


def _by_content(old: Hashes, new: Hashes, lack: str) -> Match | str:
    both = min(len(old), len(new))
    in_place = old[:both] == new[:both]
    gone, fresh = np.ones(len(old), dtype=bool), np.ones(len(new), dtype=bool)
    gone[:both] = fresh[:both] = ~in_place
    gone[gone], fresh[fresh] = _unmatched(old[gone], new[fresh])
    equal, edits = len(new) - int(fresh.sum()), np.zeros(0, dtype=np.intp)
    if in_place.mean() < STAYED and (gone.any() or fresh.any()):
        # A new row equals an old one by chance about as often as an old row equals another.
        chance = _repeated(old)
        if chance > REPETITIVE:
            return f"many rows are equal in the columns used, and {lack}."
        expected = chance * len(new)
        if equal <= min(expected + 3 * expected**0.5 + 2, both / 2):
            return Match(np.arange(len(new)), len(old), 0, 0)
    if in_place.mean() > 0.5:  # Most rows stayed put, so a row's number identifies it.
        edits = np.flatnonzero(gone[:both] & fresh[:both])
        gone[edits] = fresh[edits] = False
    caveat = f"Since {lack}, an edited row may count as one removed and one added."
    method = caveat if gone.any() and fresh.any() else ""
    return Match(np.flatnonzero(fresh), int(gone.sum()), len(edits), equal, method)


def _repeated(hashes: Hashes) -> float:
    """Return the share of rows that equal some other row."""
    counts = np.unique(hashes, return_counts=True)[1]
    return float(1 - (counts == 1).sum() / len(hashes))


def _unmatched(old: Hashes, new: Hashes) -> tuple[Mask, Mask]:
    """Return the old and the new rows left over when equal rows are paired one to one."""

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
    complete = {name for name in names if (own := table.columns[name].range) and not own.has_gaps}

    def of_block(block: Block) -> Hashes:
        hashes = np.zeros(block.rows, dtype=np.uint64)
        for name in names:
            column = block.frame[name]
            gaps = np.False_ if name in complete else np.isnan(column.values)
            bits = column.values.view(np.uint64)
            if column.levels:
                bits = texts[name][np.where(gaps, 0, column.values).astype(np.intp)]
            hashes ^= np.where(gaps, _GAP, bits) if gaps.any() else bits
            _mix(hashes)
        return hashes

    return np.concatenate(list(Sample(table).map(of_block, 16)))


def _hash_texts(texts: Sequence[str]) -> Hashes:
    hashes = np.empty(len(texts), dtype=np.uint64)
    for start in range(0, len(texts), _TEXTS_AT_ONCE):
        part = np.array(texts[start : start + _TEXTS_AT_ONCE])
        letters = part.view(np.uint32).reshape(len(part), -1)  # Padded with zeros, which add none.
        places = _mix(_mix(np.arange(1, letters.shape[1] + 1, dtype=np.uint64)))
        hashes[start : start + len(part)] = _mix(np.einsum("ij,j->i", letters, places))
    return hashes


def _mix(hashes: Hashes) -> Hashes:
    """Spread each bit over the rest, in place and one-to-one."""
    hashes ^= hashes >> _HALF  # First, since a round number has all its bits at the top.
    hashes *= _ODD
    return hashes
