"""Reads the buildings that a page draws, and finds the places for its close-ups."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import NamedTuple

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsFeature,
    QgsFeatureRequest,
    QgsFeedback,
    QgsGeometry,
    QgsPointXY,
    QgsRectangle,
    QgsVectorLayer,
    QgsVectorLayerFeatureSource,
)

from ...spec.errors import UserError
from ...spec.fields import COUNTED_GRADE, Status
from ...spec.grades import GRADES, UNDAMAGED
from ..compat import TransformError
from ..features import until_cancelled

NO_GRADE = -1
MAX_DRAWN = 60_000  # on one page; more dots than this only hide each other

_Row = tuple[int, QgsFeature]  # a grade, and its building
_NO_BUILDINGS = (Status.DUPLICATE.value, Status.NO_BUILDING.value)


class Building(NamedTuple):
    """A building in the map's CRS."""

    grade: int
    outline: QgsGeometry
    centre: QgsPointXY


class Thinning(NamedTuple):
    """Which of the buildings are drawn."""

    step: int  # one in this many
    has_all_damaged: bool


@dataclass(frozen=True)
class Sample:
    """The buildings in a rectangle, or an even sample of them where they are too many."""

    buildings: list[Building]
    thinning: Thinning
    counts: Counter[int]  # of all the buildings, by their grades

    @property
    def usual_size_m(self) -> float:
        """The width of the median building. It is 0 for points."""
        return math.sqrt(median([each.outline.area() for each in self.buildings[::7]] or [0]))


class BuildingReader:
    """Make it on the layer's thread. It then reads on any, even if the layer was removed."""

    def __init__(self, layer: QgsVectorLayer, context: QgsCoordinateTransformContext) -> None:
        self._source, self._context = QgsVectorLayerFeatureSource(layer), context
        self._crs, fields = layer.crs(), layer.fields()
        is_export = fields.lookupField(COUNTED_GRADE) >= 0
        self._grade = fields.lookupField(COUNTED_GRADE if is_export else "damage")
        self._status = -1 if is_export else fields.lookupField("dmg_status")
        if self._grade < 0 or not self._crs.isValid():
            raise UserError(
                f"'{layer.name()}' has no field 'damage', or no CRS. Give the layer that Assess "
                "wrote as INPUT."
            )

    def utm_zone(self, feedback: QgsFeedback) -> QgsCoordinateReferenceSystem:
        """Returns the UTM zone of the first graded building."""
        degrees = QgsCoordinateReferenceSystem("EPSG:4326")
        for grade, feature in self._features(QgsFeatureRequest(), feedback):
            if grade != NO_GRADE and feature.hasGeometry():
                centre = self._placed(grade, feature, self._transform(degrees)).centre
                zone = int((centre.x() + 180) // 6) % 60 + 1
                return QgsCoordinateReferenceSystem(f"EPSG:32{6 + (centre.y() < 0)}{zone:02}")
        raise UserError(
            "No building of INPUT has a grade, so there is nothing to map. Check that the image "
            "covers the buildings, and assess them again."
        )

    def read(
        self, crs: QgsCoordinateReferenceSystem, box: QgsRectangle | None, feedback: QgsFeedback
    ) -> Sample:
        """Returns the buildings in a rectangle of this CRS, or all of them."""
        request, transform = QgsFeatureRequest(), self._transform(crs)
        if box is not None:
            back = QgsCoordinateTransform(crs, self._crs, self._context)
            request.setFilterRect(back.transformBoundingBox(box))
        kept: list[_Row] = []
        damaged: list[_Row] = []
        step, counts = 1, Counter[int]()
        for number, row in enumerate(self._features(request, feedback)):
            counts[row[0]] += 1
            if row[0] > UNDAMAGED and len(damaged) <= MAX_DRAWN // 2:
                damaged.append(row)
            if number % step == 0:
                kept.append(row)
                if len(kept) > MAX_DRAWN:
                    kept, step = kept[::2], 2 * step
        # Where damage is rare, a sample could miss a whole village of it.
        if has_all_damaged := len(damaged) <= MAX_DRAWN // 2:
            kept = [each for each in kept if each[0] <= UNDAMAGED] + damaged
        placed = (self._placed(*each, transform) for each in kept if each[1].hasGeometry())
        buildings = [each for each in placed if math.isfinite(each.centre.x())]
        buildings.sort(key=lambda each: each.grade)
        return Sample(buildings, Thinning(step, has_all_damaged or step == 1), counts)

    def _features(self, request: QgsFeatureRequest, feedback: QgsFeedback) -> Iterator[_Row]:
        request.setSubsetOfAttributes([each for each in (self._grade, self._status) if each >= 0])
        for feature in until_cancelled(self._source.getFeatures(request), feedback):
            grade = feature[self._grade]
            if isinstance(grade, (int, float)):
                if 0 <= grade < len(GRADES):  # the others are in no total
                    yield int(grade), feature
            elif self._status < 0 or feature[self._status] not in _NO_BUILDINGS:
                yield NO_GRADE, feature

    def _transform(self, crs: QgsCoordinateReferenceSystem) -> QgsCoordinateTransform:
        return QgsCoordinateTransform(self._crs, crs, self._context)

    @staticmethod
    def _placed(grade: int, feature: QgsFeature, transform: QgsCoordinateTransform) -> Building:
        outline = feature.geometry()
        try:
            outline.transform(transform)
        except TransformError:  # a stray footprint on the other side of the world
            return Building(grade, outline, QgsPointXY(math.nan, math.nan))
        return Building(grade, outline, outline.boundingBox().center())


def worst_places(buildings: Sequence[Building], size_m: float, count: int) -> list[QgsPointXY]:
    """Returns the centres of the squares with the most damage. They lie apart from each other."""
    cells: defaultdict[tuple[int, int], list[Building]] = defaultdict(list)
    for each in buildings:
        if each.grade != NO_GRADE:
            cells[int(2 * each.centre.x() // size_m), int(2 * each.centre.y() // size_m)].append(
                each
            )
    weights = {key: sum(map(_weight, found)) for key, found in cells.items()}

    def square(cell: tuple[int, int]) -> list[tuple[int, int]]:
        return [(cell[0] + east, cell[1] + north) for east in (0, 1) for north in (0, 1)]

    xs, ys = zip(*cells) if cells else ((0,), (0,))
    apart_m = size_m * max(1.3, max(max(xs) - min(xs), max(ys) - min(ys)) / 20)
    places: list[QgsPointXY] = []
    for cell in sorted(cells, key=lambda n: -sum(weights.get(each, 0) for each in square(n))):
        found = [each for part in square(cell) for each in cells.get(part, ())]
        centre = QgsPointXY(fmean(n.centre.x() for n in found), fmean(n.centre.y() for n in found))
        if len(places) == count:
            break
        if all(centre.distance(each) >= apart_m for each in places):
            places.append(centre)
    return places


def _weight(building: Building) -> float:
    return 0.01 + building.grade**2
