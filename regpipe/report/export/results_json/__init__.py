"""results.json: every number of a run, as strict JSON that the same inputs reproduce exactly."""

from regpipe.report.export.results_json.study import FORMAT, as_data, as_json

__all__ = ["FORMAT", "as_data", "as_json"]
