import hashlib
import os
import threading

import pytest

from regpipe.data import hashing
from regpipe.data.reader import read
from regpipe.errors import InputError
from regpipe.study.data_keys import DataSource


def test_a_hash_that_was_started_early_serves_only_while_its_file_is_unchanged(
    tmp_path, monkeypatch
):
    path, hashed, plain = tmp_path / "data.csv", [], hashing._sha256
    monkeypatch.setattr(hashing, "_sha256", lambda own: hashed.append(own) or plain(own))
    path.write_bytes(b"y\n1\n")
    with hashing.hashed_ahead(path):
        assert hashing.hash_file(path) == hashlib.sha256(b"y\n1\n").hexdigest()
        assert len(hashed) == 1
        path.write_bytes(b"y\n1\n2\n")
        assert hashing.hash_file(path) == hashlib.sha256(b"y\n1\n2\n").hexdigest()
    assert not hashing._ahead


@pytest.mark.skipif(os.name == "nt", reason="Windows keeps no time of change.")
def test_a_copy_that_keeps_size_and_time_is_hashed_again(tmp_path):
    path = tmp_path / "data.csv"
    path.write_bytes(b"y\n1\n")
    then = path.stat()
    with hashing.hashed_ahead(path):
        first = hashing.hash_file(path)
        while path.stat().st_ctime_ns == then.st_ctime_ns:  # The clock ticks coarsely.
            path.write_bytes(b"y\n2\n")
        os.utime(path, ns=(then.st_atime_ns, then.st_mtime_ns))
        assert hashing.hash_file(path) != first


def test_a_fault_in_the_data_does_not_wait_for_its_hash(tmp_path, monkeypatch):
    reported, hashed = threading.Event(), threading.Event()
    monkeypatch.setattr(hashing, "_sha256", lambda _: (reported.wait(5), hashed.set()))
    (tmp_path / "data.csv").write_text("y,x\n")
    with pytest.raises(InputError, match="no rows"):
        read(DataSource(path="data.csv"), tmp_path)
    assert not hashed.is_set()
    reported.set()
