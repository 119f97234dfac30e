"""An output folder and its history on disk."""
