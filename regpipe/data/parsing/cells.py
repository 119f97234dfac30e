"""Turn one batch of one column into floats."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regpipe.data.arrow import Cells, among, floats, mask, matches, only, positions, texts
from regpipe.data.parsing.dates import dates
from regpipe.data.parsing.numbers import GAP_WORDS, amounts, plain
from regpipe.data.parsing.times import times
from regpipe.data.parsing.type_inference import Notation, Rules, ShapeCounts, decide, numbers_in
from regpipe.frozen import frozen
from regpipe.table import LARGEST_EXACT, Array, Indices, Mask, Range

_TRUE, _FALSE = ("T", "TRUE", "True", "true"), ("F", "FALSE", "False", "false")
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


@frozen
class BadCells:
    """The cells of a batch that could not be read."""

    rows: Indices
    text: str  # Of `rows[0]`.


@frozen
class Chunk:
    """One batch of one column, parsed."""

    values: Array  # For a factor, positions in `levels`, where a level may stand twice.
    counts: ShapeCounts
    notation: Notation
    levels: Cells = ()
    ordered: bool = False
    bad: BadCells | None = None
    range: Range | None = None  # Of numbers, found while they are in the processor's cache.


def convert(cells: Cells, rules: Rules, notation: Notation | None) -> Chunk:
    """Read cells in the given notation or, with none, in the one that they themselves suggest."""
    chunk = _parse(cells, rules, notation)
    return _without_missing_codes(chunk, rules) if chunk.notation.kind == "number" else chunk


def _parse(cells: Cells, rules: Rules, notation: Notation | None) -> Chunk:
    kind = notation.kind if notation else rules.kind
    if cells.null_count == len(cells):
        return Chunk(np.full(len(cells), np.nan), Counter(), Notation(kind or "number"))
    if pa.types.is_nested(cells.type):
        return _all_bad(cells)
    chunk = _parse_typed(cells)
    exact = pa.types.is_integer(cells.type) or pa.types.is_decimal(cells.type)
    rounded = chunk and exact and not rules.kind and _too_long(chunk.values)
    if chunk is None or rounded or kind not in (None, chunk.notation.kind):
        try:
            return _parse_text(cells, rules, notation)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            if pa.types.is_string(cells.type):
                raise
            return _all_bad(cells)
    return chunk


def _too_long(values: Array) -> bool:
    return bool(np.fmax.reduce(np.abs(values), initial=0) >= LARGEST_EXACT)


def _all_bad(cells: Cells) -> Chunk:
    bad = BadCells(np.flatnonzero(mask(cells.is_valid())), f"<{cells.type}>")
    counts = Counter(whole=len(cells))
    return Chunk(np.full(len(cells), np.nan), counts, Notation("number"), bad=bad)


def _parse_typed(cells: Cells) -> Chunk | None:
    """Read cells whose type the format records."""
    form = cells.type
    if pa.types.is_boolean(form):
        return Chunk(floats(cells), Counter(logical=len(cells)), Notation("logical"))
    if pa.types.is_integer(form) or pa.types.is_floating(form):
        return _numbers(floats(cells), ".")
    if pa.types.is_decimal(form):  # Arrow's direct cast misses the nearest float.
        return _numbers(floats(cells.cast(pa.string())), ".")
    if pa.types.is_date(form) or pa.types.is_timestamp(form):
        moments = cells if pa.types.is_timestamp(form) else cells.cast(pa.timestamp("s"))
        days = floats(moments.cast(pa.int64())) / (86400 * _PER_SECOND[moments.type.unit])
        return Chunk(days, Counter(date=len(cells)), Notation("date"))
    if pa.types.is_time(form) or pa.types.is_duration(form):
        ticks = floats(cells.cast(pa.int32() if form.bit_width == 32 else pa.int64()))
        return Chunk(ticks / _PER_SECOND[form.unit], Counter(time=len(cells)), Notation("number"))
    return None


def _numbers(values: Array, mark: str) -> Chunk:
    fraction = (values[:100] > np.floor(values[:100])).any() or (values > np.floor(values)).any()
    present = len(values) - int(np.count_nonzero(np.isnan(values)))
    return Chunk(
        values, Counter({mark if fraction else "whole": present}), Notation("number", mark)
    )


def single_precision(code: float) -> float:
    """Return a code such as -999.9 as Stata or Parquet may hold it, unless that makes it round."""
    return float(np.float32(code)) if abs(code) < 1e5 or 1e20 <= abs(code) <= 3.4028235e38 else code


def _without_missing_codes(chunk: Chunk, rules: Rules) -> Chunk:
    """Return the chunk with NaN for the study's missing codes. Infinities are bad cells."""
    values, bad = chunk.values, chunk.bad
    if codes := [code for code in map(number, rules.missing) if code is not None]:
        values = np.where(np.isin(values, [*codes, *map(single_precision, codes)]), np.nan, values)
    found = Range.of(values)
    if found.low == -np.inf or found.high == np.inf:
        rows = np.flatnonzero(infinite := np.isinf(values))
        own = BadCells(rows, "Inf" if values[rows[0]] > 0 else "-Inf")
        bad = replace(bad, rows=np.r_[bad.rows, rows]) if bad else own
        values = np.where(infinite, np.nan, values)
        found = Range.of(values)
    return replace(chunk, values=values, bad=bad, range=found)


def _parse_text(cells: Cells, rules: Rules, notation: Notation | None) -> Chunk:
    if pa.types.is_dictionary(cells.type):
        return _parse_words(cells, rules, notation, stored=True)
    if pa.types.is_boolean(cells.type):
        cells = pc.ascii_upper(cells.cast(pa.string()))
    elif pa.types.is_floating(cells.type):
        cells = only(cells, ~np.isnan(floats(cells)))
    cells = cells.cast(pa.string())
    kind = notation.kind if notation else rules.kind
    if kind == "number" or (kind is None and not rules.text):
        mark = rules.fixed_mark or (notation and notation.mark) or rules.decimal
        # Arrow is slow to fail, so try a few cells first.
        chunk = _parse_plain_numbers(cells[:20], rules, mark) and _parse_plain_numbers(
            cells, rules, mark
        )
        if chunk and numbers_in(chunk.counts) and (rules.kind or not _too_long(chunk.values)):
            return chunk
    return _parse_words(cells.dictionary_encode(), rules, notation, stored=False)


def _parse_plain_numbers(cells: Cells, rules: Rules, mark: str) -> Chunk | None:
    """Read cells that are all bare numbers or gaps, as nearly all of a large file's are."""
    gaps: ShapeCounts = Counter()
    if (values := plain(cells, mark)) is None:
        cells = pc.ascii_trim_whitespace(cells)
        cells = only(cells, ~among(cells, ["", "NA", *rules.missing]))
        gap = among(pc.ascii_lower(cells), GAP_WORDS)
        if (values := plain(only(cells, ~gap), mark)) is None:
            return None
        gaps.update(f"gap {word}" for word in only(cells, gap).drop_null().unique().to_pylist())
    chunk = _numbers(values, "," if mark == "," else ".")
    chunk.counts.update(gaps)
    return chunk


def _parse_words(cells: Cells, rules: Rules, notation: Notation | None, stored: bool) -> Chunk:
    """Read cells of text, parsing each distinct word only once."""
    words = pc.utf8_trim(cells.dictionary.cast(pa.string()), " \t\r\n\0\u00a0\u3000\u200b\ufeff")
    codes = positions(cells.indices)
    rows = np.bincount(codes + 1, minlength=len(words) + 1)[1:]
    blank = among(words, ["", *rules.missing])
    if not stored and not rules.spec.has_level_na and (rules.spec.levels or not rules.has_nulls):
        blank = blank | among(words, ["NA"])
    words = only(words, ~blank)
    gap = among(pc.ascii_lower(words), GAP_WORDS)
    true, false = among(words, _TRUE), among(words, _FALSE)
    # A word or an id such as s123 is no number, date or time, and is spared their patterns.
    others = only(words, ~matches(words, r"[A-Za-z]\w*"))
    figures, days = amounts(others), dates(others, declared=rules.kind == "date")
    clock = times(others)
    shapes = figures.shapes | days.shapes | clock.shapes
    shapes |= {"logical": true | false, "gap word": gap}
    shapes["word"] = ~np.any([blank, *shapes.values()], axis=0)
    shapes |= figures.styles
    if (long := matches(others, r"[-+]?\d{16,}")).any():
        shapes["long"] = long & (np.abs(figures.values("")) >= LARGEST_EXACT)
    shapes |= {f"gap {words[i].as_py()}": np.arange(len(gap)) == i for i in np.flatnonzero(gap)}
    counts = +Counter({shape: int(rows[found].sum()) for shape, found in shapes.items()})
    if stored:
        counts["level"] = len(cells)
    notation = notation or decide(counts, counts, rules)

    levels: Cells = ()
    if notation.kind == "factor":
        levels, values = _levels(words, rules)
    elif notation.kind == "date":
        values = days.values(notation.order)
    else:
        values = np.select([true, false], [1.0, 0.0], np.nan)
        if notation.kind == "number" and not (rules.kind and counts["logical"] > counts["whole"]):
            values = np.fmax(figures.values(notation.mark), clock.seconds)
        elif notation.kind == "logical":
            values = np.select([among(words, ["1"]), among(words, ["0"])], [1.0, 0.0], values)
    if notation.kind != "factor":
        blank = blank | gap
    bad = _bad_cells(words, codes, np.isnan(values) & ~blank)
    values = np.append(values, np.nan)[codes]
    return Chunk(values, counts, notation, levels, stored and cells.type.ordered, bad)


def _bad_cells(words: Cells, codes: Indices, unread: Mask) -> BadCells | None:
    if not unread.any() or not len(rows := np.flatnonzero(np.append(unread, False)[codes])):
        return None
    return BadCells(rows, words[codes[rows[0]]].as_py())


def _levels(words: Cells, rules: Rules) -> tuple[Cells, Array]:
    if (
        not (rules.spec.recode or rules.spec.levels)
        and pc.all(pc.ascii_is_printable(words)).as_py()
    ):
        is_level = mask(words.is_valid())  # Nothing to normalise, which matters for many ids.
        return words.drop_null(), np.where(is_level, np.cumsum(is_level) - 1, np.nan)
    recode = {_normalised(old): _normalised(new) for old, new in rules.spec.recode.items()}
    names = [word and _normalised(word) for word in words.to_pylist()]
    names = [recode.get(name, name) for name in names]
    if rules.spec.levels:
        levels = [_normalised(level) for level in rules.spec.levels]
        found = [name and find_level(name, levels) for name in names]
    else:
        levels = [name for name in dict.fromkeys(names) if name is not None]
        found = list(map({level: code for code, level in enumerate(levels)}.get, names))
    values = np.array([np.nan if code in (None, "") else code for code in found], np.float64)
    return texts(levels), values


def _normalised(word: str) -> str:
    return unicodedata.normalize("NFC", word.strip().replace("\N{NO-BREAK SPACE}", " "))


def find_level(word: str, levels: Sequence[str]) -> int | None:
    """Return a level's position, matched by text or else by value: 5.0 is the level 5."""
    word = _normalised(word)
    if word in levels:
        return levels.index(word)
    value, values = number(word), [number(level) for level in levels]
    exact = value is not None and abs(value) < LARGEST_EXACT
    return values.index(value) if exact and value in values else None


def number(word: str) -> float | None:
    """Read a level or a code as a number, with either decimal mark."""
    if not (word[-1:].isdigit() or word.endswith(("Inf", "inf"))) or "_" in word:
        return None
    try:
        return float(word.replace(",", "."))
    except ValueError:
        return None
