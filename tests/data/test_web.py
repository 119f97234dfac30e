import base64
import hashlib
import os
import select
import socket
import ssl
import threading
import traceback
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import Mock

import pytest
import trustme

from regpipe.data.reader import read
from regpipe.errors import InputError, RegpipeError
from regpipe.study.data_keys import DataSource

BODY = b"y,x\n1,2\n3,5\n"
SECRET = "s3cret"
LOGIN = "Basic " + base64.b64encode(f"ann:{SECRET}".encode()).decode()


class Handler(BaseHTTPRequestHandler):
    """Give the server's answers in turn, and repeat the last. As a proxy, open tunnels."""

    def do_GET(self):
        server = self.server
        answer = server.answers[min(len(server.logins), len(server.answers) - 1)]
        server.logins.append(self.headers["Authorization"])
        server.heard.append(self.headers)
        if answer == "hang":
            server.done.wait(10)
            return
        status, headers = answer if isinstance(answer, tuple) else (answer, {})
        self.send_response(status if isinstance(status, int) else 200)
        if answer != "unsized":
            headers = {"Content-Length": str(len(BODY)), **headers}
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(BODY[:8] if answer == "cut" else BODY)

    def do_CONNECT(self):
        self.server.heard.append(self.headers)
        with socket.create_connection(self.server.behind.server_address) as far, suppress(OSError):
            self.send_response(200)
            self.end_headers()
            other = {far: self.connection, self.connection: far}
            while (ready := select.select(other, [], [], 5)[0]) and (data := ready[0].recv(65536)):
                self.server.relayed += data
                other[ready[0]].sendall(data)

    def log_message(self, *arguments):
        pass


def moved(location, **headers):
    return 302, {"Location": location, **headers}


@pytest.fixture
def pauses(monkeypatch):
    pauses = []
    monkeypatch.setattr("urllib3.util.retry.time", Mock(time=lambda: 0, sleep=pauses.append))
    return pauses


@pytest.fixture
def serve(monkeypatch, pauses, tmp_path):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))

    def start(scheme="http"):
        server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        if scheme == "https":
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            authority.issue_cert("127.0.0.1").configure_cert(context)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.answers, server.logins, server.heard, server.relayed = [200], [], [], b""
        server.done = threading.Event()
        server.host = f"127.0.0.1:{server.server_port}"
        server.url = f"{scheme}://ann:{SECRET}@{server.host}/{SECRET}/my data.csv?token={SECRET}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        stack.callback(server.shutdown)
        stack.callback(server.done.set)
        return server

    with ExitStack() as stack:
        yield start


@pytest.fixture
def server(serve):
    return serve()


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
    assert server.logins == [LOGIN]
    assert SECRET not in repr(table) + repr(source)


def test_the_url_may_come_from_the_environment(server, tmp_path, monkeypatch):
    monkeypatch.setenv("DATA_URL", f"http://{server.host}/{SECRET}")
    table = read(DataSource(url_env="DATA_URL"), tmp_path)
    assert (table.name, table.rows) == ("download", 2)


def test_passing_trouble_is_tried_again(server, tmp_path):
    server.answers = [503, "cut", 200]
    assert read(DataSource(path=server.url), tmp_path).rows == 2


def test_a_login_and_cookies_follow_a_redirect_on_one_server(server, tmp_path):
    server.answers = [moved("/moved.csv", **{"Set-Cookie": "visit=1; Path=/"}), 200]
    assert read(DataSource(path=server.url), tmp_path).rows == 2
    assert (server.logins, server.heard[1]["Cookie"]) == ([LOGIN, LOGIN], "visit=1")


def test_no_login_reaches_another_server_or_comes_from_netrc(serve, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login bob password private\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    first, second = serve(), serve()
    first.answers = [moved(f"http://{second.host}/data.csv")]
    for url in (first.url, f"http://{first.host}/data.csv"):
        assert read(DataSource(path=url), tmp_path).rows == 2
    assert (first.logins, second.logins) == ([LOGIN, None], [None, None])


def test_the_body_of_a_redirect_is_not_read(server, tmp_path):
    server.answers = [moved("/moved.csv", **{"Content-Length": "9999999999"}), 200]
    assert (read(DataSource(path=server.url), tmp_path).rows, len(server.logins)) == (2, 2)


def test_https_never_redirects_to_http(serve, tmp_path):
    secure, plain = serve("https"), serve()
    secure.answers = [moved(f"http://{plain.host}/data.csv")]
    assert "not https" in str(refusal(DataSource(path=secure.url), tmp_path))
    assert plain.heard == []


def test_an_unknown_certificate_gets_no_login(serve, tmp_path, monkeypatch):
    secure = serve("https")
    monkeypatch.delenv("SSL_CERT_FILE")
    assert "CERTIFICATE_VERIFY_FAILED" in str(refusal(DataSource(path=secure.url), tmp_path))
    assert secure.heard == []


def test_every_attempt_through_a_proxy_is_encrypted(serve, tmp_path, monkeypatch):
    proxy, secure = serve(), serve("https")
    proxy.behind, secure.answers = secure, [503, 503, 200]
    monkeypatch.setenv("https_proxy", f"http://{proxy.host}")
    assert read(DataSource(path=secure.url), tmp_path).rows == 2
    assert (secure.logins, len(proxy.heard)) == ([LOGIN] * 3, 3)
    seen = proxy.relayed + b"".join(map(bytes, proxy.heard))
    assert LOGIN.encode() not in seen
    assert SECRET.encode() not in seen


def test_a_login_never_leaves_the_machine_over_http(serve, tmp_path, monkeypatch):
    proxy, plain = serve(), serve()
    monkeypatch.setenv("http_proxy", f"http://{proxy.host}")
    assert "unencrypted" in str(refusal(DataSource(path=plain.url), tmp_path))
    assert proxy.heard == plain.heard == []


def test_a_login_for_another_machine_needs_https(tmp_path, monkeypatch):
    monkeypatch.setattr("regpipe.data.formats.http.get_environ_proxies", lambda url: {})
    monkeypatch.setattr("requests.adapters.HTTPAdapter.send", send := Mock())
    source = DataSource(path=f"http://ann:{SECRET}@data.invalid/data.csv")
    assert "unencrypted" in str(refusal(source, tmp_path))
    send.assert_not_called()


def test_a_proxy_keeps_its_login_when_a_redirect_bypasses_it(serve, tmp_path, monkeypatch):
    proxy, first, second = serve(), serve(), serve()
    proxy.answers = [moved(f"http://localhost:{second.server_port}/data.csv")]
    monkeypatch.setenv("http_proxy", f"http://ann:{SECRET}@{proxy.host}")
    monkeypatch.setenv("no_proxy", "localhost")
    assert read(DataSource(path=f"http://{first.host}/data.csv"), tmp_path).rows == 2
    assert [s.heard[0]["Proxy-Authorization"] for s in (proxy, second)] == [LOGIN, None]


@pytest.mark.parametrize(
    ("asked", "expected"),
    [("7", [7, 7]), ("86400", [60, 60]), ("Thu, 01 Jan 1970 00:00:09 GMT", [9, 9]), ("soon", [5])],
)
def test_a_server_may_ask_for_a_bounded_pause(server, pauses, tmp_path, asked, expected):
    server.answers = [(429, {"Retry-After": asked})] * 2 + [200]
    assert (read(DataSource(path=server.url), tmp_path).rows, pauses) == (2, expected)


@pytest.mark.parametrize(
    ("offer", "name"),
    [
        ('filename="week 1.csv"', "week 1.csv"),
        ("filename*=UTF-8''caf%C3%A9.csv", "café.csv"),
        ('filename="../../up.csv"', "up.csv"),
        ("filename=token", "my data.csv"),
    ],
)
def test_the_server_may_name_the_file(server, tmp_path, offer, name):
    server.answers = [(200, {"Content-Disposition": f"attachment; {offer}"})]
    assert read(DataSource(path=server.url), tmp_path).name == name


@pytest.mark.parametrize(
    ("answer", "keys", "kind", "attempts", "message"),
    [
        (503, {}, RegpipeError, 3, "503 Service Unavailable"),
        ("cut", {}, RegpipeError, 3, "closed before the end"),
        ("hang", {"timeout": 0.2}, RegpipeError, 3, "took too long"),
        (moved("/again"), {}, RegpipeError, 93, "redirects without end"),
        (404, {}, InputError, 1, "404 Not Found"),
        (moved("file:///data.csv"), {}, InputError, 1, "redirects"),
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
