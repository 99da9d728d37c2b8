"""Works out what each page shows, and writes that to working files. It needs no main thread."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from string import ascii_uppercase

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsFeature,
    QgsFeatureRequest,
    QgsField,
    QgsFields,
    QgsGeometry,
    QgsMapSettings,
    QgsPoint,
    QgsPointXY,
    QgsProcessingFeedback,
    QgsRasterLayer,
    QgsRectangle,
    QgsVectorFileWriter,
    QgsVectorLayer,
    QgsVectorLayerFeatureSource,
    QgsWkbTypes,
)
from qgis.PyQt.QtCore import QSizeF

from ...spec.errors import UserError
from ...spec.jobs.map import MAX_ZONE_PAGES
from ...spec.situation import Figures, worst_first
from ...spec.staging import unwritable
from ...spec.stored_totals import StoredTotals
from ..compat import FIELD_TYPES
from .buildings import NO_GRADE, Building, BuildingReader, Sample, Thinning, worst_places
from .imagery import render_backdrop

MM_PER_INCH = 25.4
MAX_DPI = 200
_MAX_PIXELS = 24e6  # of all pages together, which a PDF stores in about 13 MB
_MIN_SCALE, _MARGIN = 1000, 1.04
_ROUND_SCALES = (1, 1.1, 1.25, 1.4, 1.6, 1.8, 2, 2.25, 2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 8, 9, 10)
_CELL_MM = 5
_POINT_SIZE_M = 10  # of a building that is only a point
_MIN_OUTLINE_MM = 1.1  # smaller buildings are drawn as dots
_CLOSE_UP_M, _CLOSE_UP_BUILDINGS = 80, 7  # the least width of a close-up, in metres and buildings


@dataclass(frozen=True)
class Frames:
    """What a template has room for."""

    map_mm: QSizeF
    close_ups: int
    close_up_aspect: float  # the height for a width of 1


@dataclass(frozen=True)
class Page:
    """One page. Its rectangles are in the CRS of the whole map."""

    figures: Figures
    is_zone: bool
    extent: QgsRectangle
    close_ups: list[QgsRectangle]
    package: Path  # a GeoPackage with a table for each layer that `layers.py` styles
    backdrop: Path
    drawn: int  # the number of buildings
    thinning: Thinning
    building_mm: float  # the usual width of a building on the paper; 0 if that is too small


class ZoneReader:
    """Make it on the layer's thread. It then reads on any."""

    def __init__(self, layer: QgsVectorLayer) -> None:
        self._source, self.fields = QgsVectorLayerFeatureSource(layer), layer.fields()

    def read(
        self, crs: QgsCoordinateReferenceSystem, context: QgsCoordinateTransformContext
    ) -> list[QgsFeature]:
        """Returns the zones in this CRS, in the layer's order."""
        return list(self._source.getFeatures(QgsFeatureRequest().setDestinationCrs(crs, context)))


class PagePlanner:
    """Plans the overview, and the pages of the worst zones."""

    def __init__(
        self,
        totals: StoredTotals,
        buildings: BuildingReader,
        zones: ZoneReader,
        context: QgsCoordinateTransformContext,
        feedback: QgsProcessingFeedback,
    ) -> None:
        self._totals, self._buildings, self._zone_fields = totals, buildings, zones.fields
        self._context, self._feedback = context, feedback
        self.crs = buildings.utm_zone(feedback)
        self.everything = buildings.read(self.crs, None, feedback)
        self._zones = zones.read(self.crs, context)
        self._analysed = self._analysed_area()
        self.dpi = MAX_DPI

    def plan(
        self, frames: Frames, images: Sequence[QgsRasterLayer], folder: Path, *, zone_pages: bool
    ) -> Iterator[Page]:
        """Yields the pages, and sets `dpi` so that all of them fit in one PDF."""
        zones = self._worst_zones() if zone_pages else []
        inches = frames.map_mm.width() * frames.map_mm.height() / MM_PER_INCH**2
        self.dpi = min(MAX_DPI, int(math.sqrt(_MAX_PIXELS / inches / (len(zones) + 1))))
        for number, zone in enumerate([None, *zones]):
            self._feedback.setProgressText(f"Preparing page {number + 1} of {len(zones) + 1}")
            self._feedback.setProgress(100 * number / (len(zones) + 1))
            yield self._page(zone, frames, images, folder / f"page-{number + 1}.gpkg")

    def _worst_zones(self) -> list[int]:
        figures = self._totals["situation"]["zones"]
        index = {id(each): number for number, each in enumerate(figures)}
        worst = [index[id(each)] for each in worst_first(figures) if each["assessed"]]
        if len(worst) > MAX_ZONE_PAGES:
            self._feedback.pushWarning(
                f"Only the worst {MAX_ZONE_PAGES} of {len(worst):,} zones have a page, so that "
                "the PDF stays small enough to send. To map others, filter your layer of zones."
            )
        return worst[:MAX_ZONE_PAGES]

    def _analysed_area(self) -> QgsGeometry:
        """The area that the damage layer records, or else the ground among graded buildings."""
        degrees = QgsCoordinateReferenceSystem("EPSG:4326")
        if area := QgsGeometry.fromWkt(self._totals["situation"]["area"]):
            area = area.densifyByCount(4)
            area.transform(QgsCoordinateTransform(degrees, self.crs, self._context))
            return area.makeValid()
        graded = [each.centre for each in self.everything.buildings if each.grade != NO_GRADE]
        hull = QgsGeometry.fromMultiPointXY(graded).convexHull()
        margin_m = max(20, 2 * self.everything.usual_size_m, hull.length() / 400)
        return hull.buffer(margin_m, 4)

    def _page(
        self, zone: int | None, frames: Frames, images: Sequence[QgsRasterLayer], package: Path
    ) -> Page:
        situation = self._totals["situation"]
        outline = self._analysed if zone is None else self._zones[zone].geometry().makeValid()
        part = outline.intersection(self._analysed)
        extent = _framed((outline if part.isEmpty() else part).boundingBox(), frames.map_mm)
        metres_per_mm = extent.width() / frames.map_mm.width()
        backdrop = package.with_suffix(".png")
        seen = render_backdrop(self._settings(extent, frames, images), backdrop, self._feedback)
        if seen.isEmpty() and zone is None:
            raise UserError(
                "IMAGE shows nothing where the graded buildings are. Give the post-event image "
                "that they were assessed on."
            )
        sample = self.everything if zone is None else self._read(extent)
        size_m = sample.usual_size_m
        width_m = max(_CLOSE_UP_M, _CLOSE_UP_BUILDINGS * size_m)
        own = list(compress(sample.buildings, _are_inside(sample.buildings, outline)))
        places = worst_places(own, width_m, frames.close_ups)
        close_ups = [_on_image(n, width_m, width_m * frames.close_up_aspect, seen) for n in places]
        building_mm = (size_m or _POINT_SIZE_M) / metres_per_mm
        is_far = building_mm < _MIN_OUTLINE_MM or sample.thinning.step > 1
        tables = _Tables(package, self.crs, self._context)
        tables.add_buildings("buildings", sample.buildings, as_dots=is_far or not size_m)
        near = [each for box in close_ups for each in self._read(box).buildings]
        tables.add_buildings("close_up_buildings", near, as_dots=not size_m)
        frames_drawn = zip(map(QgsGeometry.fromRect, close_ups), ascii_uppercase)
        tables.add("close_ups", "MultiPolygon", frames_drawn, str)
        analysed = self._analysed.intersection(_with_buildings(seen, sample, metres_per_mm))
        tables.add(
            "not_analysed", "MultiPolygon", [(QgsGeometry.fromRect(extent).difference(analysed), 0)]
        )
        tables.add("subject", "MultiPolygon", [(outline.simplify(metres_per_mm / 10), 0)])
        tables.add_features(
            "zones", "MultiPolygon", self._zone_fields, self._zones_in(extent, metres_per_mm)
        )
        return Page(
            situation["whole"] if zone is None else situation["zones"][zone],
            zone is not None,
            extent,
            close_ups,
            package,
            backdrop,
            len(sample.buildings),
            sample.thinning,
            0 if is_far else building_mm,
        )

    def _settings(
        self, extent: QgsRectangle, frames: Frames, images: Sequence[QgsRasterLayer]
    ) -> QgsMapSettings:
        settings = QgsMapSettings()
        settings.setDestinationCrs(self.crs)
        settings.setTransformContext(self._context)
        settings.setOutputSize((frames.map_mm * self.dpi / MM_PER_INCH).toSize())
        settings.setOutputDpi(self.dpi)
        settings.setExtent(extent)
        settings.setLayers(images)
        return settings

    def _read(self, box: QgsRectangle) -> Sample:
        return self._buildings.read(self.crs, box, self._feedback)

    def _zones_in(self, extent: QgsRectangle, metres_per_mm: float) -> Iterator[QgsFeature]:
        """Yields the zones in view, without detail that the paper cannot show."""
        around = extent.scaled(1.5)
        for zone in self._zones:
            if zone.geometry().boundingBoxIntersects(around):
                copy = QgsFeature(zone)
                copy.setGeometry(zone.geometry().clipped(around).simplify(metres_per_mm / 8))
                yield copy


class _Tables:
    """Writes the tables of one GeoPackage."""

    def __init__(
        self, path: Path, crs: QgsCoordinateReferenceSystem, context: QgsCoordinateTransformContext
    ) -> None:
        self._path, self._crs, self._context = path, crs, context

    def add_buildings(self, table: str, buildings: Sequence[Building], *, as_dots: bool) -> None:
        rows = (
            (QgsGeometry.fromPointXY(each.centre) if as_dots else each.outline, each.grade)
            for each in buildings
        )
        self.add(table, "Point" if as_dots else "MultiPolygon", rows)

    def add(
        self, table: str, kind: str, rows: Iterable[tuple[QgsGeometry, object]], of: type = int
    ) -> None:
        """Writes geometries, each with one `value`."""
        fields, features = QgsFields(), []
        fields.append(QgsField("value", FIELD_TYPES[of]))
        for geometry, value in rows:
            features.append(QgsFeature(fields))
            features[-1].setGeometry(geometry)
            features[-1].setAttributes([value])
        self.add_features(table, kind, fields, features)

    def add_features(
        self, table: str, kind: str, fields: QgsFields, features: Iterable[QgsFeature]
    ) -> None:
        options, wkb_type = QgsVectorFileWriter.SaveVectorOptions(), QgsWkbTypes.parseType(kind)
        options.layerName, options.layerOptions = table, ["FID=drawn_id", "SPATIAL_INDEX=NO"]
        if self._path.exists():
            actions = QgsVectorFileWriter.ActionOnExistingFile
            options.actionOnExistingFile = actions.CreateOrOverwriteLayer
        writer = QgsVectorFileWriter.create(
            str(self._path), fields, wkb_type, self._crs, self._context, options
        )
        for feature in features:
            geometry = feature.geometry()
            if QgsWkbTypes.geometryType(wkb_type) != geometry.type():
                geometry.convertGeometryCollectionToSubclass(QgsWkbTypes.geometryType(wkb_type))
            if QgsWkbTypes.geometryType(wkb_type) == geometry.type() and not geometry.isEmpty():
                feature.setGeometry(geometry.coerceToType(wkb_type)[0])
                writer.addFeature(feature)
        if not writer.flushBuffer() or writer.errorMessage():
            raise unwritable(self._path, writer.errorMessage())


def _are_inside(buildings: Sequence[Building], outline: QgsGeometry) -> list[bool]:
    engine = QgsGeometry.createGeometryEngine(outline.constGet())
    engine.prepareGeometry()
    return [engine.intersects(QgsPoint(each.centre.x(), each.centre.y())) for each in buildings]


def _with_buildings(seen: QgsGeometry, sample: Sample, metres_per_mm: float) -> QgsGeometry:
    """Adds to the ground on the image that around the buildings which another image graded."""
    graded = [each for each in sample.buildings if each.grade != NO_GRADE]
    size_m, on_image = _CELL_MM * metres_per_mm, seen.buffer(2 * metres_per_mm, 1)
    cells = {
        (each.centre.x() // size_m * size_m, each.centre.y() // size_m * size_m)
        for each, is_seen in zip(graded, _are_inside(graded, on_image))
        if not is_seen
    }
    squares = (QgsRectangle(x, y, x + size_m, y + size_m) for x, y in cells)
    return QgsGeometry.unaryUnion([seen, *map(QgsGeometry.fromRect, squares)])


def _on_image(centre: QgsPointXY, width: float, height: float, seen: QgsGeometry) -> QgsRectangle:
    """Returns a rectangle around the centre, moved inward where it would leave the image."""
    x, y = centre.x(), centre.y()
    for part in seen.asGeometryCollection():
        if part.contains(centre):
            box = part.boundingBox()
            x = min(max(x, box.xMinimum() + width / 2), box.xMaximum() - width / 2)
            y = min(max(y, box.yMinimum() + height / 2), box.yMaximum() - height / 2)
    return QgsRectangle.fromCenterAndSize(QgsPointXY(x, y), width, height)


def _framed(box: QgsRectangle, frame_mm: QSizeF) -> QgsRectangle:
    """Returns the extent that shows the box in the frame, at a round scale."""
    exact = 1000 * _MARGIN * max(box.width() / frame_mm.width(), box.height() / frame_mm.height())
    exact = max(exact, _MIN_SCALE)
    power = 10 ** math.floor(math.log10(exact))
    size_m = frame_mm * next(power * each for each in _ROUND_SCALES if power * each >= exact) / 1000
    return QgsRectangle.fromCenterAndSize(box.center(), size_m.width(), size_m.height())
