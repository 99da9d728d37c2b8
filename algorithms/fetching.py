"""Copies the needed blocks of a layer that only QGIS can read into a file that the engine can."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsDistanceArea,
    QgsFeature,
    QgsGeometry,
    QgsPointXY,
    QgsProcessingFeedback,
    QgsRasterLayer,
    QgsRectangle,
    QgsReferencedGeometry,
)

from ..spec.cards import read_description
from ..spec.errors import UserError
from ..spec.shared_parameters import MANY_TILES
from .compat import TransformError
from .features import crs_wkt
from .tile_requests import ReplyLog, TileRequests

MEGABYTES_PER_TILE = 0.025  # as JPEG
_BLOCK_PX = 256
_USUAL_PIXEL_M, _MIN_PIXEL_M = 0.5, 0.15
_MAX_COARSENESS = 1.3  # the first zoom level with pixels up to this many times the model's is taken
_MARGIN_M = 50  # holds a crop's context, and room to align it
_MAX_FOOTPRINT_M = 2000
_AREA_BOX_M = 100
_STEPS_PER_OUTLINE = 200  # a straight side is curved in another CRS
_MAX_BLOCKS, _MAX_SIDE_BLOCKS = 200_000, 4000
_MAX_RUN_BLOCKS = 8


@dataclass(frozen=True)
class _Plan:
    pixel: float  # in the units of the layer's CRS
    blocks: list[tuple[int, int]]  # column and row, from the corner of the layer's extent
    may_be_coarser: bool  # the next zoom level is still good enough to fill a gap


def metres_per_unit(
    crs: QgsCoordinateReferenceSystem, place: QgsPointXY, context: QgsCoordinateTransformContext
) -> float:
    """Returns the metres on the ground of one unit northward, or 0 if the place is off the CRS."""
    ruler, step = QgsDistanceArea(), 1e-4 if crs.isGeographic() else 10.0
    ruler.setSourceCrs(crs, context)
    ruler.setEllipsoid("WGS84")
    try:
        return float(ruler.measureLine(place, QgsPointXY(place.x(), place.y() + step)) / step)
    except TransformError:
        return 0.0


class LayerCopier:
    """Copies a layer into a GeoTIFF, with the layer's own authentication.

    Make it on the main thread. It then works on any thread.
    """

    def __init__(self, layer: QgsRasterLayer, context: QgsCoordinateTransformContext) -> None:
        self.title, self._crs, self._context = layer.name(), layer.crs(), context
        self._extent = QgsRectangle(layer.extent())
        self._resolutions = sorted(layer.dataProvider().nativeResolutions(), reverse=True)
        self._provider: Any = layer.dataProvider().clone()
        self._is_remote, self._replies = "http" in layer.source(), ReplyLog()
        self._renderer: Any = None
        if self._provider.dataType(1) not in (
            Qgis.DataType.ARGB32,
            Qgis.DataType.ARGB32_Premultiplied,
        ):
            self._renderer = layer.renderer().clone()
            self._renderer.setInput(self._provider)
            self._renderer.setOpacity(1)
            self._resolutions = [layer.rasterUnitsPerPixelX() * 2**n for n in range(8, -1, -1)]

    def around(
        self, features: Iterable[QgsFeature], crs: QgsCoordinateReferenceSystem
    ) -> list[QgsRectangle]:
        """Returns the box of each feature, in the layer's CRS."""
        transform, boxes = QgsCoordinateTransform(crs, self._crs, self._context), []
        for feature in filter(QgsFeature.hasGeometry, features):
            box = feature.geometry().boundingBox()
            try:
                corners = [(box.xMinimum(), box.yMinimum()), (box.xMaximum(), box.yMaximum())]
                boxes.append(QgsRectangle(*(transform.transform(QgsPointXY(*n)) for n in corners)))
            except TransformError:
                continue
        return boxes

    def within(self, boxes: list[QgsRectangle], area: QgsReferencedGeometry) -> list[QgsRectangle]:
        """Returns those boxes, in the layer's CRS, that reach into an area."""
        outline = self._placed(area)
        if outline.isEmpty():
            return []
        engine = QgsGeometry.createGeometryEngine(outline.constGet())
        engine.prepareGeometry()
        shapes = map(QgsGeometry.fromRect, boxes)
        return [box for box, shape in zip(boxes, shapes) if engine.intersects(shape.constGet())]

    def covering(self, area: QgsReferencedGeometry) -> list[QgsRectangle]:
        """Returns boxes of the size of large buildings that cover an area, in the layer's CRS."""
        whole = self._placed(area).boundingBox().intersect(self._extent)
        unit_m = metres_per_unit(self._crs, whole.center(), self._context)
        if whole.isEmpty() or not unit_m > 0:
            return []
        side, west, north = _AREA_BOX_M / unit_m, self._extent.xMinimum(), self._extent.yMaximum()
        corners = (
            (west + column * side, north - row * side)
            for column, row in self._blocks([whole], side)
        )
        return self.within([QgsRectangle(x, y - side, x + side, y) for x, y in corners], area)

    def _placed(self, area: QgsReferencedGeometry) -> QgsGeometry:
        """Returns an area in the layer's CRS, or nothing if it lies off that CRS."""
        outline = area.densifyByDistance(area.length() / _STEPS_PER_OUTLINE)
        try:
            outline.transform(QgsCoordinateTransform(area.crs(), self._crs, self._context))
        except TransformError:
            return QgsGeometry()
        return outline

    def tile_count(self, boxes: list[QgsRectangle] | None, model: str | None = None) -> int:
        """Returns about how many tiles `copy` would download. It is 0 for a local layer."""
        return len(self._plan(boxes, _pixel_m_of(model)).blocks) if self._is_remote else 0

    def copy(
        self,
        boxes: list[QgsRectangle] | None,
        folder: Path,
        feedback: QgsProcessingFeedback,
        model: str | None = None,
        max_tiles: int = MANY_TILES,
    ) -> str:
        """Writes the layer around these boxes, or all of it, at the model's resolution.

        Returns the path of the GeoTIFF. What the server fails to give is no-data, with a warning.
        """
        from osgeo import gdal

        plan = self._plan(boxes, _pixel_m_of(model))
        blocks, side = plan.blocks, plan.pixel * _BLOCK_PX
        if self._is_remote and len(blocks) > max_tiles:
            raise UserError(
                f"This needs {len(blocks):,} tiles of '{self.title}', about "
                f"{len(blocks) * MEGABYTES_PER_TILE:,.0f} MB, and the limit is {max_tiles:,}. "
                f"Choose a smaller area, or set MAX_TILES to {len(blocks)} to download them all."
            )
        left, top = (min(each) for each in zip(*blocks))
        width, height = (max(each) + 1 - low for each, low in zip(zip(*blocks), (left, top)))
        self._require(max(width, height) <= _MAX_SIDE_BLOCKS)

        path = folder / f"{''.join(n if n.isalnum() else ' ' for n in self.title)[:80]}.tif"
        options = ["TILED=YES", "SPARSE_OK=YES", "BIGTIFF=YES", "PHOTOMETRIC=RGB", "ALPHA=YES"]
        size = (width * _BLOCK_PX, height * _BLOCK_PX, 4, gdal.GDT_Byte)
        raster = gdal.GetDriverByName("GTiff").Create(str(path), *size, [*options, "COMPRESS=LZW"])
        west, north = self._extent.xMinimum() + left * side, self._extent.yMaximum() - top * side
        raster.SetProjection(crs_wkt(self._crs))
        raster.SetGeoTransform((west, plan.pixel, 0, north, 0, -plan.pixel))

        feedback.setProgressText(f"Fetching {len(blocks):,} tiles of '{self.title}'")
        source, done = self._renderer or self._provider, 0
        requests = TileRequests(self.title, source, self._replies, feedback)
        try:
            with self._replies.listening():
                for column, row, count in _runs([(x - left, y - top) for x, y in blocks]):
                    x, y, width_px = west + column * side, north - row * side, count * _BLOCK_PX
                    box = QgsRectangle(x, y - side, x + count * side, y)
                    pixels = requests.pixels(box, width_px, _BLOCK_PX, plan.may_be_coarser)
                    place = (column * _BLOCK_PX, row * _BLOCK_PX, width_px, _BLOCK_PX)
                    spacing = {"buf_pixel_space": 4, "buf_line_space": 4 * width_px}
                    if raster.WriteRaster(*place, pixels, buf_band_space=1, **spacing):
                        raise OSError(gdal.GetLastErrorMsg())
                    done += count
                    feedback.setProgress(100 * done / len(blocks))
        finally:
            del raster  # this closes the file
        requests.finish()
        return str(path)

    def _plan(self, boxes: list[QgsRectangle] | None, model_pixel_m: float) -> _Plan:
        wanted = [
            each
            for each in ([self._extent] if boxes is None else boxes)
            if self._extent.intersects(each)
        ]
        middle = (wanted or [self._extent])[len(wanted) // 2].center()
        unit_m = metres_per_unit(self._crs, middle, self._context)
        if not (wanted and unit_m > 0):
            message = "The footprints or the area miss the layer '{}'. Check where they are."
            raise UserError(message.format(self.title))
        ideal = model_pixel_m / unit_m
        fine = [each for each in self._resolutions if each <= _MAX_COARSENESS * ideal]
        pixel = (fine or self._resolutions[-1:] or [ideal])[0]
        if boxes:
            wanted = [
                each.buffered(_MARGIN_M / unit_m + max(each.width(), each.height()) * 0.6)
                for each in wanted
                if max(each.width(), each.height()) * unit_m <= _MAX_FOOTPRINT_M
            ]
        blocks = self._blocks(wanted, pixel * _BLOCK_PX)
        return _Plan(pixel, blocks, self._is_remote and pixel <= _MAX_COARSENESS * ideal)

    def _blocks(self, boxes: list[QgsRectangle], side: float) -> list[tuple[int, int]]:
        west, north = self._extent.xMinimum(), self._extent.yMaximum()
        blocks: set[tuple[int, int]] = set()
        for box in boxes:
            columns = range(
                int((box.xMinimum() - west) // side), math.ceil((box.xMaximum() - west) / side)
            )
            rows = range(
                int((north - box.yMaximum()) // side), math.ceil((north - box.yMinimum()) / side)
            )
            self._require(len(blocks) + len(columns) * len(rows) <= _MAX_BLOCKS)
            blocks.update(product(columns, rows))
        self._require(bool(blocks))
        return sorted(blocks, key=lambda block: block[::-1])

    def _require(self, fits: bool) -> None:
        if not fits:
            message = (
                "The area wanted of the layer '{}' is too large to fetch. Choose fewer buildings, "
                "or save the area that you need with Export > Save As."
            )
            raise UserError(message.format(self.title))


def _pixel_m_of(model: str | None) -> float:
    """Returns the finest pixels that a model makes use of: those of its crops or its training."""
    if not model:
        return _USUAL_PIXEL_M
    description = read_description(model)
    rule, data = description["crop_rule"], description["card"].get("data", [])
    learned_m = min((each["pixel_m"][0] for each in data if each.get("pixel_m")), default=0)
    return float(min(max(rule["min_m"] / rule["size_px"], learned_m, _MIN_PIXEL_M), _USUAL_PIXEL_M))


def _runs(blocks: list[tuple[int, int]]) -> list[list[int]]:
    """Joins neighbours in a row, as column, row and count. QGIS fetches a run's tiles at once."""
    runs: list[list[int]] = []
    for column, row in blocks:
        if runs and runs[-1] == [column - runs[-1][2], row, min(runs[-1][2], _MAX_RUN_BLOCKS - 1)]:
            runs[-1][2] += 1
        else:
            runs.append([column, row, 1])
    return runs
