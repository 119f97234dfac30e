"""Compare regression models, from a study file or from Python.

result = regpipe.compare(frame, ["y ~ a", "log(y) ~ a * b"])
"""

from importlib import import_module
from typing import TYPE_CHECKING

from regpipe.version import __version__

if TYPE_CHECKING:
    from regpipe.api.candidate import Model
    from regpipe.api.group_results import GroupResults
    from regpipe.api.pipelines import accept, diff, history, run_pipeline, schedule, watch
    from regpipe.api.scaffold.first_document import init_document
    from regpipe.api.scaffold.first_study import example, init
    from regpipe.api.stored import StoredModel, StoredModels, load_model
    from regpipe.api.studies import check, compare, define, load, predict, run
    from regpipe.api.study_result import Result
    from regpipe.errors import ChecksFailed, InputError, RegpipeError
    from regpipe.runs.execute import Outcome
    from regpipe.study.json_schema import json_schema
    from regpipe.study.study import Study

__all__ = [
    "ChecksFailed",
    "GroupResults",
    "InputError",
    "Model",
    "Outcome",
    "RegpipeError",
    "Result",
    "StoredModel",
    "StoredModels",
    "Study",
    "__version__",
    "accept",
    "check",
    "compare",
    "define",
    "diff",
    "example",
    "history",
    "init",
    "init_document",
    "json_schema",
    "load",
    "load_model",
    "predict",
    "run",
    "run_pipeline",
    "schedule",
    "watch",
]  # fmt: skip

# Each name is imported on first use: the command line cannot afford pandas.
_HOMES = {
    "api.candidate": ("Model",),
    "api.group_results": ("GroupResults",),
    "api.study_result": ("Result",),
    "api.scaffold.first_document": ("init_document",),
    "api.scaffold.first_study": ("example", "init"),
    "api.stored": ("StoredModel", "StoredModels", "load_model"),
    "api.studies": ("check", "compare", "define", "load", "predict", "run"),
    "api.pipelines": ("accept", "diff", "history", "run_pipeline", "schedule", "watch"),
    "errors": ("ChecksFailed", "InputError", "RegpipeError"),
    "runs.execute": ("Outcome",),
    "study.json_schema": ("json_schema",),
    "study.study": ("Study",),
}

if not TYPE_CHECKING:  # A type checker should still catch a misspelt name.

    def __getattr__(name):
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"regpipe.{module}"), name)
        raise AttributeError(f"module 'regpipe' has no attribute '{name}'")

    def __dir__():
        return __all__
