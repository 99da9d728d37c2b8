"""Compares a new damage layer with the earlier one, building by building."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from qgis.core import (
    QgsFeature,
    QgsFeatureRequest,
    QgsField,
    QgsFields,
    QgsProcessingFeedback,
    QgsProject,
    QgsRectangle,
    QgsSpatialIndex,
    QgsVectorLayer,
    QgsVectorLayerFeatureSource,
)

from ...algorithms.compat import FIELD_TYPES
from ...algorithms.features import until_cancelled
from ...algorithms.job import Values
from ...spec.changes import Change, change_of
from ...spec.fields import Status
from ..layers import write_features

_FIELDS = {"change": str, "dmg_before": int, "damage": int}


class Comparison:
    """Make it on the main thread, and use it on any."""

    def __init__(self, earlier: QgsVectorLayer, later: QgsVectorLayer) -> None:
        self._earlier, self._later = _Grades(earlier, later), _Grades(later, later)
        self._kind, self._crs = later.wkbType(), later.crs()

    def write(self, path: Path, feedback: QgsProcessingFeedback) -> Values:
        """Writes the changed buildings, if there are any. Returns the `counts` by change."""
        feedback.setProgressText("Comparing with the earlier map")
        index, earlier = QgsSpatialIndex(), {}
        for feature, grade in self._earlier.read(feedback):
            index.addFeature(feature)
            earlier[feature.id()] = feature.geometry().boundingBox(), grade
        fields, changed = QgsFields(), []
        for name, kind in _FIELDS.items():
            fields.append(QgsField(name, FIELD_TYPES[kind]))
        for feature, grade in self._later.read(feedback):
            # The outlines may come from another source now, so the nearest middle decides.
            middle = feature.geometry().boundingBox().center()
            around = map(earlier.__getitem__, index.intersects(QgsRectangle(middle, middle)))
            _, before = min(around, key=lambda n: n[0].center().sqrDist(middle), default=(0, None))
            if change := change_of(before, grade):
                row = QgsFeature(fields)
                row.setGeometry(feature.geometry())
                row.setAttributes([change.value, before, grade])
                changed.append(row)
        if changed:
            write_features(path, changed, fields, self._kind, self._crs)
        return {"counts": Counter(Change(each["change"]) for each in changed)}


class _Grades:
    """The buildings of a damage layer, in the CRS of another layer."""

    def __init__(self, layer: QgsVectorLayer, target: QgsVectorLayer) -> None:
        self._source, self._request = QgsVectorLayerFeatureSource(layer), QgsFeatureRequest()
        self._request.setFilterExpression(f""" "dmg_status" IS NOT '{Status.DUPLICATE.value}' """)
        self._request.setSubsetOfAttributes(["damage"], layer.fields())
        self._request.setDestinationCrs(target.crs(), QgsProject.instance().transformContext())

    def read(self, feedback: QgsProcessingFeedback) -> Iterator[tuple[QgsFeature, int | None]]:
        for feature in until_cancelled(self._source.getFeatures(self._request), feedback):
            if feature.hasGeometry():
                yield feature, grade if isinstance(grade := feature["damage"], int) else None
