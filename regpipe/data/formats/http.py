"""Download a file over http(s). No message repeats the URL, any part of which may be a secret."""

import errno
import http.client
import re
import ssl
import time
from email.message import Message
from pathlib import Path
from typing import Any
from urllib.parse import unquote, unquote_to_bytes, urljoin, urlsplit

import requests
from requests.adapters import HTTPAdapter
from requests.auth import HTTPBasicAuth
from requests.utils import get_environ_proxies, select_proxy
from urllib3 import Retry, exceptions

from regpipe.data.scan import tidy
from regpipe.data.spill import no_room
from regpipe.errors import InputError, RegpipeError
from regpipe.progress import track
from regpipe.study.data_keys import DataSource
from regpipe.version import __version__

RETRY = Retry(
    2, status_forcelist=[408, 429, *range(500, 600)], backoff_factor=2.5, retry_after_max=60
)
TIMEOUT = 30.0
_WHOLE_TIMEOUTS = 60  # Time for a whole download, so that a trickle cannot hold up a run for ever.


class _Adapter(HTTPAdapter):
    """Takes proxies and certificates from the machine, anew for each step of a redirect."""

    def send(self, request: Any, *args: Any, **options: Any) -> requests.Response:
        options["proxies"] = proxies = get_environ_proxies(request.url)
        parts = urlsplit(request.url)
        is_local = re.fullmatch(r"localhost|::1|127(\.\d+){3}", parts.hostname)
        is_private = parts.scheme == "https" or (
            is_local and not select_proxy(request.url, proxies)
        )
        if "Authorization" in request.headers and not is_private:
            raise InputError(
                "the data's URL has a login, which http would send unencrypted. Use https."
            )
        return super().send(request, *args, **options)

    def build_connection_pool_key_attributes(self, *args: Any, **options: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*args, **options)
        # requests alone would not trust a certificate that an employer installed on the machine.
        return host, {**pool, "ssl_context": ssl.create_default_context()}


def download(url: str, target: Path, source: DataSource) -> str:
    """Save the file as `target`, and return its own name."""
    with requests.Session() as session:
        address, session.auth = _split_login(url)
        session.trust_env = False  # Or any study could log in with the passwords in ~/.netrc.
        session.headers["User-Agent"] = f"regpipe/{__version__}"
        session.headers["Accept-Encoding"] = "identity"  # So that Content-Length is the file's.
        session.hooks["response"].append(_check_redirect)
        for scheme in ("http://", "https://"):
            session.mount(scheme, _Adapter())
        return _download(session, address, target, source)


def _download(session: requests.Session, address: str, target: Path, source: DataSource) -> str:
    name = _file_name(unquote(urlsplit(address).path.rpartition("/")[2].partition(";")[0]))
    name, retry, timeout = name or "download", RETRY, source.timeout or TIMEOUT
    # An adapter's own retries would miss a file that is cut short, and would log the URL.
    while True:
        answer = None
        try:
            with session.get(address, stream=True, timeout=timeout) as response:
                status, answer = response.status_code, response.raw
                if status < 300:
                    name = _offered_name(response) or name
                    _save(response, target, name, source)
                    return name
            cause = f"the server answered {status} {http.client.responses.get(status, '')}"
            if not retry.is_retry("GET", status):
                raise InputError(
                    f"could not download {name}: {cause}. Check the URL, and your access to it."
                )
        except (OSError, ValueError, exceptions.HTTPError) as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise no_room(error) from None
            cause = _cause(error)
        if not retry.total:
            raise RegpipeError(
                f"could not download {name} in {len(retry.history) + 1} attempts: {cause}. "
                "Try again later, or raise `timeout` under `data`."
            )
        retry = retry.increment()
        try:
            retry.sleep(answer)
        except exceptions.InvalidHeader:  # Retry-After is neither a number nor a date.
            retry.sleep()


def _split_login(url: str) -> tuple[str, HTTPBasicAuth | None]:
    """Return the address without its user name and password, and those two."""
    try:
        parts = urlsplit(url)
        # A bare / or # in a password ends the host early, and pushes the password into the path.
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise InputError(
            "the data's URL is not a valid http or https address. In a password, write / as %2F "
            "and # as %23. For a database, use `url_env` with `query`."
        )
    address = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    if parts.username is None:
        return address, None
    return address, HTTPBasicAuth(*map(unquote_to_bytes, (parts.username, parts.password or "")))


def _check_redirect(response: requests.Response, **options: Any) -> None:
    if response.is_redirect:
        response.close()  # Or requests would read its body, of any size, into memory.
        destination = urljoin(response.url, response.headers["Location"])
        if urlsplit(destination).scheme not in ("https", urlsplit(response.url).scheme):
            raise InputError("the data's URL redirects to an address that is not https.")


def _offered_name(response: requests.Response) -> str | None:
    header = Message()
    header["Content-Disposition"] = response.headers.get("Content-Disposition", "")
    return _file_name(re.split(r"[/\\]", header.get_filename(""))[-1])


def _file_name(text: str) -> str | None:
    """Return the text if it looks like a file's name. One with no extension is often a token."""
    name = tidy(text)
    extension = name.rpartition(".")[2]
    is_file = "." in name and extension.isalnum() and len(extension) <= 8
    return name if is_file and name.isprintable() and len(name) <= 255 else None


def _save(response: requests.Response, target: Path, name: str, source: DataSource) -> None:
    deadline = time.monotonic() + _WHOLE_TIMEOUTS * (source.timeout or TIMEOUT)
    promised = response.raw.length_remaining
    with target.open("wb") as file, track(f"Downloading {name}", promised) as advance:
        while max(promised or 0, file.tell()) <= source.max_megabytes * 1e6:
            if time.monotonic() > deadline:
                raise TimeoutError
            # read1 returns whatever has come, so a trickle meets the deadline too.
            if not (chunk := response.raw.read1(1 << 20, decode_content=True)):
                return
            advance(file.write(chunk))
    raise InputError(
        f"{name} is larger than {source.max_megabytes:,g} MB. If that is expected, raise "
        "`max_megabytes` under `data`."
    )


def _cause(error: BaseException | None) -> str:
    """Return a failure's cause in our own words, since the libraries' messages quote the URL."""
    while error is not None:
        if isinstance(error, TimeoutError):
            return "the server took too long"
        if isinstance(error, ssl.SSLError):
            return f"the connection is not secure ({error.reason})"
        if isinstance(error, http.client.IncompleteRead):
            return "the connection closed before the end of the file"
        if isinstance(error, requests.TooManyRedirects):
            return "the server redirects without end"
        if isinstance(error, requests.exceptions.ProxyError):
            return "the proxy could not be reached, or refused the connection"
        if isinstance(error, OSError) and error.strerror:
            return error.strerror.lower()
        error = error.__cause__ or error.__context__
    return "the server gave no usable answer"
