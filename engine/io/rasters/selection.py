"""Chooses the tiles of an image from all that a provider ships, and ranks them."""

from __future__ import annotations

import math
import re
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from itertools import takewhile

import numpy as np

from ....spec.errors import UserError
from ....spec.urls import source_title, without_secrets
from ...runtime.remote_file import MAX_REQUESTS
from .files import gdal_name, rasters_in
from .georeferencing import NotImagery
from .handles import DatasetPool
from .remote_tiles import RemoteTile
from .source import RasterSource, cached_address
from .tiles import Tile

MAX_TILES = 50_000
# Files that lie beside the picture, and could pass for it. NED and CIR are false colour.
_BY_PRODUCTS = {
    *("browse", "preview", "quicklook", "thumb", "thumbnail", "hillshade"),
    *("dsm", "dtm", "udm", "ndvi", "ned", "cir"),
}
# A tile is left out if it is coarser than this, and also this many times coarser than the finest.
_COARSE_M, _MAX_COARSENESS = 1.2, 2.5
_FINE_M = 0.5  # the models gain nothing from finer pixels


@dataclass(frozen=True)
class Selection:
    """The rasters of an image."""

    tiles: list[Tile]  # the best first
    left_out: list[str]  # the paths of the others
    in_folders: set[str]  # the names of the tiles that the user did not name one by one


def words_in(path: str) -> set[str]:
    """Returns the words of a path in lower case: 'a/PostEvent_2' has a, post and event."""
    plain = unicodedata.normalize("NFKD", path).encode("ascii", "ignore").decode()
    return {each.lower() for each in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", plain)}


def select_tiles(source: RasterSource, pool: DatasetPool) -> Selection:
    """Opens the source's rasters, and keeps those that show the ground in the most detail."""
    paths, in_folders = _listed(source)
    pictures = [name for name in paths if not words_in(source_title(name)) & _BY_PRODUCTS]
    names = pictures or list(paths)

    def opened(name: str) -> Tile | NotImagery:
        try:
            return (RemoteTile if cached_address(name) else Tile)(name, paths[name], source, pool)
        except NotImagery as refusal:
            return refusal

    with ThreadPoolExecutor(MAX_REQUESTS) as threads:  # it starts none until it has work
        found = list((threads.map if all(map(cached_address, names)) else map)(opened, names))
    if not (tiles := [each for each in found if isinstance(each, Tile)]):
        raise next(each for each in found if isinstance(each, NotImagery))
    # One band of fractions, beside other rasters, holds heights or an index.
    tiles = [each for each in tiles if not (each.is_grey and each.dtype.kind == "f")] or tiles
    no_masks = [each for each in tiles if not (each.is_grey and each.dtype == np.uint8)] or tiles
    limit_m = max(_COARSE_M, _MAX_COARSENESS * min(each.grid.pixel_m for each in no_masks))
    tiles = sorted((each for each in tiles if each.grid.pixel_m <= limit_m), key=_rank)
    used = {each.name for each in tiles}
    return Selection(tiles, [path for name, path in paths.items() if name not in used], in_folders)


def _listed(source: RasterSource) -> tuple[dict[str, str], set[str]]:
    """Returns each raster's path, from where the given names differ, and those in folders."""
    given = [without_secrets(each).replace("\\", "/").rstrip("/") for each in source.names]
    folders = zip(*(each.split("/")[:-1] for each in given))
    start = sum(len(each[0]) + 1 for each in takewhile(lambda n: len(set(n)) == 1, folders))
    paths, in_folders = {}, set()
    for name, path in zip(source.names, given):
        inside = rasters_in(name)
        if inside is None:
            paths[gdal_name(name)] = path[start:]
        elif inside:
            # A folder that is given alone is often named for the event, and not for its images.
            folder = f"{path[start:]}/" if len(given) > 1 else ""
            paths |= {each: folder + member for each, member in inside.items()}
            in_folders |= set(inside)
        else:
            raise UserError(
                f"'{source_title(name)}' holds no images. Give a raster, or a folder of GeoTIFF, "
                "JPEG or PNG tiles."
            )
    if len(paths) > MAX_TILES:
        raise UserError(
            f"'{source.title}' holds {len(paths):,} images, and the limit is {MAX_TILES:,}. Give "
            "only the tiles of your area."
        )
    return paths, in_folders


def _rank(tile: Tile) -> tuple[object, ...]:
    """Colour comes first, then detail, then the newest, then what the provider made for the eye."""
    coarseness = max(round(math.log2(tile.grid.pixel_m / _FINE_M)), 0)
    age = date.max - (tile.date or date.min)
    is_vrt = tile.name.lower().endswith(".vrt")  # it probably joins the tiles beside it
    fineness = round(2 * math.log2(tile.grid.pixel_m))
    return tile.is_grey, coarseness, age, tile.dtype != np.uint8, fineness, is_vrt
