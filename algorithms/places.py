"""Where a layer is stored, so that an output never overwrites an input."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from qgis.core import QgsDataSourceUri, QgsMapLayer, QgsProviderRegistry

DATABASE_SUFFIXES = (".gpkg", ".sqlite")


@dataclass(frozen=True)
class Place:
    container: Path  # a file, or the name of a server's database
    table: str = ""  # empty for the whole container

    def overlaps(self, other: Place) -> bool:
        tables = {self.table.casefold(), other.table.casefold()}
        same_container = self.container.resolve() == other.container.resolve()
        return same_container and ("" in tables or len(tables) == 1)


def table_place(uri: str) -> Place:
    """The place of a database's table, from "dbname=… table=…"."""
    parts = QgsDataSourceUri(uri)
    table = ".".join(filter(None, (parts.schema(), parts.table())))
    return Place(Path(parts.database() or parts.service()), table)


def layer_place(layer: QgsMapLayer) -> Place:
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    if not parts.get("path"):
        return table_place(layer.source())
    path = Path(parts["path"])
    if path.suffix.lower() not in DATABASE_SUFFIXES:
        return Place(path)
    return Place(path, parts.get("layerName") or layer_names(path)[parts.get("layerId") or 0])


def layer_names(path: Path) -> list[str]:
    return [layer.name() for layer in QgsProviderRegistry.instance().querySublayers(str(path))]
