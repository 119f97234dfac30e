"""What to tell the user about a column: faults, warnings, and how it was read."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from regpipe.data.arrow import texts
from regpipe.data.parsing.cells import BadCells, number
from regpipe.data.parsing.dates import dates
from regpipe.data.parsing.numbers import GAP_WORDS, amounts
from regpipe.data.parsing.type_inference import Notation, Rules, ShapeCounts, numbers_in
from regpipe.data.scan import quoted
from regpipe.errors import listing
from regpipe.table import LARGEST_EXACT, Array

_MEASURE = re.compile(
    r"[<>≤≥~=]*\s*[-+−$€£]?[\d.,]*\d(\s?[^\d\s]{1,9}|\s?[ck]?m[23])?"
    r"|(PT?)?(\d+ ?[dhmsDHMS][a-zT]* ?){1,4}|\d+:\d\d.*"  # Times in forms that are not read.
)


def key(name: str, setting: str) -> str:
    shown = name if re.fullmatch(r"[\w.]+", name) else quoted(name)
    return f"`columns: {{{shown}: {{{setting}}}}}`"


def bad_cell(
    name: str, where: str, cell: BadCells, notation: Notation, count: int, rules: Rules
) -> str:
    found = f"{where}: column {quoted(name)} has {quoted(cell.text)}"
    word = texts([cell.text])
    unsettled = not (notation.mark or notation.order)
    if unsettled and notation.kind == "number" and not np.isnan(amounts(word).values(".")[0]):
        return (
            f"{found}, and nothing shows whether that mark is a decimal mark or separates "
            'thousands. Under `data`, set `decimal: "."` or `decimal: ","`.'
        )
    if unsettled and notation.kind == "date" and dates(word, True).shapes["either date"][0]:
        return (
            f"{found}, and no date shows whether the day or the month comes first. "
            "Under `data`, set `dates: dmy` or `dates: mdy`."
        )
    if re.fullmatch("<.+[>\\]]>|<binary>", cell.text):
        return f"{found} values, which cannot be fitted. Convert them to numbers or text."
    others = f" ({count - 1:,} more cells cannot be read either)" if count > 1 else ""
    as_gap = f"make it a gap with {key(name, f'missing: [{quoted(cell.text)}]')}"
    if notation.kind == "factor":
        levels = listing(map(quoted, rules.spec.levels or ()))
        return f"{found}, which is not among its `levels` {levels}{others}. Add it, or {as_gap}."
    if re.fullmatch(r"[-+]?inf(inity)?", cell.text, re.IGNORECASE):
        return f"{found}, and no model can fit an infinite value{others}. Correct it, or {as_gap}."
    expected = {
        "number": "a number with a decimal comma" if notation.mark == "," else "a number",
        "date": {"dmy": "a date with the day first", "mdy": "a date with the month first"}.get(
            notation.order, "a date"
        ),
        "logical": "TRUE or FALSE",
    }[notation.kind]
    units = " If that row holds units, set `header: 2` under `data`."
    return (
        f"{found}, which is not {expected}{others}. Correct it, or {as_gap}. "
        f"If the column holds categories, set {key(name, 'type: factor')}."
        + (units if re.search(r":\d+ \(row 1\)$", where) else "")
    )


def _styles(counts: ShapeCounts, prefix: str) -> list[str]:
    styles = (style for style in counts if style.startswith(prefix) and style != "gap word")
    return sorted(style.removeprefix(prefix) for style in styles)


def mixed_units(name: str, counts: ShapeCounts) -> str | None:
    units = _styles(counts, "unit ")
    if units == ["%"] and counts["unit %"] < numbers_in(counts):
        units.append("no sign")
    if len(units) < 2:
        return None
    return (
        f"column {quoted(name)} mixes numbers with {listing(units)}. Put them all in one unit or, "
        f"if they already are, set {key(name, 'type: number')}."
    )


def unclear_times(name: str, counts: ShapeCounts) -> str | None:
    """Return a fault for times such as 1:30, unless the column shows them to be times of day."""
    short = counts["short time"]
    if counts["time"] and numbers_in(counts):
        found = "mixes times with plain numbers"
    elif short and (
        short < counts["time"] or counts["short time past 24"] or not counts["padded time"]
    ):
        found = "has times such as 1:30, which may be hours and minutes, or minutes and seconds"
    else:
        return None
    return (
        f"column {quoted(name)} {found}. Write them all as h:mm:ss or, to read them as seconds "
        f"with 1:30 as an hour and a half, set {key(name, 'type: number')}. "
        f"If they are categories, set {key(name, 'type: factor')}."
    )


def long_numbers(name: str) -> str:
    return (
        f"column {quoted(name)} has whole numbers of 16 digits or more, which arithmetic would "
        f"round. If they are codes, set {key(name, 'type: factor')}. "
        f"If they are amounts, set {key(name, 'type: number')}."
    )


def labels_beside_codes(
    name: str, files: Sequence[ShapeCounts], levels: Sequence[str], named: Collection[str]
) -> str | None:
    """Return a fault where joining the files would make two levels of a category.

    `named` are the levels that the study's `recode` gives.
    """
    has_labels = any(own["level"] and not numbers_in(own) for own in files)
    has_codes = any(numbers_in(own) and not (own["level"] or own["word"]) for own in files)
    if not (has_labels and has_codes):
        return None
    codes = (level for level in levels if level not in named and number(level) is not None)
    if (code := next(codes, None)) is None:
        return None
    example = key(name, f"recode: {{{code}: LABEL}}")
    return (
        f"column {quoted(name)} has labels in some files and bare codes in others. Label every "
        f"value in every file, or name every code, as in {example}."
    )


def one_number_twice(name: str, levels: Sequence[str]) -> str | None:
    """Return a fault where one file's number and another's text made two levels, as 1 and 1.0."""
    first: dict[float, str] = {}
    for level in levels:
        value = number(level)
        if (
            value is not None
            and abs(value) < LARGEST_EXACT
            and first.setdefault(value, level) != level
        ):
            return (
                f"column {quoted(name)} is numbers in some files and text in others, and has both "
                f"{quoted(first[value])} and {quoted(level)}. Set {key(name, 'type: number')}, "
                "join them with `recode`, or keep them apart with `type: factor`."
            )
    return None


def numbers_as_text(name: str, levels: Sequence[str], rows: int) -> str | None:
    """Return a fault for a factor whose many levels are measurements, such as "12 kg" or "<0.5"."""
    measures = [level for level in levels if _MEASURE.fullmatch(level)]
    if 2 * len(measures) <= len(levels) or len(measures) <= min(12, max(3, rows // 2)):
        return None
    others = [level for level in levels if level.lower() not in GAP_WORDS]
    unread = np.isnan(amounts(texts(others)).values("."))
    if unread.any():
        found = f"numbers mixed with text, such as {quoted(others[int(unread.argmax())])}"
        fix = f"Remove the text, or list words that mean a gap in {key(name, 'missing: [...]')}"
    else:
        found = f"numbers stored as text, such as {quoted(measures[0])}"
        fix = f"To use them as numbers, set {key(name, 'type: number')}"
    return (
        f"column {quoted(name)} holds {found}. {fix}. "
        f"If they are categories, set {key(name, 'type: factor')}."
    )


def odd_levels(name: str, levels: Sequence[str], codes: Array) -> str | None:
    folded = (unicodedata.normalize("NFKC", level).casefold() for level in levels)
    bare = [" ".join(level.split()).rstrip(".") for level in folded]
    repeated = next((word for word, count in Counter(bare).items() if count > 1), None)
    found = []
    if repeated is not None:
        alike = [level for level, word in zip(levels, bare, strict=True) if word == repeated]
        usual = max(alike, key=lambda level: (codes[:100_000] == levels.index(level)).sum())
        merge = ", ".join(f"{quoted(level)}: {quoted(usual)}" for level in alike if level != usual)
        found.append(
            f"Column {quoted(name)} has the levels {listing(map(quoted, alike))}, which differ "
            "only in case, spacing or a final period, and are fitted as different groups. "
            f"To merge them, set {key(name, f'recode: {{{merge}}}')}."
        )
    gaps = [level for level in levels if level.lower() in GAP_WORDS and level.lower() != "none"]
    if gaps:
        found.append(
            f"Column {quoted(name)} has the level {quoted(gaps[0])}, which is fitted as a group. "
            f"If it means a gap, set {key(name, f'missing: [{quoted(gaps[0])}]')}."
        )
    return " ".join(found) or None


def notation_notes(notation: Notation, counts: ShapeCounts) -> Iterator[str]:
    """Yield a phrase, to go before "in x and y", for each step beyond reading plain numbers."""
    needed = notation.needed_for(counts) or notation
    if needed.mark == ",":
        yield "The comma is the decimal mark"
    if needed.mark == "." and counts["either ,"]:
        yield "Commas separate thousands"
    if needed.order:
        yield f"Dates have the {'day' if needed.order == 'dmy' else 'month'} first"
    if notation.kind == "number":
        for unit in _styles(counts, "unit "):
            yield "45% is read as 45" if unit == "%" else f"The sign {unit} is dropped"
        if counts["time"]:
            yield "Times are read as seconds"
        if counts["short time"]:
            yield "1:30 is an hour and a half"
        if counts["brackets"]:
            yield "Numbers in brackets are negative"
    for word in _styles(counts, "gap "):
        yield f"{quoted(word)} is read as missing"
