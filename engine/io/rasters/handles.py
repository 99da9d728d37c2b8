"""Lends open datasets to threads. One GDAL dataset cannot be read by two threads at once."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass

import rasterio

MAX_OPEN_FILES = 64


@dataclass(frozen=True)
class Handle:
    """An open raster. `view` is the file, or the file warped to north-up."""

    view: rasterio.DatasetReader
    file: rasterio.DatasetReader
    closing: ExitStack


class DatasetPool:
    """Keeps the datasets that were used last open, and with them their decoded blocks."""

    def __init__(self) -> None:
        self._idle: list[tuple[str, Handle]] = []
        self._lock, self._one_at_a_time = threading.Lock(), threading.Lock()
        self._capacity = MAX_OPEN_FILES

    @contextmanager
    def borrowed(
        self, name: str, open_anew: Callable[[], Handle], is_parallel: bool
    ) -> Iterator[rasterio.DatasetReader]:
        """Lends a raster's view.

        If it is in use, another is opened where `is_parallel`. Otherwise the thread waits.
        """
        with nullcontext() if is_parallel else self._one_at_a_time:
            with self._lock:
                places = [place for place, (each, _) in enumerate(self._idle) if each == name]
                handle = self._idle.pop(places[-1])[1] if places else None
            handle = handle or open_anew()
            with ExitStack() as on_failure:  # GDAL may remember a block that failed as empty
                on_failure.callback(handle.closing.close)
                yield handle.view
                on_failure.pop_all()
            self.keep(name, handle)

    def keep(self, name: str, handle: Handle) -> None:
        """Takes over an open raster."""
        with self._lock:
            self._idle.append((name, handle))
            self._trim()

    def close(self) -> None:
        """Closes the datasets. One that a cancelled job still reads is closed on its return."""
        with self._lock:
            self._capacity = 0
            self._trim()

    def _trim(self) -> None:
        while len(self._idle) > self._capacity:
            self._idle.pop(0)[1].closing.close()
