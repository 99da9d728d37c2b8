"""Steps through ranked hotspots or photos, with each clean picture beside its heat."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFeatureRequest,
    QgsRasterLayer,
    QgsRasterProjector,
    QgsRectangle,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QObject, Qt
from qgis.PyQt.QtGui import QImage, QImageReader, QPainter

from ..viewer.pictures import Loader, Pair, PictureCache, decoded

_AHEAD, _BATCH = 6, 3
_TITLES = ("Clean", "Heat: red looks most damaged")
_MIN_WIDTH_M, _CONTEXT, _METRES_PER_DEGREE = 90, 1.8, 111_000
_MAX_PICTURE_PX = 1400


class Tour(QObject):
    """The features of a layer by their rank, and the one that is on show."""

    def __init__(
        self, parent: QObject, layer: QgsVectorLayer, load: Loader, describe: Callable[[Any], str]
    ) -> None:
        super().__init__(parent)
        self.layer, self._describe, self._position = layer, describe, 0
        request = QgsFeatureRequest().setFilterExpression('"rank" IS NOT NULL').addOrderBy("rank")
        request.setSubsetOfAttributes(["rank"], layer.fields())
        self.ids = [each.id() for each in layer.getFeatures(request)]
        self.pictures = PictureCache(self, load, _BATCH)

    @property
    def feature_id(self) -> int:
        """The id of the feature on show."""
        return int(self.ids[self._position])

    @property
    def caption(self) -> str:
        words = self._describe(self.layer.getFeature(self.feature_id))
        return f"{self._position + 1:,} of {len(self.ids):,}. {words}"

    def step(self, by: int) -> None:
        """Goes forward or back, and fetches the next pictures."""
        self._position = min(max(self._position + by, 0), len(self.ids) - 1)
        self.pictures.want([self.feature_id], self.ids[self._position :][:_AHEAD])


def hotspot_tour(
    parent: QObject, hotspots: QgsVectorLayer, images: list[QgsRasterLayer], heat: QgsRasterLayer
) -> Tour:
    """Returns the tour of a heatmap's hotspots."""

    def load(ids: list[int]) -> Callable[[Any], list[Pair]]:
        shapes, crs = list(map(hotspots.getGeometry, ids)), hotspots.crs()
        clean, hot = [_Reader(each, crs) for each in reversed(images)], _Reader(heat, crs)
        return lambda _: [_hotspot(each, crs.isGeographic(), clean, hot) for each in shapes]

    return Tour(parent, hotspots, load, lambda n: f"This hotspot covers {n['area_m2']:,.0f} m².")


def photo_tour(parent: QObject, photos: QgsVectorLayer, folder: Path) -> Tour:
    """Returns the tour of ranked photos, whose files are in the folder."""

    def load(ids: list[int]) -> Callable[[Any], list[Pair]]:
        found = [(folder / n["photo"], n["overlay"]) for n in map(photos.getFeature, ids)]
        return lambda _: [Pair(_photo(path), decoded(heat), _TITLES) for path, heat in found]

    def describe(feature: Any) -> str:
        return f"{feature['photo']}: {'likely damage' if feature['anomalous'] else 'looks normal'}."

    return Tour(parent, photos, load, describe)


class _Reader:
    """Draws part of a raster layer in a CRS. Make it on the main thread, and use it on any."""

    def __init__(self, layer: QgsRasterLayer, crs: QgsCoordinateReferenceSystem) -> None:
        self._provider, self._renderer = layer.dataProvider().clone(), layer.renderer().clone()
        self._renderer.setInput(self._provider)
        self._projector = QgsRasterProjector()
        self._projector.setCrs(layer.crs(), crs, layer.transformContext())
        self._projector.setInput(self._renderer)
        has_grid = self._provider.xSize() and layer.crs() == crs
        self._pixel = layer.rasterUnitsPerPixelY() if has_grid else 0

    def picture(self, box: QgsRectangle) -> QImage:
        side = min(box.height() / self._pixel if self._pixel else math.inf, _MAX_PICTURE_PX / 2)
        return self._projector.block(1, box, math.ceil(side), math.ceil(side)).image()


def _hotspot(shape: Any, is_geographic: bool, clean: list[_Reader], hot: _Reader) -> Pair:
    bounds = shape.boundingBox()
    aspect = 1 / math.cos(math.radians(bounds.center().y())) if is_geographic else 1
    least = _MIN_WIDTH_M / (_METRES_PER_DEGREE if is_geographic else 1)
    side = _CONTEXT * max(1.2 * bounds.width() / aspect, 1.2 * bounds.height(), least)
    box = QgsRectangle.fromCenterAndSize(bounds.center(), side * aspect, side)
    picture = reduce(_overlaid, [each.picture(box) for each in clean])
    rings = [
        [((n.x() - box.xMinimum()) / box.width(), (box.yMaximum() - n.y()) / side) for n in ring]
        for part in shape.asGeometryCollection()
        for ring in part.asPolygon()
    ]
    return Pair(picture, _overlaid(picture, hot.picture(box)), _TITLES, rings, focus=1 / _CONTEXT)


def _overlaid(lower: QImage, upper: QImage) -> QImage:
    both = lower.copy()
    painter = QPainter(both)
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    painter.drawImage(both.rect(), upper)
    painter.end()
    return both


def _photo(path: Path) -> QImage | None:
    reader = QImageReader(str(path))
    reader.setAutoTransform(True)
    size = reader.size()
    if max(size.width(), size.height()) > _MAX_PICTURE_PX:
        limit = (_MAX_PICTURE_PX, _MAX_PICTURE_PX, Qt.AspectRatioMode.KeepAspectRatio)
        reader.setScaledSize(size.scaled(*limit))
    picture = reader.read()
    return None if picture.isNull() else picture
