"""The study file and the pipeline file: their schema, and YAML with line numbers."""
