"""Finds the rasters in folders and archives, and every file that a raster depends on."""

from __future__ import annotations

import os
import re
import tarfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import fromstring  # nosec B405

import rasterio
from rasterio.errors import RasterioError

from ....spec.errors import UserError
from ....spec.urls import is_web_address
from ...runtime.progress import Progress
from ...runtime.remote_file import RemoteFile
from ...runtime.web_errors import WebError
from ..photos import files_under, is_visible
from .source import cached_address, gdal_options, is_remote, open_dataset

# Formats that hold their own pixels, and so need not be opened to learn what they depend on.
PLAIN_SUFFIXES = (".tif", ".tiff", ".jp2", ".jpg", ".jpeg", ".png", ".webp", ".ntf", ".nitf")
_RASTER_SUFFIXES = (*PLAIN_SUFFIXES, ".img", ".vrt", ".bil", ".bip", ".bsq")
_SIDECAR_SUFFIXES = (
    *(".ovr", ".msk", ".msk.ovr", ".aux", ".rrd", ".aux.xml", ".prj", ".rpb", "_rpc.txt", ".imd"),
    *(
        ".wld",
        ".tfw",
        ".tifw",
        ".tiffw",
        ".jgw",
        ".jpgw",
        ".jpegw",
        ".pgw",
        ".pngw",
        ".j2w",
        "-wal",
    ),
)
# These drivers name all their files. Others, such as a tile index or a web service, do not.
_LISTING_DRIVERS = ("GTiff", "HFA", "ENVI", "EHdr", "BMP", "GPKG", "MBTiles", "TIL", "DIMAP")
_ARCHIVES = {".zip": "/vsizip/", ".tar": "/vsitar/", ".tar.gz": "/vsitar/", ".tgz": "/vsitar/"}
_IN_ARCHIVE = re.compile(
    r"/vsi(?:zip|tar|gzip)/\{?(.+?\.(?:zip|tar\.gz|tar|tgz|gz))\}?(?:/(.+))?", re.IGNORECASE
)
_MAX_SIDECAR_BYTES = 2**16
_MAX_CHECKED_URLS = 100

_last_versions: dict[str, str | None] = {}


def rasters_in(name: str) -> dict[str, str] | None:
    """Returns GDAL's name for each raster in a folder or archive, with its path inside.

    Returns None for any other name.
    """
    if is_web_address(name):
        return None
    path = Path(name)
    if os.path.isdir(name):  # noqa: PTH112 (Path.is_dir raises on a long URL)
        files = files_under(path)
        found = {
            gdal_name(str(path / each)): each.as_posix() for each in files if _is_raster(each.name)
        }
        # Beside rasters, an archive is most likely the download that they came from.
        for each in () if found else files:
            inside = rasters_in(str(path / each)) or {}
            found |= {name: f"{each.as_posix()}/{member}" for name, member in inside.items()}
        return found
    prefix = next((vsi for end, vsi in _ARCHIVES.items() if name.lower().endswith(end)), None)
    if not (prefix and os.path.isfile(name)):  # noqa: PTH113
        return None
    try:
        if prefix == "/vsizip/":
            with zipfile.ZipFile(path) as archive:
                members = archive.namelist()
        else:
            with tarfile.open(path) as tar:
                members = [each.removeprefix("./") for each in tar.getnames()]
    except (zipfile.BadZipFile, tarfile.TarError, EOFError) as error:
        message = f"The archive '{path.name}' is damaged or cut short. Download it again."
        raise UserError(message) from error
    return {
        f"{prefix}{{{path.absolute()}}}/{each}": each
        for each in sorted(members)
        if _is_raster(each) and is_visible(Path(each))
    }


def gdal_name(name: str) -> str:
    """Returns the name by which GDAL opens a file that may be compressed with gzip."""
    is_local = not is_web_address(name) and os.path.isfile(name)  # noqa: PTH113
    is_compressed = is_local and name.lower().endswith(".gz")
    return f"/vsigzip/{Path(name).absolute()}" if is_compressed else name


def _is_raster(name: str) -> bool:
    return name.lower().removesuffix(".gz").endswith(_RASTER_SUFFIXES)


def vrt_sources(dataset: rasterio.DatasetReader) -> list[str]:
    """Returns the names that a VRT reads. GDAL's own list leaves out those that are not files."""
    root = fromstring(dataset.tags(ns="xml:VRT")["xml:VRT"])  # nosec B314
    folder = dataset.name[: len(dataset.name) - len(re.split(r"[/\\]", dataset.name)[-1])]
    if os.path.islink(dataset.name):  # noqa: PTH114
        folder = f"{Path(dataset.name).resolve().parent}/"
    found = (
        (folder if each.get("relativeToVRT") == "1" else "") + (each.text or "")
        for each in root.iter()
        if each.tag in ("SourceFilename", "SourceDataset")
    )
    return list(dict.fromkeys(found))


def files_of(names: Sequence[str]) -> list[Path]:
    """Returns every local file that these rasters, folders and archives depend on."""
    rasters = []
    for name in names:
        inside = None
        with suppress(UserError):
            inside = rasters_in(name)
        rasters += list(inside or [name])
    local = _dependencies(rasters, opens_remote=False)
    return [each for each in local if isinstance(each, Path)]


def version_of(rasters: Sequence[str]) -> str | None:
    """Returns text that changes when any of their files does, or None if that cannot be known.

    It leaves out the rasters that are read through the cache, which know their own versions.
    """
    stamps: list[object] = []
    urls = 0
    for each in _dependencies([n for n in rasters if not cached_address(n)], opens_remote=True):
        if isinstance(each, Path):
            # QGIS keeps its statistics there. What else it holds is read into the tile's header.
            if not each.name.endswith(".aux.xml"):
                status = each.stat()
                stamps.append((each, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        elif (
            each and (urls := urls + 1) <= _MAX_CHECKED_URLS and (version := _remote_version(each))
        ):
            stamps.append((each, version))
        else:
            return None
    return repr(stamps)


def _remote_version(name: str) -> str | None:
    """Returns the version of a file that GDAL downloads itself, or None if its server names none.

    GDAL keeps what it has downloaded from job to job. That is dropped if the file has changed.
    """
    from ...runtime.web import fetch_range

    version = None
    with suppress(WebError):
        version = fetch_range(
            name.removeprefix("/vsicurl/"), 0, 1, Progress(), max_retries=0
        ).version
    if name in _last_versions and not (version and version == _last_versions[name]):
        # Closing it then empties the cache. The module rasterio.cache needs rasterio 1.5.
        uncached = {"CPL_VSIL_CURL_NON_CACHED": "/vsi", "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR"}
        with gdal_options(name), rasterio.Env(**uncached), suppress(RasterioError):
            rasterio.open(name).close()
    _last_versions[name] = version
    return version


def _dependencies(rasters: Sequence[str], opens_remote: bool) -> Iterator[Path | str | None]:
    """Yields local files as paths, other files by name, and None where more may be hidden."""
    waiting, visited = list(rasters), set()
    listings: dict[Path, dict[str, Path]] = {}
    while waiting:
        name = waiting.pop()
        is_local = os.path.isfile(name)  # noqa: PTH113
        if (key := os.path.realpath(name) if is_local else name) in visited:
            continue
        visited.add(key)
        archive = _IN_ARCHIVE.fullmatch(name)
        if is_local:
            yield Path(key)
            yield from _sidecars(Path(name), listings)
        else:
            yield Path(archive[1]) if archive and os.path.isfile(archive[1]) else name  # noqa: PTH113
        if opens_remote if is_remote(name) else not name.lower().endswith(PLAIN_SUFFIXES):
            try:
                with gdal_options(name), open_dataset(name) as dataset:
                    if dataset.driver == "VRT":
                        waiting += vrt_sources(dataset)
                        continue
                    is_listed = dataset.driver in _LISTING_DRIVERS or _is_raster(name)
                    others = [each for each in dataset.files[1:] if not archive]
            except UserError:
                is_listed, others = False, []
            yield from (Path(each) if os.path.isfile(each) else each for each in others)  # noqa: PTH113
            if not is_listed:
                yield None


def _sidecars(path: Path, listings: dict[Path, dict[str, Path]]) -> Iterator[Path]:
    if (folder := path.parent) not in listings:
        listings[folder] = {}
        with suppress(OSError):
            listings[folder] = {each.name.lower(): each for each in folder.iterdir()}
    starts = (path.stem.lower(), path.name.lower())
    names = (start + end for start in starts for end in _SIDECAR_SUFFIXES)
    return filter(None, map(listings[folder].get, names))


def prj_beside(name: str) -> str | None:
    """Returns the text of the .prj file that lies beside a raster. GDAL ignores it for most."""
    name = cached_address(name) or name
    stem = name.removesuffix(PurePosixPath(name).suffix)
    for candidate in (start + end for start in (stem, name) for end in (".prj", ".PRJ")):
        archive = _IN_ARCHIVE.fullmatch(candidate)
        with suppress(OSError, KeyError, ValueError, WebError, zipfile.BadZipFile):
            if is_remote(candidate):
                file = RemoteFile(candidate.removeprefix("/vsicurl/"), Progress())
                content = file.read(0, _MAX_SIDECAR_BYTES)
            elif archive and candidate.startswith("/vsizip/"):
                with zipfile.ZipFile(archive[1]) as zipped, zipped.open(archive[2]) as member:
                    content = member.read(_MAX_SIDECAR_BYTES)
            else:
                content = Path(candidate).read_bytes()
            return content.decode("utf-8-sig", "replace").strip()
    return None
