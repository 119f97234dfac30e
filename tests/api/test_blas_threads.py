"""The last digits depend on BLAS's threads, so the API uses one, as the command does."""

import pytest
from threadpoolctl import ThreadpoolController

import regpipe
from regpipe.models.covariance import Covariance
from tests.runs.weekly import Project, weeks

USES = {
    "write": lambda result: result.write("reports", ["html", "r"]),
    "to_dict": lambda result: result.to_dict(),
    "figures": lambda result: result.figure_names,
    "table": lambda result: result.table("models"),
}


@pytest.mark.parametrize("use", USES)
def test_what_is_worked_out_on_request_has_one_thread(tmp_path, monkeypatch, use):
    def noting(*given):
        seen.update(library["num_threads"] for library in blas.info())
        return rotated(*given)

    monkeypatch.chdir(tmp_path)
    result = regpipe.run(Project(tmp_path).write(weeks(12), group="week").study)
    seen, rotated, blas = set(), Covariance._rotated, ThreadpoolController().select(user_api="blas")
    monkeypatch.setattr(Covariance, "_rotated", noting)
    with blas.limit(limits=2):
        USES[use](result)
    assert seen == {1}
