"""Features on their way to the engine, and joined to its answer."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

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
    QgsWkbTypes,
)

from ..spec import wire
from ..spec.errors import Cancelled
from ..spec.fields import Field, kept_names
from .compat import FIELD_TYPES, NULL, PREFERRED_WKT, SKIP_VALIDITY_CHECKS


@dataclass(frozen=True)
class Features:
    """A copy in memory, which no edit to the layer can put out of step with the engine's rows."""

    name: str
    fields: QgsFields
    geometry_type: Qgis.WkbType
    crs: QgsCoordinateReferenceSystem
    items: list[QgsFeature]


def read_features(source: QgsProcessingFeatureSource, feedback: QgsFeedback) -> Features:
    every_feature = source.getFeatures(QgsFeatureRequest(), SKIP_VALIDITY_CHECKS)
    items = list(until_cancelled(every_feature, feedback))
    crs = source.sourceCrs()
    return Features(source.sourceName(), source.fields(), source.wkbType(), crs, items)


def send_features(
    features: Features, columns: Sequence[str], table: Path, feedback: QgsFeedback
) -> None:
    header = wire.TableHeader([wire.GEOMETRY, *columns], crs_wkt(features.crs), name=features.name)
    rows = (
        [_hexadecimal_wkb(feature.geometry()), *(_plain(feature[name]) for name in columns)]
        for feature in until_cancelled(features.items, feedback)
    )
    wire.write_table(table, header, rows)


def joined(
    features: Features, added: Sequence[Field], table: Path, feedback: QgsFeedback
) -> Features:
    """The features with the added fields, whose values are the table's rows in order."""
    fields = QgsFields()
    names = kept_names(features.fields.names(), [field.name for field in added])
    for field, name in zip(features.fields.toList(), names):
        kept = QgsField(field)
        kept.setName(name)
        fields.append(kept)
    for each in added:
        fields.append(QgsField(each.name, FIELD_TYPES[each.type]))

    items = []
    with wire.open_table(table) as (header, rows):
        order = [header.columns.index(field.name) for field in added]
        for feature in until_cancelled(features.items, feedback):
            row = next(rows)
            item = QgsFeature(fields)
            item.setGeometry(feature.geometry())
            item.setAttributes(feature.attributes() + [row[column] for column in order])
            items.append(item)
    return Features(features.name, fields, features.geometry_type, features.crs, items)


def created(added: Sequence[Field], table: Path, feedback: QgsFeedback) -> Features:
    """The features that the engine made."""
    with wire.open_table(table) as (header, rows):
        items, column = [], header.columns.index(wire.GEOMETRY)
        for row in rows:
            geometry = QgsGeometry()
            if row[column]:
                geometry.fromWkb(bytes.fromhex(row[column]))
            items.append(QgsFeature())
            items[-1].setGeometry(geometry)
    kind, crs = (
        QgsWkbTypes.parseType(header.geometry_type),
        QgsCoordinateReferenceSystem(header.crs),
    )
    return joined(Features(header.name, QgsFields(), kind, crs, items), added, table, feedback)


def crs_wkt(crs: QgsCoordinateReferenceSystem) -> str:
    return crs.toWkt(PREFERRED_WKT)


def until_cancelled(features: Iterable[QgsFeature], feedback: QgsFeedback) -> Iterator[QgsFeature]:
    for feature in features:
        if feedback.isCanceled():
            raise Cancelled
        yield feature


def _hexadecimal_wkb(geometry: QgsGeometry) -> str | None:
    if geometry.isNull():
        return None
    geometry.convertToStraightSegment()
    return geometry.asWkb().data().hex()


def _plain(value: object) -> object:
    if value is None or value == NULL:
        return None
    return value if isinstance(value, (int, float, str)) else str(value)
