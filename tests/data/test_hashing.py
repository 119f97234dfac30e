import hashlib

from regpipe.data import hashing


def test_a_hash_that_was_started_early_serves_only_while_its_file_is_unchanged(
    tmp_path, monkeypatch
):
    path, hashed, plain = tmp_path / "data.csv", [], hashing._sha256
    monkeypatch.setattr(hashing, "SMALL_BYTES", 0)
    monkeypatch.setattr(hashing, "_sha256", lambda own: hashed.append(own) or plain(own))
    path.write_bytes(b"y\n1\n")
    with hashing.hashed_ahead([path, tmp_path, tmp_path / "gone.csv"]):
        assert hashing.hash_file(path) == hashlib.sha256(b"y\n1\n").hexdigest()
        assert len(hashed) == 1
        path.write_bytes(b"y\n1\n2\n")
        assert hashing.hash_file(path) == hashlib.sha256(b"y\n1\n2\n").hexdigest()
    assert not hashing._ahead
