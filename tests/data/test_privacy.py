"""A study that names something other than a table learns nothing of its content."""

import os
from pathlib import Path

import pytest

import regpipe
from regpipe.errors import InputError

PRIVATE = [
    "TOKEN=hunter2\nPORT=5432\n",
    "# hunter2 is the key\nexport A=hunter2\nexport B=hunter2,1\n",
    "A=hunter2\0B=hunter2\0",
    "A=hunter2\0" * 20,
    "[default]\nkey = hunter2\nport = 5432\nsize = 12\n",
    "-----BEGIN PRIVATE KEY-----\nhunter2\nhunter2\n-----END PRIVATE KEY-----\n",
    '{"key": "hunter2"}',
    "hunter2\n",
    "hunter2\nhunter3\nhunter4\n",
    "password: hunter2\nuser: hunter3\n",
    "token: hunter2\nport: 5432\nuser: ann\n",
    "---\ndb:\n  password: hunter2\n  port: 5432\n  ids:\n    - 12\n",
    "machine a login b password hunter2\nmachine c login d password hunter3\n",
    "db:5432:shop:ann:hunter2\ndb:5432:hr:ann:hunter3\n",
    "hunter2,b,c\nd,e,f\nhunter3,h\ni,j,k\nl,m,n\n",
]


def message(folder, data, extra=""):
    (folder / "s.yaml").write_text(f"data: {data}\nmodels: {{m: y ~ .}}\n{extra}")
    with pytest.raises(InputError) as caught:
        regpipe.check(folder / "s.yaml")
    return str(caught.value)


@pytest.mark.parametrize("extra", ["", "no_such_key: 1\n"])
@pytest.mark.parametrize("content", PRIVATE)
def test_an_error_does_not_quote_a_file_that_is_no_table(tmp_path, content, extra):
    (tmp_path / "private").write_text(content)
    assert "hunter" not in message(tmp_path, "private", extra)


def test_nor_one_that_a_pattern_takes_in(tmp_path):
    (tmp_path / "a.txt").write_text("y,x\n1,2\n")
    (tmp_path / "b.txt").write_text("hunter2\nhunter3\n")
    assert "hunter" not in message(tmp_path, "'*.txt'")


def test_a_pipe_is_refused_unopened(tmp_path):
    os.mkfifo(tmp_path / "pipe.csv")  # Opening it would wait for a writer.
    assert "not a regular file" in message(tmp_path, "pipe.csv")


def test_a_file_of_no_stated_size_is_refused_unopened(load, tmp_path, monkeypatch):
    (tmp_path / "environ").touch()
    opened = []
    monkeypatch.setattr(Path, "open", lambda path, *mode: opened.append(path))
    with pytest.raises(InputError, match="environ is empty"):
        load(path="environ")
    assert opened == []


def test_a_table_below_some_settings_is_still_read(load):
    preamble = "".join(f"Channel{i}: on\n" for i in range(2))
    assert load(f"{preamble}y,x\n1,2\n3,5\n4,4\n6,9\n").rows == 4
