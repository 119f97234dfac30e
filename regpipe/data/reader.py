"""Read a data source into a table."""

import logging
import re
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from regpipe.data.assemble import assemble
from regpipe.data.formats.delimited import open_delimited
from regpipe.data.formats.lines import check_growth, unpacked
from regpipe.data.hashing import (
    SMALL_BYTES,
    changed,
    empty,
    existing_files,
    file_state,
    hash_files,
    is_large,
    sees,
    unreadable,
)
from regpipe.data.scan import ROW_NAMES, Scan, quoted
from regpipe.data.urls import url_in
from regpipe.errors import InputError, listing
from regpipe.study.data_keys import ColumnSpec, DataSource, Format
from regpipe.table import Table
from regpipe.workers import Cluster, in_background

FEW_COLUMNS = 2_000  # Of more than this, even a small source has only those read that are used.

# The content outranks the extension: "Excel" exports are often text, and a URL may have none.
_SIGNATURES = {
    b"PK\x03\x04": "sheet",
    b"\xd0\xcf\x11\xe0": "sheet",
    b"PAR1\x15": "parquet",
    b"<stata_dta>": "dta",
    b"X\n\0\0\0": "r",
    b"RDX2\n": "r",
    b"RDX3\n": "r",
    b"$FL2": "sav",
    b"$FL3": "sav",
    b"HEADER RECORD*": "xpt",
}
_EXTENSIONS = {"rds": "r", "rda": "r", "rdata": "r", "parquet": "parquet"} | {
    kind: kind for kind in ("dta", "sav", "por", "sas7bdat", "xpt")
}


def read(
    source: DataSource,
    folder: Path,
    specs: Mapping[str, ColumnSpec] = {},
    wanted: Collection[str] | None = None,
    cluster: Cluster | None = None,
) -> Table:
    """Read a source. Of a large one, read only the `wanted` columns, if they are given.

    With a `cluster`, its workers read the files and keep the columns, if they can.
    """
    if source.remote:
        return _read_remote(source, folder, specs, wanted)
    files = existing_files(source, folder)
    name = next(iter(files)) if len(files) == 1 else Path(source.path).name
    with _unchanged(files):
        return _read_files(name, files, source, specs, wanted, cluster)


def _read_remote(
    source: DataSource,
    folder: Path,
    specs: Mapping[str, ColumnSpec],
    wanted: Collection[str] | None,
) -> Table:
    """Fetch the source into a file, once, and read that like any other."""
    url = url_in(source.url_env) if source.url_env else source.path
    if not url:
        # Someone may have put the URL itself here, password and all.
        named = source.url_env and source.url_env.isidentifier()
        raise InputError(
            f"the environment variable {source.url_env} is not set. Set it to the source's URL."
            if named
            else "`url_env` must be the name of an environment variable, and not the URL itself."
        )
    with tempfile.TemporaryDirectory(prefix="regpipe-") as scratch:
        copy = Path(scratch, "source")
        if source.query is None:
            from regpipe.data.formats.http import download

            name = download(url, copy, source)
            return _read_files(name, {name: copy}, source, specs, wanted)
        from regpipe.data.formats.sql import export, export_format

        name, how = export(url, source.query, copy, folder, source.timeout)
        table = _read_files(name, {name: copy}, export_format(source), specs, wanted)
        # The copy's line numbers would mean nothing to the user.
        faults = {key: re.sub(rf"^{name}:\d+", name, text) for key, text in table.faults.items()}
        return replace(table, notes=(how, *table.notes[1:]), faults=faults)


def _read_files(
    name: str,
    files: Mapping[str, Path],
    options: Format,
    specs: Mapping[str, ColumnSpec],
    wanted: Collection[str] | None,
    cluster: Cluster | None = None,
) -> Table:
    cluster = cluster if cluster and is_large(files) else None
    if cluster and not sees(cluster, files):
        logging.getLogger("regpipe").warning(
            "note: not every worker has %s at the same path, so this process reads it.", name
        )
        cluster = None
    sha256 = in_background(hash_files, files, cluster)
    scans = [open_file(path, file, options, specs) for file, path in files.items()]
    names = _shared_names(scans)
    size = sum(path.stat().st_size for path in files.values())
    if wanted is not None and (size > SMALL_BYTES or len(names) > FEW_COLUMNS):
        names = [column for column in names if column in wanted or column == ROW_NAMES]
    readers = cluster if all(scan.parts for scan in scans) else None
    table = assemble(name, scans, names, specs, options, readers)
    joined = (f"Joined {len(files):,} files: {listing(files)}.",) if len(files) > 1 else ()
    return replace(table, sha256=sha256.result(), notes=(*joined, *table.notes))


def open_file(path: Path, name: str, options: Format, specs: Mapping[str, ColumnSpec]) -> Scan:
    try:
        start = next(unpacked(path, name, 16))[0]
    except OSError as error:
        raise unreadable(path, error) from None
    if not start:
        raise empty(name)
    check_growth(path, name)
    kind = next((kind for magic, kind in _SIGNATURES.items() if start.startswith(magic)), None)
    kind = kind or _EXTENSIONS.get(name.rpartition(".")[2].lower())
    # Each of these libraries is slow to import, and most runs need none of them.
    if kind == "sheet":
        from regpipe.data.formats.excel import open_sheet

        return open_sheet(path, name, options)
    if kind == "parquet":
        from regpipe.data.formats.parquet import open_parquet

        return open_parquet(path, name)
    if kind == "r":
        from regpipe.data.formats.r import open_r

        return open_r(path, name, options, specs)
    if kind:
        from regpipe.data.formats.stata_spss_sas import open_package

        return open_package(path, name, kind, options, specs)
    na_is_level = any(spec.has_level_na for spec in specs.values())
    return open_delimited(path, name, options, na_is_gap=not (na_is_level or options.has_nulls))


def _shared_names(scans: Sequence[Scan]) -> list[str]:
    first = scans[0]
    faults = []
    for scan in scans[1:]:
        unshared = set(first.names) ^ set(scan.names)
        lacks = [quoted(name) for name in first.names if name and name in unshared]
        extra = [quoted(name) for name in scan.names if name and name in unshared]
        changes = {"lacks": lacks, "adds": extra}
        found = [f"{verb} {listing(names)}" for verb, names in changes.items() if names]
        if set(first.names).isdisjoint(scan.names):  # One may be no table, and private.
            found = ["shares none with it"]
        if found:
            faults.append(
                f"{scan.name} does not have the same columns as {first.name}: it "
                f"{' and '.join(found)}. Correct its header, or narrow the pattern to leave it out."
            )
    if faults:
        raise InputError(*faults[:10])
    shared = set(first.names).intersection(*(scan.names for scan in scans))
    return [name for name in first.names if name in shared]


@contextmanager
def _unchanged(files: Mapping[str, Path]) -> Iterator[None]:
    """Refuse what was read if a file changed meanwhile. That also explains any other fault."""
    before = {name: file_state(path) for name, path in files.items()}
    try:
        yield
    finally:
        if names := [name for name, path in files.items() if file_state(path) != before[name]]:
            raise changed(names)
