import pytest

from tests.runs.weekly import Project, weeks


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "shop").write(weeks(2))
