"""Lets GDAL read a raster on a web server through the cache on disk.

Its address may come from a catalog, so it must not lead to a local file. GDAL gets only formats
that hold their own pixels, and sees no files but the raster and the sidecars that were checked.
"""

from __future__ import annotations

import contextvars
import re
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import PurePosixPath
from typing import Any, NoReturn, TypeVar
from urllib.parse import urlsplit

import affine
import rasterio
from rasterio.abc import FileContainer
from rasterio.errors import RasterioError

from ....spec.errors import UserError
from ....spec.urls import source_title
from ...runtime.progress import Progress
from ...runtime.range_cache import open_range_cache
from ...runtime.remote_file import RemoteFile, RemoteReader
from ...runtime.web_errors import WebError
from .remote_blocks import RemoteBlocks
from .tiff_blocks import TIFF_STARTS, block_grids

Result = TypeVar("Result")

_DRIVERS = {
    **dict.fromkeys(TIFF_STARTS, "GTiff"),
    b"\x89PNG": "PNG",
    b"\xff\xd8\xff": "JPEG",
    b"\0\0\0\x0cjP": "JP2OpenJPEG",
}
_WORLD_FILES = {"GTiff": ".tfw", "PNG": ".pgw", "JPEG": ".jgw", "JP2OpenJPEG": ".j2w"}
_MAX_WORLD_FILE_BYTES = 1000
_RASTER_SIDECARS = (".ovr", ".msk", ".msk.ovr")
# For a file that it does not have, S3 answers 403, and some servers send a web page.
_ABSENT = (200, 400, 401, 403, 404, 410, 416)

_failures = threading.local()
# rasterio keeps the files that it reads through Python in context variables, which a new thread
# lacks. It also adds a file system to GDAL for each dataset, which is not safe without a lock.
_context, _context_lock = contextvars.Context(), threading.Lock()


@contextmanager
def remote_access() -> Iterator[None]:
    """Lets this thread use remote datasets, and raises what failed while GDAL read them.

    GDAL itself may go on without the bytes that it did not get.
    """
    for variable, value in _context.items():
        variable.set(value)
    _failures.error = None
    try:
        yield
    finally:
        if error := _failures.error:
            _failures.error = None
            raise error


def _in_context(call: Callable[[], Result]) -> Result:
    with _context_lock:
        return _context.run(call)


class RemoteRaster:
    """A raster at an address, with the sidecars beside it. Threads may share it."""

    def __init__(self, address: str, *, is_impatient: bool = False) -> None:
        self.title, self._is_impatient = source_title(address), is_impatient
        self._file = RemoteFile(address, Progress(), is_impatient=is_impatient)
        self._name = re.sub(r"[^\w.-]", "_", PurePosixPath(urlsplit(address).path).name) or "image"
        self.files = {self._name: self._file}  # by the names under which GDAL sees them
        head = self._file.read(0, 8)
        self._driver = next((n for start, n in _DRIVERS.items() if head.startswith(start)), "")
        if not self._driver:
            self._refuse("it is not a GeoTIFF, JPEG 2000, JPEG or PNG file")
        grids = block_grids(self._file)
        if not urlsplit(address).query and not self._is_complete():
            self.files |= self._sidecars()
            grids = [each for file in self.files.values() for each in block_grids(file)]
        # Without them, GDAL's reads are downloaded one by one, as they come.
        self.blocks = RemoteBlocks(grids) if grids and self._driver == "GTiff" else None

    @property
    def version(self) -> str:
        """Text that changes when any of its files does."""
        return repr([(name, each.version) for name, each in self.files.items()])

    @property
    def world_file(self) -> rasterio.Affine | None:
        """The transform in a world file beside it. GDAL cannot read lines through rasterio."""
        for name, file in self.files.items():
            if name.endswith((_WORLD_FILES[self._driver], ".wld")):
                with suppress(ValueError):
                    return affine.loadsw(file.read(0, _MAX_WORLD_FILE_BYTES).decode("utf-8-sig"))
        return None

    def open(self, stack: ExitStack) -> rasterio.DatasetReader:
        """Opens a dataset that `stack` closes. Use it only under `remote_access`."""
        return self._open(self._name, self._driver, self.files, stack)

    def _open(
        self, name: str, driver: str, files: dict[str, RemoteFile], stack: ExitStack
    ) -> rasterio.DatasetReader:
        try:
            with remote_access():
                dataset = _in_context(
                    partial(rasterio.open, name, driver=driver, opener=_Folder(files))
                )
                stack.callback(_in_context, dataset.close)
            with remote_access():
                if dataset.get_tag_item("OVERVIEW_FILE", "OVERVIEWS"):
                    self._refuse("it refers to another file")
        except RasterioError as error:
            raise UserError(
                f"Cannot open the image '{self.title}': the file on its server is damaged or cut "
                "short. Choose another image."
            ) from error
        return dataset

    def _is_complete(self) -> bool:
        """Returns whether it is a placed GeoTIFF with overviews. Such a file has no sidecars."""
        with ExitStack() as stack, remote_access():
            dataset = self.open(stack)
            is_cog = dataset.tags(ns="IMAGE_STRUCTURE").get("LAYOUT") == "COG"
            is_placed = self._driver == "GTiff" and dataset.crs
            return bool(is_placed and (is_cog or dataset.overviews(1)))

    def _sidecars(self) -> dict[str, RemoteFile]:
        url, suffix = self._file.url, PurePosixPath(self._name).suffix
        ends = [suffix + each for each in (*_RASTER_SIDECARS, ".aux.xml")]
        ends += [_WORLD_FILES[self._driver], ".wld"]
        with ThreadPoolExecutor(len(ends)) as threads:
            files = threads.map(self._sidecar, [url.removesuffix(suffix) + each for each in ends])
            found = {self._name.removesuffix(suffix) + n: f for n, f in zip(ends, files) if f}
        for name in [each for each in found if each.endswith(_RASTER_SIDECARS)]:
            # GDAL would open it in any format. A server may answer any address with a web page.
            if not found[name].read(0, 8).startswith(TIFF_STARTS):
                del found[name]
                continue
            with ExitStack() as stack:
                self._open(name, "GTiff", {name: found[name]}, stack)
        return found

    def _sidecar(self, url: str) -> RemoteFile | None:
        if self._file.failure and not open_range_cache().version_of(url):
            return None
        try:
            file = RemoteFile(url, Progress(), is_impatient=self._is_impatient)
        except WebError as error:
            if error.status in _ABSENT:
                return None
            raise
        is_gone = file.failure and file.failure.status in _ABSENT and not self._file.failure
        return None if is_gone else file

    def _refuse(self, cause: str) -> NoReturn:
        raise UserError(
            f"Cannot open the image '{self.title}': {cause}. Give the address of the image file "
            "itself. For another format from a source that you trust, such as a VRT, put "
            "/vsicurl/ before the address."
        )


class _Reader(RemoteReader):
    """An exception cannot pass through GDAL, so it is kept for `remote_access`."""

    def read(self, size: int = -1) -> bytes:
        try:
            return b"" if getattr(_failures, "error", None) else super().read(size)
        except (UserError, KeyboardInterrupt) as error:
            _failures.error = error
            return b""


class _Folder(FileContainer):  # type: ignore[misc]
    """The only files that GDAL sees of a remote raster."""

    def __init__(self, files: dict[str, RemoteFile]) -> None:
        self._files = files

    def open(self, path: str, *_: Any, **__: Any) -> _Reader:
        return _Reader(self._files[path])

    def isfile(self, path: str) -> bool:
        return path in self._files

    def isdir(self, path: str) -> bool:
        return not path

    def ls(self, _: str) -> list[str]:
        return list(self._files)

    def size(self, path: str) -> int:
        return self._files[path].size

    def mtime(self, _: str) -> int:
        return 0

    def rm(self, path: str) -> None:
        raise PermissionError(path)
