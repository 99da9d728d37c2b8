"""Reads a folder in xBD's layout: `images/<tile>_{pre,post}_disaster.*` and `labels/*.json`."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import shapely
from pyproj import CRS

from ...spec.errors import UserError
from ...spec.grades import parse_grade
from ..footprints import Footprints
from ..imagery import RasterSource
from ..windows import LON_LAT, Affines, Geometries
from .examples import Example
from .scenes import SceneSource

_LABEL_ENDING = "_post_disaster.json"
_IMAGE_SUFFIXES = (".png", ".tif", ".tiff", ".jpg")
_USUAL_PIXEL_M = 0.47
_METRES = CRS.from_epsg(3857)  # true metres at its origin, where tiles without a place are put
_TILE_ATTRIBUTES = ("disaster_type", "sensor", "off_nadir_angle", "sun_elevation")


def is_xbd(folder: Path) -> bool:
    return any(folder.glob(f"labels/*{_LABEL_ENDING}"))


def read_xbd(folder: Path, split: str | None) -> Iterator[Example]:
    for path in sorted(folder.glob(f"labels/*{_LABEL_ENDING}")):
        try:
            yield from _read_tile(path, split)
        except (ValueError, LookupError, TypeError, shapely.errors.GEOSException) as error:
            raise UserError(
                f"'{path}' is not a valid xBD label file. Restore or remove it."
            ) from error


def _read_tile(path: Path, split: str | None) -> Iterator[Example]:
    tile = path.name.removesuffix(_LABEL_ENDING)
    document = json.loads(path.read_bytes())
    buildings, metadata = document["features"]["xy"], document.get("metadata", {})
    if not buildings:
        return
    post, pre = (_image(path.parents[1], tile, date) for date in ("post", "pre"))
    if not post:
        raise UserError(f"'{path}' has no post-event image. Add it, or remove the label file.")
    outlines_px = shapely.from_wkt([building["wkt"] for building in buildings])
    crs, to_map = _placement(outlines_px, document["features"].get("lng_lat", []), metadata)
    outlines = Affines(np.tile(np.reshape(tuple(to_map), (3, 3)), (len(buildings), 1, 1))).apply(
        outlines_px
    )
    source = SceneSource(
        RasterSource(str(post), crs.to_wkt(), to_map),
        RasterSource(str(pre), crs.to_wkt(), to_map) if pre else None,
        Footprints(shapely.to_wkb(outlines), crs, tile),
    )
    event = tile.rpartition("_")[0] or tile
    attributes = {name: metadata[name] for name in _TILE_ATTRIBUTES if name in metadata}
    areas_m2 = source.footprints.areas_m2()
    for key, building in enumerate(buildings):
        grade = parse_grade(building["properties"].get("subtype"), f"'{path}'")
        if grade is not None:
            own = {**attributes, "area_m2": float(areas_m2[key])}
            yield Example(source, key, f"{tile}/{key}", grade, event, split, tile, bool(pre), own)


def _image(folder: Path, tile: str, date: str) -> Path | None:
    paths = (folder / "images" / f"{tile}_{date}_disaster{suffix}" for suffix in _IMAGE_SUFFIXES)
    return next((path for path in paths if path.exists()), None)


def _placement(
    outlines_px: Geometries, in_degrees: list[dict[str, Any]], metadata: dict[str, Any]
) -> tuple[CRS, rasterio.Affine]:
    """Places a tile by its outlines, which are given in both pixels and degrees.

    The images are no help: the public ones are PNGs.
    """
    pixels = shapely.get_coordinates(outlines_px)
    degrees = shapely.get_coordinates(shapely.from_wkt([each["wkt"] for each in in_degrees]))
    if len(degrees) == len(pixels):
        fit = np.linalg.lstsq(np.c_[pixels, np.ones(len(pixels))], degrees, rcond=None)[0]
        return LON_LAT, rasterio.Affine(*fit.T.ravel())
    pixel_m = _USUAL_PIXEL_M * metadata.get("original_width", 1024) / metadata.get("width", 1024)
    return _METRES, rasterio.Affine.scale(pixel_m, -pixel_m)
