import pytest

from regpipe.data import scan, spill
from regpipe.data.formats import lines
from regpipe.data.reader import read
from regpipe.study.data_keys import ColumnSpec, DataSource


@pytest.fixture
def load(tmp_path):
    """Save text or bytes as a file, and read it. Keywords are the keys under `data`."""

    def load(content=None, columns=None, path="data.csv", wanted=None, **keys):
        if content is not None:
            (tmp_path / path).write_bytes(content.encode() if isinstance(content, str) else content)
        specs = {name: ColumnSpec(**spec) for name, spec in (columns or {}).items()}
        return read(DataSource(path=str(path), **keys), tmp_path, specs, wanted)

    return load


@pytest.fixture
def cells():
    """Show a faultless table as text, column by column."""

    def cells(table):
        assert table.faults == {}
        rows = range(table.rows)
        return {name: [column.text(row) for row in rows] for name, column in table.columns.items()}

    return cells


@pytest.fixture
def shrink(monkeypatch):
    """Make a few hundred rows behave as a source larger than memory does."""

    def shrink():
        monkeypatch.setattr(lines, "BLOCK_BYTES", 300)
        monkeypatch.setattr(lines, "LAST_BYTES", 100)
        monkeypatch.setattr(lines, "LAST_LINES", 3)
        monkeypatch.setattr(scan, "BATCH_CELLS", 100)
        monkeypatch.setattr(spill, "MEMORY_BYTES", 800)
        monkeypatch.setattr(spill, "BLOCK_ROWS", 64)

    return shrink
