"""Numbers as people write them: 1,234.5 and 1.234,5 and $12 and 45% and (3.5)."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regpipe.data.arrow import Cells, among, floats, groups, matches, only, texts
from regpipe.data.scan import Decimal
from regpipe.frozen import frozen
from regpipe.table import Array, Mask

# Gaps among numbers, dates and logicals. Among text they are levels.
GAP_WORDS = (
    *("na", "n/a", "n.a.", "n.a", "n/d", "nan", "nat", "<na>", "null", "none", "missing", r"\n"),
    *("?", ".", "..", "...", "-", "--", "---", "–", "—", "*", "#n/a", "#nv", "#null!"),
    *("#div/0!", "#value!", "#num!", "#ref!", "#name?"),
)

_SHAPES = ("whole", ".", ",", "either .", "either ,")  # As in 1.812 and 1,812.
_TO_ONE = str.maketrans("23456789", "1" * 8)  # A shape tells only 0 from the other digits.
_SPACE = "[ \u00a0\u202f\u2009]"
_MONEY = r"(?:US|CA?|AU?|NZ|HK|R)?\$|[€£¥₹₩₽₺₪]"
_DIGITS = f"[0-9.,]*[0-9](?:[0-9.,'’]|{_SPACE}[0-9])*(?:[eE][-+]?[0-9]+)?"
_AMOUNT = (
    rf"(?P<sign>[-+−–(]?)(?:(?P<before>{_MONEY}){_SPACE}*)?(?P<inner>[-−(]?)(?P<digits>{_DIGITS})"
    rf"(?:{_SPACE}*(?P<after>{_MONEY}|%|EUR|USD|GBP|CHF))?(?P<close>\)?)"
)
_SPACED = rf"\d{{1,3}}(?:(?:{_SPACE}|['’])\d{{3}})+"
_LAKHS = r"[1-9]\d?(?:,\d\d)+,\d{3}"
_POINT = rf"(?:[1-9]\d{{0,2}}(?:,\d{{3}})+|{_LAKHS}|{_SPACED})(?:\.\d*)?|\d*\.?\d*(?:[eE].*)?"
_COMMA = rf"(?:[1-9]\d{{0,2}}(?:\.\d{{3}})+|{_SPACED})(?:,\d+)?|\d*(?:,\d+)?(?:[eE].*)?"


@frozen
class Amounts:
    """Words taken apart as numbers, before the decimal mark is known."""

    digits: Cells
    negative: Mask
    shapes: dict[str, Mask]
    styles: dict[str, Mask]  # "brackets", and "unit $" and the like.

    def values(self, mark: str) -> Array:
        """Return the numbers with this decimal mark, or NaN. With no mark, only whole numbers."""
        usable = self.shapes["whole"]
        if mark:
            usable = usable | self.shapes[mark] | self.shapes["either ."] | self.shapes["either ,"]
        bare = pc.replace_substring_regex(only(self.digits, usable), f"[^-+0-9eE{mark}]", "")
        values = floats(pc.replace_substring(bare, ",", "."))
        return np.where(self.negative, -values, values)


def amounts(words: Cells) -> Amounts:
    # Text that starts with a letter is spared the slow patterns.
    if not matches(words, r"[^A-Za-z]*(?:[A-Z]{1,2}\$[^A-Za-z]*)?\d.*").any():
        nothing = np.zeros(len(words), np.bool_)
        return Amounts(words, nothing, dict.fromkeys(_SHAPES, nothing), {})
    parts = groups(words, _AMOUNT)
    digits = parts["digits"]
    signs = pc.binary_join_element_wise(
        parts["sign"], parts["inner"], parts["close"], texts([""])[0]
    )
    units = pc.binary_join_element_wise(parts["before"], parts["after"], texts([""])[0])
    negative = among(signs, ["-", "−", "–", "()"])
    signed = negative | among(signs, ["", "+"])
    point, comma = matches(digits, _POINT) & signed, matches(digits, _COMMA) & signed
    comma &= ~(point & among(parts["before"], ["$", "£"]) & matches(digits, ".*[.,].*"))
    either_point = point & comma & matches(digits, r".*\..*")
    either_comma = point & comma & matches(digits, ".*,.*")
    shapes = {
        "whole": point & comma & ~either_point & ~either_comma,
        ".": point & ~comma,
        ",": comma & ~point,
        "either .": either_point,
        "either ,": either_comma,
    }
    styles = {f"unit {unit}": among(units, [unit]) for unit in units.unique().to_pylist() if unit}
    styles["brackets"] = among(signs, ["()"])
    return Amounts(digits, negative, shapes, {k: v & (point | comma) for k, v in styles.items()})


def decimal_of(cells: Iterable[str], separator: str = ",") -> Decimal:
    """Return the decimal mark that a sample of a file's cells shows."""
    marked = [cell for cell in dict.fromkeys(cells) if "." in cell or "," in cell]
    shapes = amounts(texts([*{cell.translate(_TO_ONE) for cell in marked}])).shapes
    point, comma = shapes["."].any(), shapes[","].any()
    if point != comma:
        return "." if point else ","
    return "doubtful" if separator == ";" or (comma and separator != ",") else "unknown"


def plain(cells: Cells, decimal: str) -> Array | None:
    """Return the cells as floats if all are bare numbers, such as -1.5e3, and otherwise None."""
    if decimal in (",", "doubtful") and b"." in bytes(cells.buffers()[2] or b""):
        return None
    try:
        return floats(pc.replace_substring(cells, ",", ".") if decimal == "," else cells)
    except pa.ArrowInvalid:
        return None
