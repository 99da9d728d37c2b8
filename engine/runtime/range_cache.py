"""Keeps the downloaded parts of remote files on disk, in one database that all jobs share."""

from __future__ import annotations

import hashlib
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from ...spec.errors import UserError
from .cache import VARIABLE, cache_folder
from .ranges import Range

MAX_BYTES = 10 * 10**9
MAX_PART_BYTES = 2**18
_BUSY_TIMEOUT_S = 60
# Addresses are stored only as hashes, because they can hold passwords.
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS versions (address BLOB PRIMARY KEY, version TEXT, size INTEGER);
CREATE TABLE IF NOT EXISTS files (file BLOB PRIMARY KEY, used REAL);
CREATE TABLE IF NOT EXISTS parts (file BLOB, start INTEGER, stop INTEGER, content BLOB);
CREATE INDEX IF NOT EXISTS ranges ON parts (file, start, stop);
"""
_OVERLAPPING = (
    "FROM parts WHERE file = :file AND start > :start - :longest AND start < :stop "
    "AND stop > :start ORDER BY start"
)
_USED_BYTES = (
    "SELECT (page_count - freelist_count) * page_size "
    "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
)

_open_caches: weakref.WeakValueDictionary[Path, RangeCache] = weakref.WeakValueDictionary()
_opening = threading.Lock()


def open_range_cache() -> RangeCache:
    """Returns the cache. It stays open while something refers to it."""
    folder = cache_folder() / "downloads"
    with _opening:
        cache = _open_caches.get(folder) if folder.is_dir() else None  # users may delete it
        cache = _open_caches[folder] = cache or RangeCache(folder)
    return cache


def file_key(*names: str) -> bytes:
    """Returns the name in the cache of an address, or of an address and a version."""
    return hashlib.sha256(repr(names).encode()).digest()[:16]


class RangeCache:
    """Parts of files. Past MAX_BYTES, those of the file used longest ago make room.

    Threads may share it, and processes its folder.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()
        with self._explained():
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / "lock"):  # SQLite does not wait while another process sets WAL
                path = folder / "parts.sqlite"
                self._database = sqlite3.connect(path, _BUSY_TIMEOUT_S, check_same_thread=False)
                weakref.finalize(self, self._database.close)
                self._database.executescript(_SCHEMA)

    def version_of(self, url: str) -> tuple[str, int] | None:
        """Returns the version and the size that a file had when its server last answered."""
        with self._transaction() as database:
            query = "SELECT version, size FROM versions WHERE address = ?"
            found: tuple[str, int] | None = database.execute(query, [file_key(url)]).fetchone()
        return found

    def use(self, url: str, version: str, size: int) -> bytes:
        """Notes that this is the file's newest version, and returns the key of its parts."""
        with self._transaction() as database:
            database.execute(
                "REPLACE INTO versions VALUES (?, ?, ?)", [file_key(url), version, size]
            )
            self._touch(file := file_key(url, version))
        return file

    def ranges(self, file: bytes, start: int, stop: int) -> list[Range]:
        """Returns the ranges of the stored parts that reach into this range."""
        return self._overlapping("start, stop", file, start, stop)

    def read(self, file: bytes, start: int, stop: int) -> bytes | None:
        """Returns a range of a file, or None unless all of it is stored."""
        found = bytearray()
        for first, content in self._overlapping("start, content", file, start, stop):
            if first > (position := start + len(found)):
                return None
            found += memoryview(content)[position - first : stop - first]
        return bytes(found) if len(found) == stop - start else None

    def add(self, file: bytes, start: int, content: bytes) -> None:
        """Stores a part of at most MAX_PART_BYTES."""
        with self._transaction() as database:
            self._touch(file)
            while database.execute(_USED_BYTES).fetchone()[0] + len(content) > MAX_BYTES:
                if not self._remove_oldest(file):
                    break
            part = [file, start, start + len(content), content]
            database.execute("INSERT INTO parts VALUES (?, ?, ?, ?)", part)

    def _touch(self, file: bytes) -> None:
        self._database.execute("REPLACE INTO files VALUES (?, ?)", [file, time.time()])

    def _remove_oldest(self, newest: bytes) -> bool:
        """Removes one part, or a file that has none. Returns whether there was any to remove."""
        execute = self._database.execute
        (file,) = execute(
            "SELECT file FROM files ORDER BY file = ?, used LIMIT 1", [newest]
        ).fetchone()
        oldest = "DELETE FROM parts WHERE rowid = (SELECT min(rowid) FROM parts WHERE file = ?)"
        if execute(oldest, [file]).rowcount:
            return True
        return file != newest and bool(execute("DELETE FROM files WHERE file = ?", [file]).rowcount)

    def _overlapping(self, columns: str, file: bytes, start: int, stop: int) -> list[Any]:
        values = {"file": file, "start": start, "stop": stop, "longest": MAX_PART_BYTES}
        with self._transaction() as database:
            return database.execute(f"SELECT {columns} {_OVERLAPPING}", values).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._explained(), self._database:
            yield self._database

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise UserError(
                f"Cannot keep downloads in '{self._folder}': {error}. Free some disk space, or "
                f"delete that folder, or set the variable {VARIABLE} to another folder."
            ) from error
