import json

import yaml


def as_an_editor_reads(text):
    """Read YAML with its own numbers, Booleans and nulls, and then make JSON of it."""
    return json.loads(json.dumps(yaml.safe_load(text), default=str))
