"""The one folder in which the engine keeps work between jobs. It is safe to delete."""

from __future__ import annotations

import os
import shutil
import struct
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import platformdirs
from filelock import FileLock
from numpy.typing import NDArray

VARIABLE = "AFTERMATH_CACHE"
MAX_BYTES = 4 * 2**30
_JOURNALS = "journals"
_RECORDS_PER_READ = 16_384
_HEADER = struct.Struct("<?QI")  # whether a part is the summary, its length, and its checksum


def cache_folder() -> Path:
    return Path(os.environ.get(VARIABLE) or platformdirs.user_cache_dir("aftermath"))


def source_files() -> list[Path]:
    """Returns the code that a cached result depends on, for the key of its entry."""
    root = Path(__file__).parents[2]
    return sorted([*root.glob("engine/**/*.py"), *root.glob("models/**/*.py")])


class Journal:
    """Records that are added to as a job goes on, and a summary once it has ended.

    All is in one file, in parts that each have a checksum, and it is read only as far as it is
    whole. So a summary is never found without all the records before it. It only saves time:
    when it cannot write, it stops and the job goes on.
    """

    def __init__(self, file: BinaryIO | None, record: np.dtype[Any]) -> None:
        self._file, self._record, self._summary = file, record, b""

    def records(self) -> Iterator[NDArray[Any]]:
        """Yields the records of earlier runs, in chunks. Read them all before adding any."""
        chunk = bytearray()
        for is_summary, content in self._parts():
            if is_summary:
                self._summary = content
            else:
                chunk += content
            if len(chunk) >= _RECORDS_PER_READ * self._record.itemsize:
                yield np.frombuffer(chunk, self._record)
                chunk = bytearray()
        if chunk:
            yield np.frombuffer(chunk, self._record)

    def summary(self) -> bytes:
        """Returns the summary that followed the records, or nothing if no run came to its end."""
        return self._summary

    def append(self, records: NDArray[Any]) -> None:
        self._write(records.tobytes(), is_summary=False)

    def finish(self, summary: bytes) -> None:
        self._write(summary, is_summary=True)

    def _parts(self) -> Iterator[tuple[bool, bytes]]:
        if not (file := self._file):
            return
        size, end = file.seek(0, os.SEEK_END), file.seek(0)
        while len(header := file.read(_HEADER.size)) == _HEADER.size:
            is_summary, length, checksum = _HEADER.unpack(header)
            content = file.read(min(length, size))
            if _checksum(content, is_summary, end) != checksum:
                break
            yield is_summary, content
            end = file.tell()
        file.truncate(end)  # a kill or a power cut may have spoiled the rest
        file.seek(end)

    def _write(self, content: bytes, is_summary: bool) -> None:
        if not (file := self._file):
            return
        start, self._file = file.tell(), None
        part = (
            _HEADER.pack(is_summary, len(content), _checksum(content, is_summary, start)) + content
        )
        try:
            if start + len(part) <= MAX_BYTES and file.write(part) == len(part):
                self._file = file
        except OSError:
            with suppress(OSError):
                file.truncate(0)  # the output may need the room


def _checksum(content: bytes, is_summary: bool, position: int) -> int:
    return zlib.crc32(content, zlib.crc32(f"{is_summary} {position}".encode()))


@contextmanager
def open_journal(key: str, record: np.dtype[Any], max_records: int) -> Iterator[Journal]:
    """Opens the journal of a key. It keeps nothing if another job has it, or cannot be written."""
    folder, file = cache_folder() / _JOURNALS / key, None
    with ExitStack() as stack:
        with suppress(OSError):  # a lock's timeout is one too
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(folder / "lock", timeout=0))
            os.utime(folder)
            _make_room(folder, MAX_BYTES - max_records * record.itemsize)
            file = stack.enter_context((folder / "records").open("ab+", buffering=0))
        yield Journal(file, record)


def _make_room(kept: Path, allowed_bytes: int) -> None:
    """Removes the other entries that were used longest ago."""
    others = [each for each in kept.parent.iterdir() if each != kept and each.is_dir()]
    for entry in sorted(others, key=lambda each: each.stat().st_mtime, reverse=True):
        allowed_bytes -= sum(each.stat().st_size for each in entry.iterdir())
        if allowed_bytes < 0:
            _remove_if_free(entry)


def _remove_if_free(entry: Path) -> None:
    with suppress(OSError), FileLock(entry / "lock", timeout=0):
        shutil.rmtree(entry, ignore_errors=True)
