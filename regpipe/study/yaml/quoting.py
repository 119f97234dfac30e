"""Writing text so that YAML reads it back unchanged."""

import json
import re

import yaml


def quoted(text: str) -> str:
    """Return `text` in YAML's quotes: single ones if it holds a double quote or a backslash."""
    if text.isprintable() and re.search(r'["\\]', text):
        return "'" + text.replace("'", "''") + "'"
    return json.dumps(text, ensure_ascii=not text.isprintable())


def quoted_if_needed(text: str, inline: bool = False) -> str:
    """Return `text`, quoted if YAML would misread it. `inline` is for use within [] or {}."""
    line, meant = (f"[{text}]", [text]) if inline else (f"key: {text}", {"key": text})
    try:
        return text if yaml.load(line, yaml.BaseLoader) == meant else quoted(text)
    except (yaml.YAMLError, RecursionError):
        return quoted(text)
