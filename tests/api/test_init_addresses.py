import pytest

import regpipe
from regpipe.errors import InputError


def test_a_password_is_neither_written_into_a_study_nor_repeated(tmp_path):
    with pytest.raises(InputError, match="url_env") as caught:
        regpipe.init("http://user:hunter2@127.0.0.1/data.csv", out=tmp_path)
    assert "hunter2" not in str(caught.value)
    assert not list(tmp_path.iterdir())
