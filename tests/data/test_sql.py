import glob
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import traceback
from contextlib import closing
from pathlib import Path

import numpy as np
import psycopg
import pytest

from regpipe.data.formats import sql
from regpipe.data.reader import read
from regpipe.errors import InputError, RegpipeError
from regpipe.study.data_keys import DataSource

SECRET = "s3cret"
TABLE = """
CREATE TABLE sales (id integer, y numeric, g text, day date);
INSERT INTO sales VALUES (1, 1, 'b, "c"', '2024-01-05'), (2, NULL, NULL, NULL),
    (3, 2.125, 'a', '2024-01-07');
"""
WRITES = [
    "DELETE FROM sales",
    "SELECT 1; DELETE FROM sales",
    "SELECT 1; COMMIT; DELETE FROM sales; COMMIT",
    "SELECT E'\\''; COMMIT; DELETE FROM sales; COMMIT --'",
    "COMMIT",
    "/* SELECT */ DROP TABLE sales",
    "WITH x AS (SELECT 1) DELETE FROM sales RETURNING id",
    "WITH gone AS (DELETE FROM sales RETURNING id) SELECT * FROM gone",
    "SELECT * INTO copy FROM sales",
    "SELECT set_config('transaction_read_only', 'off', true), wipe()",
    "SELECT wipe()",
]


@pytest.fixture(scope="module")
def postgres():
    """Start a server whose only user may write, so that only our own guard can stop a write."""
    programs = Path(shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb")))
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL will not run as root.
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:

        def run(program, *arguments):
            command = [programs.resolve().with_name(program), "-D", "db", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, capture_output=True)

        Path(folder, "password").write_text(SECRET)
        if user:
            shutil.chown(folder, user)
            shutil.chown(Path(folder, "password"), user)
        run("initdb", "-U", "analyst", "--pwfile=password", "-A", "password", "-E", "UTF8", "-N")
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        run("pg_ctl", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F", "start")
        try:
            url = f"postgresql://analyst:{SECRET}@127.0.0.1:{port}/postgres"
            with psycopg.connect(url) as connection:
                connection.execute(TABLE)
                connection.execute(
                    "CREATE FUNCTION wipe() RETURNS int LANGUAGE sql "
                    "AS 'DELETE FROM sales RETURNING 1'"
                )
            yield url
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture
def sqlite(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
        connection.executescript(TABLE)
    return "sqlite:///shop.db"


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.system)])
def url(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def ask(tmp_path, monkeypatch):
    def ask(url, query="SELECT * FROM sales ORDER BY id", **keys):
        monkeypatch.setenv("SHOP_URL", url)
        return read(DataSource(url_env="SHOP_URL", query=query, **keys), tmp_path)

    return ask


def refusal(ask, *arguments, **keys):
    with pytest.raises(RegpipeError) as caught:
        ask(*arguments, **keys)
    assert SECRET not in "".join(traceback.format_exception(caught.value))
    return caught.value


def test_a_query_gives_a_table(ask, url, cells, monkeypatch):
    monkeypatch.setattr(sql, "_BATCH_ROWS", 2)
    table = ask(url, "-- Sales\nSELECT y, g, day FROM sales WHERE ':a' LIKE '%a' ORDER BY id;\n")
    assert cells(table) == {
        "y": ["1", "NA", "2.125"],
        "g": ['b, "c"', "NA", "a"],
        "day": ["2024-01-05", "NA", "2024-01-07"],
    }
    assert SECRET not in repr(table)


def test_only_a_null_is_a_gap_among_text(ask, url):
    table = ask(url, "SELECT 'NA' AS g, '8:30:00' AS t UNION ALL SELECT NULL, NULL")
    assert (table.columns["g"].levels, table.columns["t"].text(0)) == (("NA",), "30600")
    np.testing.assert_array_equal(table.columns["g"].values, [0, np.nan])


@pytest.mark.system
def test_times_and_intervals_are_seconds(ask, postgres, cells):
    query = "SELECT time '08:30' AS t, interval '49 hours' AS long, interval '-90 s' AS back"
    assert cells(ask(postgres, query)) == {"t": ["30600"], "long": ["176400"], "back": ["-90"]}


def test_the_hash_follows_the_rows(ask, url):
    assert ask(url).sha256 == ask(url).sha256 != ask(url, "SELECT * FROM sales LIMIT 2").sha256


def test_text_that_looks_like_a_number_is_judged_as_in_a_file(ask, url):
    table = ask(url, "SELECT '1' AS y UNION ALL SELECT '4.2o' UNION ALL SELECT '3'")
    assert table.faults["y"].startswith("query (row 2): column 'y' has '4.2o'")


@pytest.mark.parametrize("query", WRITES)
def test_a_query_cannot_write(ask, url, query):
    assert isinstance(refusal(ask, url, query), InputError)
    assert ask(url).rows == 3


@pytest.mark.parametrize("query", ["VACUUM INTO '{}'", "ATTACH '{}' AS other", "DELETE FROM sales"])
def test_sqlite_itself_refuses_what_gets_past_the_first_word(
    ask, sqlite, tmp_path, monkeypatch, query
):
    monkeypatch.setattr(sql, "_one_select", str)
    assert isinstance(refusal(ask, sqlite, query.format(tmp_path / "new.db")), InputError)
    assert [path.name for path in tmp_path.iterdir()] == ["shop.db"]


@pytest.mark.parametrize(
    ("query", "message"),
    [("SELECT price FROM sales", "price"), ("SELECT * FROM sales WHERE id > 9", "no rows")],
)
def test_a_wrong_query_is_a_fault_of_the_study(ask, url, query, message):
    error = refusal(ask, url, query)
    assert (error.exit_code, message in str(error)) == (2, True)


def test_an_endless_query_is_stopped(ask, url):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
    assert "more than 0.2 seconds" in str(refusal(ask, url, endless, timeout=0.2))


def test_a_query_of_many_slow_rows_is_stopped(ask, url):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i FROM n"
    assert "more than 0.2 seconds" in str(refusal(ask, url, endless, timeout=0.2))


@pytest.mark.system
def test_a_wrong_password_is_not_repeated(ask, postgres):
    error = refusal(ask, postgres.replace(SECRET, f"{SECRET}x"))
    assert (error.exit_code, "password authentication failed" in str(error)) == (1, True)


def test_a_database_that_is_down_is_no_fault_of_the_study(ask):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        error = refusal(ask, f"postgres://ann:{SECRET}@127.0.0.1:{unheard.getsockname()[1]}/shop")
    assert (error.exit_code, "Connection refused" in str(error)) == (1, True)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("", "SHOP_URL is not set"),
        (SECRET, "must hold a URL"),
        (f"oracle://ann:{SECRET}@/shop", "not supported"),
        (f"postgresql://ann:a@{SECRET}@/shop", "%40"),
        ("sqlite:///absent.db", "no SQLite file"),
    ],
)
def test_a_wrong_variable_is_explained_without_its_value(ask, tmp_path, value, message):
    assert message in str(refusal(ask, value))
    assert not list(tmp_path.iterdir())


def test_a_url_put_in_place_of_the_variable_is_not_repeated(tmp_path):
    source = DataSource(url_env=f"postgresql://ann:{SECRET}@/shop", query="SELECT 1")
    assert "not the URL itself" in str(refusal(read, source, tmp_path))
