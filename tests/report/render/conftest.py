import pytest

from regpipe.report import outline
from tests.helpers import result_of


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """A study whose report has a little of everything."""
    models = {"line": "dist ~ speed", "null": {"formula": "dist ~ 1", "note": "Folded away."}}
    shown = {"sections": ["answer", "ranking", "candidates"], "detail": 0}
    keys = {"title": "Cars", "author": "A. Student", "stability": "off", "report": shown}
    return result_of(tmp_path_factory.mktemp("small"), "cars", models=models, **keys)


@pytest.fixture(scope="session")
def report(small):
    return outline.report(small)
