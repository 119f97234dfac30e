"""Writing a first study. Nothing that exists is ever overwritten."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from regpipe.api import AnyPath
from regpipe.errors import InputError, RegpipeError, require_known
from regpipe.shipped import shipped
from regpipe.study.data_keys import DataSource
from regpipe.study.study import load_study

if TYPE_CHECKING:
    from regpipe.api.sources import Data

YAML = (".yaml", ".yml")


def init(data: "Data", response: str | None = None, out: AnyPath | None = None) -> Path:
    """Write a study of a data file, and return its path. A table is saved beside it as Parquet.

    Without `response`, it must be plain from the columns, or an `InputError` lists the likely ones.
    `out` is the study file, or a folder for it; the default is the data file's name with `.yaml`,
    in the current folder.
    """
    from regpipe.api.scaffold.draft import draft
    from regpipe.data.reader import read

    if not isinstance(data, str | os.PathLike):
        return _init_from_table(data, response, _study_file(out, "study"))
    source = DataSource(path=os.fspath(data))
    if not source.remote and not os.path.exists(data) and "*" not in source.path:
        raise InputError(f"there is no file '{source.path}'.")
    if source.remote and "@" in source.path.partition("://")[2].partition("/")[0]:
        raise InputError(
            "that address holds a password, which a study file should not. Start from a downloaded "
            "copy, then put the address in an environment variable: `data: {url_env: NAME}`."
        )
    table = read(source, Path())
    stem = Path(table.name.removesuffix(".gz")).stem.replace("*", "").strip(" ._-") or "study"
    file = _study_file(out, stem)
    text = draft(table, source.path if source.remote else _relative_path(file, data), response)
    create(file, text.encode())
    return file


def _init_from_table(data: object, response: str | None, file: Path) -> Path:
    from regpipe.api.sources import in_memory
    from regpipe.data.formats.dataframe import parquet_bytes

    refuse_existing(file)
    create(saved := file.with_suffix(".parquet"), parquet_bytes(in_memory(data)))
    try:
        return init(saved, response, file)
    except RegpipeError:
        saved.unlink()  # It would block the next try.
        raise


def example(name: str, out: AnyPath | None = None) -> Path:
    """Copy an example study and its data to the folder `out`, and return the study's path."""
    require_known(name, example_names(), "example")
    original, file = shipped("studies") / f"{name}.yaml", _study_file(out, name)
    data = load_study(original).spec.data.path
    content, copy = (shipped("studies") / data).read_bytes(), file.parent / data
    refuse_existing(file)
    if not (copy.is_file() and copy.read_bytes() == content):  # Two examples may share data.
        create(copy, content)
    if not os.path.lexists(credits := copy.with_name("README.md")):
        create(credits, (shipped("studies") / data).with_name("README.md").read_bytes())
    create(file, original.read_bytes())
    return file


def example_names() -> list[str]:
    return sorted(path.stem for path in shipped("studies").glob("*.yaml"))


def _study_file(out: AnyPath | None, stem: str) -> Path:
    place = Path(out or ".")
    return place if place.suffix.lower() in YAML else place / f"{stem}.yaml"


def _relative_path(study: Path, data: AnyPath) -> str:
    """Return the data's path, relative to the study if the two are near, so that both can move."""
    whole = Path(data).parent.resolve() / Path(data).name
    folder = study.parent.resolve()
    is_near = whole.is_relative_to(folder.parent) and (folder.parent != folder.parent.parent)
    is_near = is_near or whole.is_relative_to(folder)
    return Path(os.path.relpath(whole, folder) if is_near else whole).as_posix()


def refuse_existing(file: Path) -> None:
    if os.path.lexists(file):
        raise InputError(f"{file} already exists. Remove it, or name another place with --out.")


def create(file: Path, content: bytes) -> None:
    refuse_existing(file)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("xb") as opened:
            opened.write(content)
    except OSError as error:
        raise RegpipeError(f"{file} cannot be written: {error.strerror}.") from None
