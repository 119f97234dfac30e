"""One reader for each file format or source. Each returns a `Scan` of untyped cells."""
