"""The queues that a reviewer can choose, and the buildings in each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsFeature,
    QgsFeatureRequest,
    QgsGeometry,
    QgsProject,
    QgsUnitTypes,
    QgsVectorLayer,
    QgsVectorLayerFeatureSource,
)

from ...spec.fields import DOUBT, UNCONFIRMED
from ...spec.reviews import CHECK, TEACH
from .ledger import CONFLICTS
from .line import Turn
from .team import Share

SEVERE, SELECTION, ZONE, ALL, UNASSESSED = "severe", "selection", "zone", "all", "unassessed"
EMPTY = "empty"
_BLOCK_M = 300  # neighbours come together, so that their imagery is read once


@dataclass(frozen=True)
class Queue:
    """`condition` is an expression that its buildings meet."""

    title: str
    purpose: str
    condition: str = ""
    allows_sheets: bool = False


_IS_GRADED = '"dmg_model" IS NOT NULL'
QUEUES = {
    TEACH: Queue("Improve the map", "Each of these verdicts also corrects similar buildings."),
    CHECK: Queue(
        "Blind random check",
        "It corrects the totals. The model's grades are hidden, so that they cannot sway you.",
    ),
    SEVERE: Queue(
        "All major and destroyed",
        "Look at each of these before you publish the map.",
        '"dmg_model" >= 2 OR "damage" >= 2',
        allows_sheets=True,
    ),
    UNASSESSED: Queue(
        "Not assessed",
        "The model could not see these well enough. Perhaps you can.",
        '"dmg_model" IS NULL AND "dmg_status" NOT IN '
        "('outside', 'bad-geometry', 'duplicate', 'no-building')",
    ),
    EMPTY: Queue(
        "No building seen",
        "The model saw nothing here before the disaster. Confirm that, or grade the building.",
        f"""attribute('{DOUBT}') IS '{UNCONFIRMED}'""",
    ),
    CONFLICTS: Queue("Conflicts", "People gave these different verdicts. Yours decides."),
    SELECTION: Queue(
        "Selected buildings", "Select buildings on the map, then choose this.", allows_sheets=True
    ),
    ZONE: Queue("One zone", "The graded buildings of one zone.", _IS_GRADED, allows_sheets=True),
    ALL: Queue("All buildings", "The worst come first.", _IS_GRADED, allows_sheets=True),
}


def to_lon_lat(layer: QgsVectorLayer) -> QgsCoordinateTransform:
    """Returns the transform from the layer's CRS to WGS 84."""
    world = QgsCoordinateReferenceSystem("EPSG:4326")
    return QgsCoordinateTransform(layer.crs(), world, QgsProject.instance())


class Lister:
    """Lists one reviewer's share of a queue. Make it on the main thread, and use it on any."""

    def __init__(self, layer: QgsVectorLayer, share: Share) -> None:
        self._source, self._fields = QgsVectorLayerFeatureSource(layer), layer.fields()
        self._share, self._to_lon_lat = share, to_lon_lat(layer)
        metre = QgsUnitTypes.fromUnitToUnitFactor(Qgis.DistanceUnit.Meters, layer.crs().mapUnits())
        self._block = _BLOCK_M * metre

    def among(self, turns: Sequence[Turn]) -> list[Turn]:
        """Returns those of the turns that are hers and that the layer shows, in their order."""
        request = QgsFeatureRequest().setFilterFids([each.feature_id for each in turns])
        found = {each.id() for each in self._features(request)}
        return [each for each in turns if each.feature_id in found]

    def of(
        self, queue: str, ids: Sequence[int] | None = None, area: QgsGeometry | None = None
    ) -> list[Turn]:
        """Returns the queue's buildings, the worst grade first. `area` is in the layer's CRS."""
        request = QgsFeatureRequest()
        if ids is None:
            request.setFilterExpression(QUEUES[queue].condition)
        else:
            request.setFilterFids(list(ids))
        if area is not None:
            request.setFilterRect(area.boundingBox())
        found = []
        for feature in self._features(request):
            shape, grade = feature.geometry(), feature["damage"]
            if area is None or area.contains(shape.centroid()):
                box, grade = shape.boundingBox(), grade if isinstance(grade, int) else None
                block = box.yMaximum() // -self._block, box.xMinimum() // self._block
                found.append((1 if grade is None else -grade, *block, feature.id(), grade))
        return [Turn(feature_id, queue, grade) for *_, feature_id, grade in sorted(found)]

    def _features(self, request: QgsFeatureRequest) -> Iterator[QgsFeature]:
        request.setSubsetOfAttributes(["damage"], self._fields)
        for feature in filter(QgsFeature.hasGeometry, self._source.getFeatures(request)):
            if self._share.team_size > 1:
                place = self._to_lon_lat.transform(feature.geometry().boundingBox().center())
                if not self._share.holds(place.x(), place.y()):
                    continue
            yield feature
