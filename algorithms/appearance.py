"""A result's style and metadata, stored with it where its format allows."""

from __future__ import annotations

from collections.abc import Mapping

from qgis.core import Qgis, QgsLayerMetadata, QgsVectorLayer
from qgis.PyQt.QtXml import QDomDocument


def apply_style(layer: QgsVectorLayer, qml: str) -> None:
    if layer.geometryType() != Qgis.GeometryType.Polygon:
        return
    document = QDomDocument()
    document.setContent(qml)
    layer.importNamedStyle(document)
    if layer.storageType() == "GPKG":
        layer.saveStyleToDatabase(layer.name(), "", True, "")
    elif layer.providerType() == "ogr":
        layer.saveDefaultStyle(QgsVectorLayer.StyleCategory.Symbology)


def apply_metadata(layer: QgsVectorLayer, title: str, facts: Mapping[str, str]) -> None:
    metadata = QgsLayerMetadata()
    metadata.setTitle(title)
    metadata.setAbstract("\n".join(f"{key}: {value}" for key, value in facts.items()))
    metadata.setCrs(layer.crs())
    layer.setMetadata(metadata)
    if layer.providerType() == "ogr":
        layer.saveDefaultMetadata()
