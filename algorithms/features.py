"""Features on their way to the engine, and joined to its answer."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsFeatureRequest,
    QgsFeedback,
    QgsField,
    QgsFields,
    QgsGeometry,
    QgsProcessingFeatureSource,
    QgsVectorLayer,
    QgsWkbTypes,
)

from ..spec import wire
from ..spec.errors import Cancelled
from ..spec.fields import FIELD_TYPES as OUTPUT_TYPES
from ..spec.fields import kept_names
from .compat import FIELD_TYPES, NULL, PREFERRED_WKT, SKIP_VALIDITY_CHECKS

Item = TypeVar("Item")


@dataclass(frozen=True)
class Features:
    """A copy in memory, which no edit to the layer can put out of step with the engine's rows."""

    name: str
    fields: QgsFields
    geometry_type: Qgis.WkbType
    crs: QgsCoordinateReferenceSystem
    items: list[QgsFeature]


def reader_of(source: QgsProcessingFeatureSource) -> Callable[[QgsFeedback], Features]:
    """Call this on the main thread. The reader works on any, even once the layer is removed."""
    empty = Features(source.sourceName(), source.fields(), source.wkbType(), source.sourceCrs(), [])
    every_feature = source.getFeatures(QgsFeatureRequest(), SKIP_VALIDITY_CHECKS)

    def read(feedback: QgsFeedback) -> Features:
        try:
            return replace(empty, items=list(until_cancelled(every_feature, feedback)))
        finally:
            every_feature.close()

    return read


def read_file(path: Path, feedback: QgsFeedback) -> Features:
    """The one layer that the engine wrote there."""
    layer = QgsVectorLayer(str(path), path.stem, "ogr")
    items = list(until_cancelled(layer.getFeatures(), feedback))
    return Features(path.stem, layer.fields(), layer.wkbType(), layer.crs(), items)


def send_features(features: Features, description: str, table: Path, feedback: QgsFeedback) -> None:
    columns = [wire.GEOMETRY, *features.fields.names()]
    header = wire.TableHeader(columns, crs_wkt(features.crs), "", features.name, description)
    rows = (
        [hexadecimal_wkb(feature.geometry()), *map(_plain, feature.attributes())]
        for feature in until_cancelled(features.items, feedback)
    )
    wire.write_table(table, header, rows)


def answered(
    features: Features | None, table: Path, replacing: bool, feedback: QgsFeedback
) -> Features:
    """The features with the fields of the engine's table, or those that it made itself.

    Their own fields of the same names are renamed, or dropped when `replacing`.
    """
    with wire.open_table(table) as (header, rows):
        added = [name for name in header.columns if name != wire.GEOMETRY]
        features = features or _empty(header)
        kept = [
            n
            for n, name in enumerate(features.fields.names())
            if not (replacing and name.casefold() in added)
        ]
        fields = QgsFields()
        for place, name in zip(
            kept, kept_names([features.fields.at(n).name() for n in kept], added)
        ):
            field = QgsField(features.fields.at(place))
            field.setName(name)
            fields.append(field)
        for name in added:
            fields.append(QgsField(name, FIELD_TYPES[OUTPUT_TYPES[name]]))

        items, originals = [], iter(features.items)
        for row in until_cancelled(rows, feedback):
            item = QgsFeature(fields)
            if header.geometry_type:
                item.setGeometry(_geometry(row[0]))
                item.setAttributes(row[1:])
            else:
                original = next(originals)
                own = original.attributes()
                item.setGeometry(original.geometry())
                item.setAttributes([own[place] for place in kept] + row)
            items.append(item)
    return replace(features, fields=fields, items=items)


def without_field(features: Features, name: str) -> Features:
    place, fields = features.fields.indexOf(name), QgsFields(features.fields)
    fields.remove(place)
    for item in features.items:
        item.deleteAttribute(place)
    return replace(features, fields=fields)


def _empty(header: wire.TableHeader) -> Features:
    kind, crs = (
        QgsWkbTypes.parseType(header.geometry_type),
        QgsCoordinateReferenceSystem(header.crs),
    )
    return Features(header.name, QgsFields(), kind, crs, [])


def _geometry(wkb: str | None) -> QgsGeometry:
    geometry = QgsGeometry()
    if wkb:
        geometry.fromWkb(bytes.fromhex(wkb))
    return geometry


def crs_wkt(crs: QgsCoordinateReferenceSystem) -> str:
    return crs.toWkt(PREFERRED_WKT)


def until_cancelled(items: Iterable[Item], feedback: QgsFeedback) -> Iterator[Item]:
    for item in items:
        if feedback.isCanceled():
            raise Cancelled
        yield item


def hexadecimal_wkb(geometry: QgsGeometry) -> str | None:
    if geometry.isNull():
        return None
    geometry.convertToStraightSegment()
    if QgsWkbTypes.hasM(geometry.wkbType()):
        geometry.get().dropMValue()
    return geometry.asWkb().data().hex()


def _plain(value: object) -> object:
    if isinstance(value, (int, float, str)):
        return value
    return None if value is None or value == NULL else str(value)
