"""A result's style and metadata."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from qgis.core import QgsLayerMetadata, QgsProviderRegistry, QgsVectorLayer
from qgis.PyQt.QtXml import QDomDocument

from ..spec.fields import described


@dataclass(frozen=True)
class Appearance:
    qml: str
    title: str
    facts: Mapping[str, str]

    def apply(self, layer: QgsVectorLayer) -> None:
        document = QDomDocument()
        document.setContent(self.qml)
        layer.importNamedStyle(document)
        layer.setMetadata(self._metadata())

    def store_in_database(self, path: Path, table: str) -> None:
        registry, uri = QgsProviderRegistry.instance(), f"{path}|layername={table}"
        registry.saveStyle("ogr", uri, self.qml, "", table[:30], "", "", True, "")
        registry.saveLayerMetadata("ogr", uri, self._metadata())

    def store_beside(self, path: Path) -> None:
        path.with_suffix(".qml").write_text(self.qml, encoding="utf-8")
        QgsProviderRegistry.instance().saveLayerMetadata("ogr", str(path), self._metadata())

    def _metadata(self) -> QgsLayerMetadata:
        metadata = QgsLayerMetadata()
        metadata.setTitle(self.title)
        metadata.setAbstract(described(self.facts))
        return metadata
