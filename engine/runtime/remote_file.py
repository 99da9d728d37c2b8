"""Reads a file on a web server through the cache on disk, and downloads only what is missing."""

from __future__ import annotations

import io
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from ...spec.errors import Cancelled, UserError
from . import range_cache
from .progress import Progress
from .range_cache import MAX_PART_BYTES, open_range_cache
from .ranges import Range, length_of, merged, without
from .web_errors import FileChanged, WebError

MAX_REQUESTS = 16  # at once
_HEAD_BYTES = 2**15  # holds the header of most files
_PAGE_BYTES, _MAX_READ_AHEAD_BYTES = 2**14, 2**22
_MAX_SKIPPED_BYTES = 2**10  # a request costs about as much as a gap of this size
_CHECK_TIMEOUT_S = 5
_IMPATIENT_RETRIES, _IMPATIENT_TIMEOUT_S, _PAUSE_S = 2, 15, 30
_POLL_S = 0.1
_MAX_WAITING_PARTS = 4 * MAX_REQUESTS
_MAX_READ_ATTEMPTS = 3
_UNVERSIONED = "unversioned "
KILOBYTE, MEGABYTE = 10**3, 10**6

_connections = ThreadPoolExecutor(MAX_REQUESTS, "download")


class RemoteFile:
    """One version of a file on a web server. Threads may share it.

    If the server does not give the file now, the version in the cache is used.
    """

    def __init__(self, url: str, progress: Progress, *, is_impatient: bool = False) -> None:
        """A file that `is_impatient` gives up a download early, and then pauses for a while."""
        from .web import Part, fetch_range  # jobs on local files need no HTTP library

        self.url, self._cache = url, open_range_cache()
        self._is_impatient, self._paused_until = is_impatient, 0.0
        self.failure: WebError | None = None  # why the version could not be checked
        self._lock = threading.Lock()
        self._coming: dict[Range, Future[None]] = {}
        head = b""
        if known := self._cache.version_of(url):
            try:
                part = fetch_range(url, 0, 1, progress, timeout_s=_CHECK_TIMEOUT_S, max_retries=0)
            except WebError as error:
                self.failure, part = error, Part(b"", known[1], known[0])
        else:
            part = fetch_range(url, 0, _HEAD_BYTES, progress)
            head = part.content
        # Without a version, nothing tells whether the parts from an earlier job still fit.
        self.version, self.size = part.version or f"{_UNVERSIONED}{uuid.uuid4()}", part.size
        self._key = self._cache.use(url, self.version, self.size)
        if is_impatient and self.failure:
            self.pause(_PAUSE_S)
        if head:
            self._cache.add(self._key, 0, head)

    def missing(self, ranges: Iterable[Range]) -> list[Range]:
        """Returns the parts of these ranges that are not on disk."""
        if not (wanted := merged((start, min(stop, self.size)) for start, stop in ranges)):
            return []
        return without(wanted, self._cache.ranges(self._key, wanted[0][0], wanted[-1][1]))

    def read(self, start: int, stop: int, ahead: int = _PAGE_BYTES) -> bytes:
        """Returns a range, up to the file's end. A download also gets `ahead` bytes after it."""
        if (stop := min(stop, self.size)) <= start:
            return b""
        for _ in range(_MAX_READ_ATTEMPTS):  # another job may take the room in the cache
            if (content := self._cache.read(self._key, start, stop)) is not None:
                return content
            Download({self: [(start - start % _PAGE_BYTES, stop + ahead)]}).fetch()
        raise UserError(f"A part of {self.url} is too large to keep. Download the whole file.")

    def reader(self) -> RemoteReader:
        """Returns a file object, for a library to read."""
        return RemoteReader(self)

    def pause(self, seconds: float) -> None:
        """Downloads nothing for so long. To read what is not on disk then fails at once."""
        self._paused_until = time.monotonic() + seconds

    def request(self, part: Range, progress: Progress) -> list[Future[None]]:
        """Starts to download what of a part is neither on disk nor on its way."""
        if time.monotonic() < self._paused_until:
            raise WebError(f"A part of {self.url} is not downloaded. Check your connection.")
        with self._lock:
            self._coming = {n: each for n, each in self._coming.items() if not each.done()}
            gaps = without(self.missing([part]), list(self._coming))
            for gap in gaps:
                self._coming[gap] = _connections.submit(self._fetch, gap, progress)
            return [each for n, each in self._coming.items() if n[0] < part[1] and n[1] > part[0]]

    def _fetch(self, part: Range, progress: Progress) -> None:
        from .web import fetch_range

        version = "" if self.version.startswith(_UNVERSIONED) else self.version
        if self.failure and not version:  # what is on disk may be of another version
            raise self.failure
        limits: dict[str, Any] = {}
        if self._is_impatient:
            limits = {"max_retries": _IMPATIENT_RETRIES, "timeout_s": _IMPATIENT_TIMEOUT_S}
        try:
            found = fetch_range(self.url, *part, progress, version=version, **limits)
        except WebError:
            progress.check()  # a request that was given up must not fail a later read
            self.pause(_PAUSE_S * self._is_impatient)
            raise
        if found.size != self.size:
            raise FileChanged(self.url)
        self._cache.add(self._key, part[0], found.content)


class RemoteReader(io.RawIOBase):
    """A remote file as a file object. While it is read in order, it reads ever further ahead."""

    def __init__(self, file: RemoteFile) -> None:
        self._file, self._position, self._in_order = file, 0, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._file.size)[whence]
        if position != self._position:
            self._position, self._in_order = position, 0
        return position

    def read(self, size: int = -1) -> bytes:
        stop = self._file.size if size < 0 else self._position + size
        ahead = min(max(self._in_order, _PAGE_BYTES), _MAX_READ_AHEAD_BYTES)
        content = self._file.read(self._position, stop, ahead)
        self._position += len(content)
        self._in_order += len(content)
        return content


@dataclass(frozen=True)
class Download:
    """The ranges of remote files that some work needs."""

    ranges: Mapping[RemoteFile, list[Range]] = field(default_factory=dict)

    def __add__(self, other: Download) -> Download:
        files = {**self.ranges, **other.ranges}
        return Download({n: [*self.ranges.get(n, ()), *other.ranges.get(n, ())] for n in files})

    @property
    def total_bytes(self) -> int:
        return sum(length_of(merged(each)) for each in self.ranges.values())

    @property
    def missing_bytes(self) -> int:
        """How much of it is not on disk yet."""
        return sum(length_of(file.missing(each)) for file, each in self.ranges.items())

    def covers(self, other: Download) -> bool:
        """Returns whether it holds all the ranges of another."""
        return not any(without(each, self.ranges.get(n, ())) for n, each in other.ranges.items())

    def announce(self, progress: Progress) -> None:
        """Tells the user how much will be downloaded."""
        if not self.ranges:
            return
        missing, total = self.missing_bytes, self.total_bytes
        if any(each.failure for each in self.ranges):
            progress.log("The server does not give the imagery now, so the copy on disk is used.")
        if not missing:
            progress.log(f"All {_megabytes(total)} of the imagery that is needed are on disk.")
            return
        held = f" Another {_megabytes(total - missing)} are on disk." * (missing < 0.9 * total)
        progress.log(f"About {_megabytes(missing)} of imagery will be downloaded.{held}")
        if total > range_cache.MAX_BYTES:
            progress.warn(
                f"Only {_megabytes(range_cache.MAX_BYTES)} of it can be kept on disk, so reviewing "
                "will need the connection. A smaller area avoids that."
            )

    def run(self, progress: Progress) -> Progress:
        """Downloads what is missing, and returns the progress of the work that follows.

        What does not fit the cache is left, to be downloaded when it is read.
        """
        missing = self.missing_bytes
        if not missing or self.total_bytes > range_cache.MAX_BYTES:
            return progress
        count, done = progress.part(0, 0.5).counter("Downloading, kB", missing // KILOBYTE), 0

        def advance(size: int) -> None:
            nonlocal done
            before, done = done, min(done + size, missing)
            count(done // KILOBYTE - before // KILOBYTE)

        self.fetch(advance)
        return progress.part(0.5, 1)

    def fetch(self, advance: Callable[[int], None] = lambda _: None) -> None:
        """Downloads what is missing, with several requests at once.

        It calls `advance` with the size of each part that has come, and with 0 while it waits.
        """
        waiting: deque[tuple[int, list[Future[None]]]] = deque()
        requests = Progress()

        def finish_oldest() -> None:
            size, futures = waiting.popleft()
            while wait(futures, _POLL_S).not_done:
                advance(0)
            for each in futures:
                with suppress(Cancelled):  # another thread gave it up. Reading it will ask again.
                    each.result()
            advance(size)

        try:
            for file, ranges in self.ranges.items():
                for part in _parts(merged(file.missing(ranges), _MAX_SKIPPED_BYTES)):
                    waiting.append((length_of([part]), file.request(part, requests)))
                    if len(waiting) > _MAX_WAITING_PARTS:
                        finish_oldest()
            while waiting:
                finish_oldest()
        finally:
            requests.cancel.set()


def _parts(ranges: list[Range]) -> Iterator[Range]:
    """Cuts each range into equal parts, which are the requests."""
    for start, stop in ranges:
        count = -((start - stop) // MAX_PART_BYTES)
        yield from pairwise(start + (stop - start) * each // count for each in range(count + 1))


def _megabytes(size: int) -> str:
    return (
        f"{size / MEGABYTE:,.0f} MB"
        if size >= 10 * MEGABYTE
        else f"{max(size / MEGABYTE, 0.1):.1f} MB"
    )
