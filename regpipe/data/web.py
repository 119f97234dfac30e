"""Download a file over http(s). No message repeats the URL, any part of which may be a secret."""

import base64
import errno
import http.client
import ssl
import time
import urllib.request
from pathlib import Path
from typing import IO, Any
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urlsplit

from regpipe.data.scan import tidy
from regpipe.data.spill import no_room
from regpipe.errors import InputError, RegpipeError
from regpipe.progress import track
from regpipe.study.source import DataSource
from regpipe.version import __version__

PAUSES = (1.0, 4.0)  # Seconds before each further attempt.
TIMEOUT = 30.0
_WHOLE_TIMEOUTS = 60  # Time for a whole download, so that a trickle cannot hold up a run for ever.


class _WebRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would follow a redirect to ftp, or from https to http."""

    def redirect_request(self, req: Any, fp: Any, *details: Any) -> Any:
        if urlsplit(details[-1]).scheme not in ("https", req.type):
            fp.close()
            raise InputError("the data's URL redirects to an address that is not https.")
        return super().redirect_request(req, fp, *details)


def download(url: str, target: Path, source: DataSource) -> str:
    """Save the file, and give its name."""
    request, name = _request(url)
    for pause in (*PAUSES, None):
        try:
            with target.open("wb") as file:
                _fetch(request, file, name, source)
            return name
        except HTTPError as error:
            error.close()
            cause = f"the server answered {error.code} {http.client.responses.get(error.code, '')}"
            if error.code < 500 and error.code not in (408, 429):
                raise InputError(
                    f"could not download {name}: {cause}. Check the URL, and your access to it."
                ) from None
        except (OSError, UnicodeError, http.client.HTTPException) as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise no_room(error) from None
            cause = _cause(error.reason if isinstance(error, URLError) else error)
        if pause is not None:
            time.sleep(pause)
    raise RegpipeError(
        f"could not download {name} in {len(PAUSES) + 1} attempts: {cause}. "
        "Try again later, or raise `timeout` under `data`."
    )


def _cause(error: object) -> str:
    if isinstance(error, TimeoutError):
        return "the server took too long"
    if isinstance(error, ssl.SSLError):
        return f"the connection is not secure ({error.reason})"
    if isinstance(error, http.client.IncompleteRead):
        return "the connection closed before the end of the file"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return "the server gave no usable answer"


def _request(url: str) -> tuple[urllib.request.Request, str]:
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
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2], fragment="").geturl()
    request = urllib.request.Request(
        quote(bare, safe="%/:?&=;,+@[]!$'()*~"), headers={"User-Agent": f"regpipe/{__version__}"}
    )
    if parts.username is not None:
        login = f"{unquote(parts.username)}:{unquote(parts.password or '')}".encode()
        # Unredirected, so that a redirect cannot carry the password to another server.
        request.add_unredirected_header(
            "Authorization", f"Basic {base64.b64encode(login).decode()}"
        )
    # A last part with no extension is often an access token.
    last = tidy(unquote(parts.path.rpartition("/")[2].partition(";")[0]))
    extension = last.rpartition(".")[2]
    is_file = "." in last and extension.isalnum() and len(extension) <= 8 and last.isprintable()
    return request, last if is_file else "download"


def _fetch(request: urllib.request.Request, file: IO[bytes], name: str, source: DataSource) -> None:
    timeout = source.timeout or TIMEOUT
    deadline = time.monotonic() + _WHOLE_TIMEOUTS * timeout
    with urllib.request.build_opener(_WebRedirects).open(request, timeout=timeout) as response:
        promised = response.length
        with track(f"Downloading {name}", promised) as advance:
            while max(promised or 0, file.tell()) <= source.max_megabytes * 1e6:
                if time.monotonic() > deadline:
                    raise TimeoutError
                if not (chunk := response.read1(1 << 20)):
                    if promised and file.tell() < promised:
                        raise http.client.IncompleteRead(b"")
                    return
                advance(file.write(chunk))
    raise InputError(
        f"{name} is larger than {source.max_megabytes:,g} MB. If that is expected, raise "
        "`max_megabytes` under `data`."
    )
