"""Makes the engine's HTTP requests. A reply comes whole, or there is an error.

The proxy comes from the environment, where QGIS's side puts the user's. Threads may share all here.
"""

from __future__ import annotations

import re
import ssl
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from http import HTTPStatus
from typing import Any, TypeVar
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3.exceptions import HTTPError, InvalidHeader
from urllib3.util import Retry

from .progress import Progress
from .web_errors import FileChanged, RangesNotServed, WebError

Result = TypeVar("Result")

USER_AGENT = "Aftermath (building damage assessment for QGIS)"
MAX_CONNECTIONS = 16  # kept open to one server
MAX_RETRIES = 5
MAX_WAIT_S = 120
FIRST_WAIT_S = 0.5  # it doubles with each retry
TIMEOUT_S = 60.0  # without a single byte
_CONNECT_TIMEOUT_S = 20
_MAX_REPLY_BYTES, _MAX_ERROR_BYTES, _CHUNK_BYTES = 2**28, 2**14, 2**14
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
_CONTENT_RANGE = re.compile(r"bytes (\d+)-(\d+)/(\d+)")
_BROKEN_CONNECTION = (
    requests.ConnectionError,
    requests.Timeout,
    requests.exceptions.ChunkedEncodingError,
)


@dataclass(frozen=True)
class Reply:
    """A whole reply. Its `url` is the one after any redirects."""

    url: str
    status: int
    headers: Mapping[str, str]
    content: bytes


@dataclass(frozen=True)
class Part:
    """A range of a file, with the size of the whole file and the name of its version."""

    content: bytes
    size: int
    version: str  # empty if the server names none


def fetch(
    url: str,
    progress: Progress,
    *,
    params: Mapping[str, str] | None = None,
    data: Mapping[str, str] | None = None,
    json: object = None,
    headers: Mapping[str, str] | None = None,
    max_bytes: int = _MAX_REPLY_BYTES,
    timeout_s: float = TIMEOUT_S,
    max_retries: int = MAX_RETRIES,
) -> Reply:
    """Returns the reply to a GET request, or to a POST request if there is `data` or `json`."""
    method = "GET" if data is None and json is None else "POST"
    request = {"params": params, "data": data, "json": json, "headers": headers}

    def attempt() -> Reply:
        content = bytearray()
        with _send(method, url, timeout_s, **request) as reply:
            for chunk in reply.iter_content(_CHUNK_BYTES):
                progress.check()
                content += chunk
                if len(content) > max_bytes:
                    raise WebError(
                        f"The reply of {_host(url)} is larger than {max_bytes / 1e6:,.0f} MB. "
                        "Check the address, or ask for less.",
                        reply.status_code,
                    )
            return Reply(reply.url, reply.status_code, reply.headers, bytes(content))

    return _with_retries(attempt, url, progress, max_retries, lambda: 0)


def fetch_range(
    url: str,
    start: int,
    end: int,
    progress: Progress,
    *,
    version: str | None = None,
    timeout_s: float = TIMEOUT_S,
    max_retries: int = MAX_RETRIES,
) -> Part:
    """Returns the bytes of a file from `start` up to `end`, or up to the file's end.

    After a cut it asks only for the rest. It raises FileChanged unless the file has `version`.
    """
    content = bytearray()

    def attempt() -> Part:
        nonlocal version
        first = start + len(content)
        headers = {"Range": f"bytes={first}-{end - 1}", "Accept-Encoding": "identity"}
        with _send("GET", url, timeout_s, headers=headers) as reply:
            size = _file_size(reply, first, end)
            tag = reply.headers.get("ETag") or reply.headers.get("Last-Modified")
            found = f"{tag} {size}" if tag else ""
            if version not in (None, found):
                raise FileChanged(url)
            version, length = found, min(end, size) - start
            for chunk in reply.iter_content(_CHUNK_BYTES):
                progress.check()
                content.extend(chunk)
                if len(content) > length:
                    break
        if len(content) < length:
            raise requests.ConnectionError("The reply ended early.")
        return Part(bytes(content[:length]), size, found)

    return _with_retries(attempt, url, progress, max_retries, content.__len__)


def _file_size(reply: requests.Response, first: int, end: int) -> int:
    """Returns the size of the whole file, from a reply that must start at the byte `first`."""
    given = _CONTENT_RANGE.fullmatch(reply.headers.get("Content-Range", ""))
    if reply.status_code == HTTPStatus.PARTIAL_CONTENT and given and int(given[1]) == first:
        return int(given[3])
    length = reply.headers.get("Content-Length", "")
    if (
        reply.status_code == HTTPStatus.OK
        and not first
        and length.isdecimal()
        and int(length) <= end
    ):
        return int(length)
    raise RangesNotServed(
        f"The server {_host(reply.url)} does not give parts of {reply.url}. Download the whole "
        "file, and give its path.",
        reply.status_code,
    )


class _Refusal(Exception):
    """A reply with the status of an error."""

    def __init__(self, reply: requests.Response) -> None:
        super().__init__(f"HTTP {reply.status_code}")
        self.status, self.content, self.wait_s = reply.status_code, b"", 0.0
        with reply, suppress(requests.RequestException):
            self.content = next(reply.iter_content(_MAX_ERROR_BYTES), b"")
        with suppress(InvalidHeader):
            self.wait_s = Retry().parse_retry_after(reply.headers.get("Retry-After", "0"))


def _send(method: str, url: str, timeout_s: float, **request: Any) -> requests.Response:
    timeout = (min(_CONNECT_TIMEOUT_S, timeout_s), timeout_s)
    reply = _session().request(method, url, stream=True, timeout=timeout, **request)
    if not reply.ok:
        raise _Refusal(reply)
    return reply


def _with_retries(
    attempt: Callable[[], Result],
    url: str,
    progress: Progress,
    max_retries: int,
    received: Callable[[], int],
) -> Result:
    """Repeats an attempt while it fails in a way that may pass. One that adds bytes is free."""
    retries = 0
    while True:
        progress.check()
        before, wait_s = received(), FIRST_WAIT_S * 2**retries
        try:
            return attempt()
        except _Refusal as refusal:
            wait_s = max(wait_s, refusal.wait_s)
            is_passing = refusal.status in _PASSING_STATUSES and refusal.wait_s <= MAX_WAIT_S
            if retries >= max_retries or not is_passing:
                raise _refused(url, refusal) from refusal
        except _BROKEN_CONNECTION as error:
            if received() > before:
                retries = 0
                continue
            if retries >= max_retries:
                raise _unreachable(url, error) from error
        except (requests.RequestException, HTTPError, ValueError) as error:
            raise WebError(
                f"Cannot read {url}: it is not a valid HTTP address, or its server gives an "
                "invalid reply. Check the address."
            ) from error
        retries += 1
        progress.cancel.wait(wait_s)


def _refused(url: str, refusal: _Refusal) -> WebError:
    status, host = refusal.status, _host(url)
    if status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:
        text = "The proxy wants a login. Give it in QGIS, under Settings > Options > Network."
    elif refusal.wait_s > MAX_WAIT_S:
        text = f"The server {host} is busy. Try again in {refusal.wait_s / 60:,.0f} minutes."
    elif status in _PASSING_STATUSES:
        text = f"The server {host} is busy or broken. Try again later."
    elif status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        text = f"The server refuses to give {url} to you. Check the address, and if it has expired."
    else:
        text = f"The server does not give {url} as asked. Check the address."
    return WebError(f"{text} (HTTP {status})", status, refusal.content)


def _unreachable(url: str, error: Exception) -> WebError:
    if isinstance(error, requests.exceptions.SSLError):
        cause = "a secure connection failed. Check the computer's clock and certificates."
    elif isinstance(error, requests.exceptions.ProxyError):
        cause = "the proxy failed. Check it in QGIS, under Settings > Options > Network."
    else:
        cause = "it does not answer, or the connection broke. Check your connection, and try again."
    return WebError(f"Cannot reach the server {_host(url)}: {cause}")


def _host(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2]


class _SystemCertificates(HTTPAdapter):
    """Also trusts the system's certificates, among which is that of a company's proxy."""

    def __init__(self) -> None:
        super().__init__(pool_maxsize=MAX_CONNECTIONS)
        self._context = ssl.create_default_context()

    def build_connection_pool_key_attributes(self, *arguments: Any, **options: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*arguments, **options)
        return host, {**pool, "ssl_context": self._context}


@cache
def _session() -> requests.Session:
    session = requests.Session()
    session.headers["User-Agent"] = USER_AGENT
    session.mount("http://", HTTPAdapter(pool_maxsize=MAX_CONNECTIONS))
    session.mount("https://", _SystemCertificates())
    return session
