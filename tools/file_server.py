"""For tests and benchmarks: a server of files on loopback, with the faults of a bad connection."""

from __future__ import annotations

import socket
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from typing import Any, Self
from urllib.parse import unquote, urlsplit

Answer = tuple[int, dict[str, str], bytes]  # the status, the headers and the content


@dataclass(frozen=True)
class Fault:
    """What happens to one request. With the defaults, it is answered as usual."""

    status: int = 0  # in place of the file
    headers: dict[str, str] = field(default_factory=dict)
    cut_after: int | None = None  # so many bytes of the content
    delay_s: float = 0


@dataclass(frozen=True)
class Request:
    """A request as it came, and the length of the content that was sent."""

    target: str  # the whole address, if it was sent to a proxy
    headers: dict[str, str]
    sent_bytes: int
    answered: float  # as time.monotonic tells


class FileServer(ThreadingHTTPServer):
    """Serves a folder as an object store does: in ranges, with versions, and without listings.

    It also answers as a proxy would. Each of `faults` is used up by one request. A path in
    `routes` is answered by its function, which gets the request's target and body.
    """

    request_queue_size = 64

    def __init__(self, folder: Path, delay_s: float = 0) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder, self.url = folder, f"http://127.0.0.1:{self.server_port}"
        self.delay_s, self.serves_ranges, self.names_versions = delay_s, True, True
        self.is_down = False  # it then closes every connection without a reply
        self.routes: dict[str, Callable[[str, bytes], Answer]] = {}
        self.faults: deque[Fault] = deque()
        self.requests: list[Request] = []

    def __enter__(self) -> Self:
        Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.is_down = True
        self.shutdown()
        self.server_close()

    @property
    def sent_bytes(self) -> int:
        return sum(each.sent_bytes for each in self.requests)


class _Handler(BaseHTTPRequestHandler):
    server: FileServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):  # a client may leave at any time
            super().handle()

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = Fault()
        with suppress(IndexError):
            fault = self.server.faults.popleft()
        time.sleep(self.server.delay_s + fault.delay_s)
        if self.server.is_down:
            return self._hang_up()
        status, headers, content = (fault.status, {}, b"") if fault.status else self._answer(body)
        sent = content[: 0 if self.command == "HEAD" else fault.cut_after]
        self.server.requests.append(
            Request(self.path, dict(self.headers), len(sent), time.monotonic())
        )
        self.send_response(status)
        for name, value in {
            "Content-Length": str(len(content)),
            **headers,
            **fault.headers,
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(sent)
        return None if fault.cut_after is None else self._hang_up()

    do_HEAD = do_POST = do_GET  # noqa: N815

    def _answer(self, body: bytes) -> Answer:
        if route := self.server.routes.get(urlsplit(self.path).path):
            return route(self.path, body)
        path = self.server.folder / unquote(urlsplit(self.path).path).lstrip("/")
        if ".." in path.parts or not path.is_file():
            return HTTPStatus.NOT_FOUND, {}, b""
        size, changed = path.stat().st_size, path.stat().st_mtime_ns
        headers = {"ETag": f'"{changed}"'} if self.server.names_versions else {}
        if not (self.server.serves_ranges and "Range" in self.headers):
            return HTTPStatus.OK, headers, path.read_bytes()
        first, last = self.headers["Range"].removeprefix("bytes=").split("-")
        start, end = int(first), min(int(last or size) + 1, size)
        if start >= size:
            return HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE, headers, b""
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
        with path.open("rb") as file:
            file.seek(start)
            return HTTPStatus.PARTIAL_CONTENT, headers, file.read(end - start)

    def _hang_up(self) -> None:
        self.close_connection = True
        self.connection.shutdown(socket.SHUT_RDWR)

    def log_message(self, *_: Any) -> None:
        pass
