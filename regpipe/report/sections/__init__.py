"""The report's sections. Each turns a `StudyResult` into the kit's records."""
