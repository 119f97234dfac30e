"""Turning bytes into text, for study files and data files alike."""

from charset_normalizer import CharsetMatch, from_bytes


def best_decoding(content: bytes) -> CharsetMatch | None:
    """Return the likeliest of UTF-8, UTF-16 and Windows-1252, or None if none can decode it."""
    # Tables and formulas are full of signs, which the default threshold takes for mojibake.
    matches = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1)
    # Its ranking can prefer "âˆ’" to a minus sign, though other text is hardly ever valid UTF-8.
    return min(matches, key=lambda match: match.encoding != "utf_8", default=None)
