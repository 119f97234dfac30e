"""Writing text so that YAML reads it back unchanged."""

import json
import re

import yaml


def quoted(text: str) -> str:
    if text.isprintable() and re.search(r'["\\]', text):
        return "'" + text.replace("'", "''") + "'"
    return json.dumps(text, ensure_ascii=not text.isprintable())


def spelt(text: str, inline: bool = False) -> str:
    """Quote `text` only if it needs it. `inline` is for use between brackets or braces."""
    line, meant = (f"[{text}]", [text]) if inline else (f"key: {text}", {"key": text})
    try:
        return text if yaml.load(line, yaml.BaseLoader) == meant else quoted(text)
    except (yaml.YAMLError, RecursionError):
        return quoted(text)
