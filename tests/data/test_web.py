import base64
import hashlib
import socket
import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from regpipe.data import web
from regpipe.data.reader import read
from regpipe.errors import InputError, RegpipeError
from regpipe.study.source import DataSource

BODY = b"y,x\n1,2\n3,5\n"
SECRET = "s3cret"


class Handler(BaseHTTPRequestHandler):
    """Give the server's answers in turn, and repeat the last."""

    def do_GET(self):
        server = self.server
        answer = server.answers[min(len(server.logins), len(server.answers) - 1)]
        server.logins.append(self.headers["Authorization"])
        if answer == "hang":
            server.done.wait(10)
            return
        location = {"move": "/moved.csv", "ftp": f"ftp://{server.host}/data.csv"}.get(answer)
        self.send_response(302 if location else answer if isinstance(answer, int) else 200)
        if location:
            self.send_header("Location", location)
        if answer != "unsized":
            self.send_header("Content-Length", str(len(BODY)))
        self.end_headers()
        self.wfile.write(BODY[:8] if answer == "cut" else BODY)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(web, "PAUSES", (0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.answers, server.logins, server.done = [200], [], threading.Event()
        server.host = f"127.0.0.1:{server.server_port}"
        server.url = f"http://ann:{SECRET}@{server.host}/{SECRET}/my data.csv?token={SECRET}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.done.set()
        server.shutdown()


def refusal(source, folder):
    with pytest.raises(RegpipeError) as caught:
        read(source, folder)
    assert SECRET not in "".join(traceback.format_exception(caught.value))
    return caught.value


def test_a_download_is_read_like_a_file_and_keeps_no_secret(server, cells, tmp_path):
    source = DataSource(path=server.url)
    table = read(source, tmp_path)
    assert cells(table) == {"y": ["1", "3"], "x": ["2", "5"]}
    assert (table.name, table.sha256) == ("my data.csv", hashlib.sha256(BODY).hexdigest())
    assert server.logins == ["Basic " + base64.b64encode(f"ann:{SECRET}".encode()).decode()]
    assert SECRET not in repr(table) + repr(source)


def test_the_url_may_come_from_the_environment(server, tmp_path, monkeypatch):
    monkeypatch.setenv("DATA_URL", f"http://{server.host}/{SECRET}")
    table = read(DataSource(url_env="DATA_URL"), tmp_path)
    assert (table.name, table.rows) == ("download", 2)


def test_passing_trouble_is_tried_again(server, tmp_path):
    server.answers = [503, "cut", 200]
    assert read(DataSource(path=server.url), tmp_path).rows == 2


def test_a_redirect_does_not_carry_the_password(server, tmp_path):
    server.answers = ["move", 200]
    assert read(DataSource(path=server.url), tmp_path).rows == 2
    assert server.logins[1] is None


@pytest.mark.parametrize(
    ("answer", "keys", "kind", "attempts", "message"),
    [
        (503, {}, RegpipeError, 3, "503 Service Unavailable"),
        ("cut", {}, RegpipeError, 3, "closed before the end"),
        ("hang", {"timeout": 0.2}, RegpipeError, 3, "took too long"),
        (404, {}, InputError, 1, "404 Not Found"),
        ("ftp", {}, InputError, 1, "redirects"),
        (200, {"max_megabytes": 1e-5}, InputError, 1, "max_megabytes"),
        ("unsized", {"max_megabytes": 1e-5}, InputError, 1, "max_megabytes"),
    ],
)
def test_a_failed_download_names_its_cause(server, tmp_path, answer, keys, kind, attempts, message):
    server.answers = [answer]
    error = refusal(DataSource(path=server.url, **keys), tmp_path)
    assert (type(error), len(server.logins)) == (kind, attempts)
    assert message in str(error)


def test_a_server_that_is_down_is_no_fault_of_the_study(server, tmp_path):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://ann:{SECRET}@127.0.0.1:{unheard.getsockname()[1]}/data.csv"
        error = refusal(DataSource(path=url), tmp_path)
    assert (error.exit_code, "connection refused" in str(error)) == (1, True)


@pytest.mark.parametrize("form", ["ftp://ann:{}@{}/a.csv", "http://ann:{}/x@{}/a.csv"])
def test_a_malformed_url_is_not_repeated(server, tmp_path, form):
    error = refusal(DataSource(path=form.format(SECRET, server.host)), tmp_path)
    assert "not a valid http or https address" in str(error)
