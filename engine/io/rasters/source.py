"""An image as the user names it: files, URLs, archives or folders of tiles."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from ....spec.errors import UserError
from ....spec.urls import is_web_address, source_title

_NETWORK_OPTIONS = {
    "GDAL_HTTP_MAX_RETRY": 4,
    "GDAL_HTTP_RETRY_DELAY": 1,
    "GDAL_HTTP_CONNECTTIMEOUT": 30,
    "GDAL_HTTP_LOW_SPEED_TIME": 60,
    "GDAL_HTTP_LOW_SPEED_LIMIT": 1,
}
# Ask for overviews, masks and world files by name: few servers list their folders.
_REMOTE_OPTIONS = {"GDAL_DISABLE_READDIR_ON_OPEN": "TRUE"}
_CACHED_OPTIONS = {
    "GDAL_NUM_THREADS": 1,  # GDAL's own threads cannot read a file through Python
    "GDAL_OVERVIEW_OVERSAMPLING_THRESHOLD": 1,  # no read takes a coarser overview than it asks
}

# Such a raster gets a message of our own, or is placed by its labels.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)


@dataclass(frozen=True)
class RasterSource:
    """One or more names that GDAL opens, with the user's corrections to what the files say."""

    name: str | tuple[str, ...]
    crs: str | None = None
    transform: rasterio.Affine | None = None
    bands: tuple[int, ...] = ()  # red, green and blue, or one grey
    is_pre_event: bool = False  # so its tiles may have been taken years apart
    # For pictures to look at: what a server does not give is shown coarser, or black.
    may_have_gaps: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name,) if isinstance(self.name, str) else self.name

    @property
    def title(self) -> str:
        """Its name for messages and metadata, without a URL's password or signature."""
        first, *others = self.names or ("",)
        return source_title(first) + (f" and {len(others):,} more" if others else "")

    @contextmanager
    def dataset(self, hint: str = "") -> Iterator[rasterio.DatasetReader]:
        """Opens a source that is one raster of values. For pictures, use `open_imagery`."""
        (name,) = self.names
        with gdal_options(name), open_dataset(name, hint) as dataset:
            yield dataset

    def cut_short(self) -> UserError:
        """Returns the error for a read that failed."""
        return cut_short(self.names[0])


def is_remote(name: str) -> bool:
    return any(each in name for each in ("://", "/vsis3", "/vsigs", "/vsiaz", "/vsicurl"))


def cached_address(name: str) -> str | None:
    """Returns the address of a raster that is read through the cache, or None for any other.

    QGIS puts /vsicurl/ before the address of a layer. GDAL reads those that are not TIFF files.
    """
    address = name.removeprefix("/vsicurl/").partition("#")[0]
    is_tiff = address.partition("?")[0].lower().endswith((".tif", ".tiff"))
    return address if is_web_address(address) and (is_tiff or is_web_address(name)) else None


def gdal_options(name: str) -> rasterio.Env:
    """Returns the settings under which to open and read this raster. Each thread needs its own."""
    remote = _REMOTE_OPTIONS if is_remote(name) else {}
    cached = _CACHED_OPTIONS if remote and cached_address(name) else {}
    return rasterio.Env(**_NETWORK_OPTIONS, **remote, **cached)


def open_dataset(name: str, hint: str = "") -> rasterio.DatasetReader:
    """Has GDAL open one raster, or refuses it by name. `hint` is added to the message."""
    try:
        if is_remote(name):
            # Looking for sidecars takes 50 requests, and a COG has none.
            with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR"):
                dataset = rasterio.open(name)
                is_cog = dataset.tags(ns="IMAGE_STRUCTURE").get("LAYOUT") == "COG"
                if dataset.driver == "GTiff" and dataset.crs and (is_cog or dataset.overviews(1)):
                    return dataset
            dataset.close()
        return rasterio.open(name)
    except RasterioError as error:
        advice = (
            "its server cannot be reached or refuses, or it is not a raster. Check the address "
            "and your connection."
            if is_remote(name)
            else "it is missing, damaged or not a raster. Check the path, or export it as a "
            "GeoTIFF."
        )
        message = f"Cannot open the image '{source_title(name)}': {advice} {hint}"
        raise UserError(message.strip()) from error


def cut_short(name: str) -> UserError:
    """Returns the error for a raster that opens, but cannot be read to its end."""
    advice = (
        "the connection failed, or the file is damaged. Try again, or download the file first."
        if is_remote(name)
        else "it is damaged or cut short, or a file that it refers to is missing. Copy or "
        "download it again."
    )
    return UserError(f"Cannot read all of the image '{source_title(name)}': {advice}")
