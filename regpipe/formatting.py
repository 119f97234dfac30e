"""Numbers written for people. None and NaN become a dash, and zero never has a sign."""

import math
from collections.abc import Iterable

MINUS = "−"
DASH = "–"
SPACE = "\N{NO-BREAK SPACE}"  # So that "< 0.001" is never split across lines.
DIGITS, RAISED_DIGITS = "-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"
SUPERSCRIPTS = str.maketrans(DIGITS, RAISED_DIGITS)
_PLAIN_POWERS = range(-4, 10)  # Outside these, the zeros are too many to count by eye.


def fixed(value: float | None, decimals: int = 2) -> str:
    """Write with a set number of decimals: 1,234.50."""
    if value is None or math.isnan(value):
        return DASH
    if math.isinf(value) or abs(value) >= 1e15:
        return scientific(value)
    return f"{value:z,.{decimals}f}".replace("-", MINUS)


def scientific(value: float, digits: int = 3) -> str:
    """Write as a multiple of a power of ten: 1.23 × 10⁻⁷."""
    if not math.isfinite(value):
        return DASH if math.isnan(value) else "∞" if value > 0 else f"{MINUS}∞"
    mantissa, power = f"{value:z.{digits - 1}e}".split("e")
    raised = str(int(power)).translate(SUPERSCRIPTS)
    return f"{mantissa.replace('-', MINUS)}{SPACE}×{SPACE}10{raised}"


def number(value: float | None, digits: int = 3) -> str:
    """Write to `digits` significant figures, keeping all whole digits: 0.0470, 12.3, 45,678."""
    if value is None or value == 0 or not math.isfinite(value):
        return fixed(value, 0)
    power = _power(value, digits)
    if power not in _PLAIN_POWERS:
        return scientific(value, digits)
    return fixed(value, max(0, digits - 1 - power))


def brief(value: float | None, digits: int = 3) -> str:
    """Write as `number` does, less trailing zeros. For settings and data values: 0.5, 80."""
    mantissa, times, power = number(value, digits).partition(SPACE)
    return (mantissa.rstrip("0").rstrip(".") if "." in mantissa else mantissa) + times + power


def signed(value: float | None, digits: int = 3) -> str:
    """Write a change, with its sign: +0.470, −12.0."""
    return ("+" if value is not None and value > 0 else "") + number(value, digits)


def count(value: float | None) -> str:
    """Write a whole number: 12,345."""
    return fixed(value, 0)


def counted(value: int, noun: str, plural: str = "") -> str:
    """Write a count with its noun: "1 row", "1,200 rows"."""
    return f"{count(value)} {noun if value == 1 else plural or noun + 's'}"


def percent(share: float | None, decimals: int = 0) -> str:
    """Write 0.29 as 29%. A share that is merely near none or all is not rounded to it."""
    if share is None or not math.isfinite(share):
        return fixed(share)
    step, rounded = 10.0**-decimals, round(100 * share, decimals)
    if share > 0 and rounded == 0:
        return f"<{SPACE}{fixed(step, decimals)}%"
    if share < 1 and rounded == 100:
        return f">{SPACE}{fixed(100 - step, decimals)}%"
    return f"{fixed(100 * share, decimals)}%"


def level(share: float) -> str:
    """Write a confidence level in full: 95%, 97.5%."""
    return f"{100 * share:.10g}%"


def p_value(p: float | None) -> str:
    """Write a p-value for a table: 0.43, 0.012, < 0.001. Rounding never lifts it to 0.05."""
    if p is None or math.isnan(p):
        return DASH
    if p < 0.001:
        return f"<{SPACE}0.001"
    if p > 0.99:
        return f">{SPACE}0.99"
    if 0.0495 <= p < 0.05:
        return fixed(min(p, 0.0499), 4)
    return fixed(p, 3 if round(p, 3) < 0.1 else 2)


def p_clause(p: float | None) -> str:
    """Write a p-value for a sentence: "p = 0.012" or "p < 0.001"."""
    text = p_value(p)
    return f"p{SPACE}{text}" if text[0] in "<>" else f"p{SPACE}={SPACE}{text}"


def column(values: Iterable[float | None], digits: int = 3) -> list[str]:
    """Write numbers that are read together, with the same decimals.

    The largest gets at least `digits` significant figures and the smallest one fewer. Whole
    numbers get no decimals. Where magnitudes differ too widely to share, each is a `number`.
    """
    values = list(values)
    sizes = [abs(value) for value in values if value and math.isfinite(value)]
    if all(size % 1 == 0 and size < 10**_PLAIN_POWERS.stop for size in sizes):
        return [count(value) for value in values]
    top, bottom = _power(max(sizes), digits), _power(min(sizes), digits)
    if top - bottom > 4 or top not in _PLAIN_POWERS or bottom not in _PLAIN_POWERS:
        return [number(value, digits) for value in values]
    decimals = max(0, digits - 1 - top, digits - 2 - bottom)
    return [fixed(value, decimals) for value in values]


def to_precision(value: float, margin: float) -> str:
    """Write with the decimals that show two figures of `margin`, or as a `number` if none do."""
    if not (1e-6 < margin < 1e9 and abs(value) < 1e12):
        return number(value)
    return fixed(value, max(0, 1 - _power(margin, 2)))


def interval(low: float | None, high: float | None, digits: int = 3) -> str:
    """Write "−0.12 to 3.40", with more digits where the ends would otherwise look equal."""
    ends = column([low, high], digits)
    if ends[0] == ends[1] != DASH and low != high and digits < 15:
        return interval(low, high, digits + 1)
    return DASH if ends == [DASH, DASH] else " to ".join(ends)


def _power(value: float, digits: int) -> int:
    """Return the power of ten after rounding, so that 9.996 counts as 10.0."""
    return int(f"{value:.{digits - 1}e}".split("e")[1])


def number_text(value: float) -> str:
    """Write 15 significant digits in the shorter of fixed and scientific notation, as R does."""
    if abs(value) == float("inf"):
        return "Inf" if value > 0 else "-Inf"
    mantissa, exponent = f"{value:.14e}".split("e")
    mantissa = mantissa.rstrip("0").rstrip(".")
    decimals = max(0, len(mantissa.partition(".")[2]) - int(exponent))
    return min(f"{value + 0.0:.{decimals}f}", f"{mantissa}e{exponent}", key=len)


def percentile(tau: float) -> str:
    """Name a quantile: "median", "90th percentile" or "2.5th percentile"."""
    if tau == 0.5:
        return "median"
    digits = f"{100 * tau:.10g}"
    is_irregular = "." not in digits and not 11 <= float(digits) <= 13
    ending = {"1": "st", "2": "nd", "3": "rd"}.get(digits[-1], "th") if is_irregular else "th"
    return f"{digits}{ending} percentile"
