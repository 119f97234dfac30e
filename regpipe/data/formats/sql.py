"""Run one read-only query, and write its rows to a CSV file."""

import csv
import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from regpipe.data.scan import name_columns
from regpipe.data.spill import no_room
from regpipe.errors import InputError, RegpipeError
from regpipe.progress import track
from regpipe.study.data_keys import Format

if TYPE_CHECKING:
    from sqlalchemy import URL, Connection

_NULL = r"\N"
TIMEOUT = 600.0
_BATCH_ROWS = 5000
_SYSTEMS = {"sqlite": "SQLite", "postgresql": "PostgreSQL"}
_QUERY = re.compile(r"(?:\s|\(|--[^\r\n]*+|/\*[^*]*+\*/)*+(?:select|with|values|table)\b", re.I)
_SQLITE_READS = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
}
_INSTALL = "In regpipe's folder, run: pip install '.[sql]'"


class _Export(Format):
    has_nulls = True


def export_format(source: Format) -> Format:
    """Return the options with which to read what `export` writes."""
    return _Export(
        separator=",", decimal=".", encoding="utf-8", skip=0, header=1, footer=0,
        missing=(_NULL, *source.missing), dates=source.dates,
    )  # fmt: skip


def export(
    url: str, query: str, target: Path, folder: Path, limit: float | None
) -> tuple[str, str]:
    """Write the query's rows to `target`. Return their name, and a sentence on their source."""
    query = _one_select(query)
    address = _address(url)
    system = _SYSTEMS[address.get_backend_name()]
    limit = limit or TIMEOUT
    deadline = time.monotonic() + limit
    with _connection(address, url, folder, limit) as connection:
        options = {"stream_results": True, "no_parameters": True}  # A % or a : is only text.
        result = connection.exec_driver_sql(query, execution_options=options)
        try:
            with (
                target.open("w", encoding="utf-8", newline="") as file,
                track(f"Querying {system}", None) as advance,
            ):
                writer = csv.writer(file)
                writer.writerow(name_columns(result.keys())[0])
                for rows in result.partitions(_BATCH_ROWS):
                    # Written as blanks, a row of nulls would be skipped as an empty line.
                    writer.writerows([_NULL if v is None else v for v in row] for row in rows)
                    advance(len(rows))
                    if time.monotonic() > deadline:  # The server times each batch on its own.
                        result.close()
                        raise _too_slow(limit)
        except OSError as error:
            raise no_room(error) from None
    return "query", f"Read from {system} with a read-only query."


def _too_slow(limit: float) -> RegpipeError:
    return RegpipeError(
        f"the query took more than {limit:g} seconds. Raise `timeout` under `data`."
    )


def _one_select(query: str) -> str:
    query = query.strip().rstrip("; \t\r\n")
    # Telling a semicolon in a string from one between statements needs the server's own lexer,
    # and a mistake would let "COMMIT" end the read-only transaction.
    if ";" in query:
        raise InputError(
            "`query` must be one statement, with no semicolon inside it. In a string, write "
            "chr(59) for PostgreSQL or char(59) for SQLite."
        )
    if not _QUERY.match(query):
        raise InputError("`query` may only read: it must start with SELECT or WITH.")
    return query


def _address(url: str) -> "URL":
    try:
        from sqlalchemy import make_url
        from sqlalchemy.exc import ArgumentError
    except ImportError:
        raise RegpipeError(f"a `query` needs SQLAlchemy. {_INSTALL}") from None
    try:
        address = make_url(re.sub("^postgres://", "postgresql://", url))
    except (ArgumentError, ValueError):
        address = None
    if address is None or address.get_backend_name() not in _SYSTEMS:
        raise InputError(
            "the variable that `url_env` names must hold a URL such as sqlite:///data.db or "
            "postgresql://user:password@host/database. Other databases are not supported, "
            "because a query could not be kept read-only."
        )
    if "@" in (address.host or ""):  # The rest of the password would go out as a host's name.
        raise InputError("in the password of the database's URL, write @ as %40.")
    if address.drivername == "postgresql":  # SQLAlchemy's default driver varies by version.
        return address.set(drivername="postgresql+psycopg")
    return address


@contextmanager
def _connection(address: "URL", url: str, folder: Path, limit: float) -> Iterator["Connection"]:
    """Connect read-only, and turn errors into messages that hold no credentials."""
    from sqlalchemy import NullPool, create_engine
    from sqlalchemy.exc import DBAPIError, SQLAlchemyError

    connected = False
    deadline = time.monotonic() + limit
    try:
        if address.get_backend_name() == "sqlite":
            path = folder / (address.database or "").removeprefix("file:")
            engine = create_engine(
                "sqlite://", creator=lambda: _sqlite(path, deadline), poolclass=NullPool
            )
        else:
            patience = {"connect_timeout": max(2, round(min(limit, 30)))}
            engine = create_engine(address, poolclass=NullPool, connect_args=patience)
        with closing(engine.connect()) as connection:  # Closing rolls back.
            connected = True
            driver: Any = connection.connection.driver_connection
            if address.get_backend_name() == "sqlite":
                driver.set_authorizer(_only_reads)
            else:
                connection.exec_driver_sql("SET TRANSACTION READ ONLY")
                connection.exec_driver_sql(f"SET LOCAL statement_timeout = {limit * 1000:.0f}")
            yield connection
    except ImportError:
        raise RegpipeError(f"PostgreSQL needs a driver. {_INSTALL}") from None
    except (SQLAlchemyError, TypeError, UnicodeError) as error:
        cause = error.orig if isinstance(error, DBAPIError) else error
        said = _without_secrets(str(cause), url, address, connected)
        if not connected:
            raise RegpipeError(f"could not connect to the database: {said}") from None
        if time.monotonic() >= deadline:
            raise _too_slow(limit) from None
        # These classes of error are the server's own: connection, resources, shutdown, system.
        state = getattr(cause, "sqlstate", None) or ""
        lost = getattr(error, "connection_invalidated", False) or "is locked" in said
        if lost or state[:2] in ("08", "53", "57", "58"):
            raise RegpipeError(f"the database could not finish the query: {said}") from None
        raise InputError(f"the database refused `query`: {said}") from None


def _sqlite(path: Path, deadline: float) -> sqlite3.Connection:
    if not path.is_file():
        raise InputError(f"there is no SQLite file '{path.name}' at the URL that `url_env` gives.")
    connection = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)
    connection.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
    return connection


def _only_reads(action: int, table: str | None, *details: object) -> int:
    # SQLite asks to update its catalogue when it first meets json_each() and its kin.
    catalogue = action == sqlite3.SQLITE_UPDATE and table == "sqlite_master"
    return sqlite3.SQLITE_OK if action in _SQLITE_READS or catalogue else sqlite3.SQLITE_DENY


def _without_secrets(message: str, url: str, address: "URL", connected: bool) -> str:
    """Return a driver's first line without the login or, if not `connected`, any address."""
    # An unescaped @ or / makes the driver take part of a password for the host or the database.
    login = url.partition("://")[2].rpartition("@")[0]
    secrets = {address.password or "", *re.split(r"[:@/?]", login)}
    secrets |= {str(value) for key, value in address.query.items() if re.search("user|pass", key)}
    line = message.strip().partition("\n")[0]
    if not connected:
        line = re.sub(r"\"[^\"]*\"|'[^']*'", "***", line)
    for secret in sorted(secrets | set(map(unquote, secrets)), key=lambda s: (-len(s), s)):
        if secret:
            line = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", line)
    return line
