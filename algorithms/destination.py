"""Where a result layer goes. The engine writes every file; QGIS fills only its own sinks."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import cast

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsDataSourceUri,
    QgsFeatureSink,
    QgsFeedback,
    QgsFields,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingUtils,
    QgsProject,
    QgsVectorLayer,
    QgsWkbTypes,
)
from qgis.PyQt.QtXml import QDomDocument

from ..spec.errors import UserError
from ..spec.fields import described, layer_name
from ..spec.formats import LAYER_SEPARATOR, VECTOR_FORMATS, split_source
from ..spec.geopackage import transaction
from .compat import TEMPORARY_OUTPUT
from .features import defined_crs, until_cancelled
from .sources import source_of

# This custom property says what Aftermath added a layer for. The panel takes none for an input.
ROLE_PROPERTY, LAYOUT_ROLE = "aftermath/role", "layout"
_PROVIDER_PREFIX = re.compile(r"(\w{3,}):(?://)?(.*)", re.DOTALL)


def file_of(destination: str, context: QgsProcessingContext) -> str | None:
    """The destination as the engine names it. None for a temporary layer or a database's table."""
    if destination == TEMPORARY_OUTPUT:
        return None
    if prefixed := _PROVIDER_PREFIX.fullmatch(destination):
        provider, destination = prefixed.groups()
        if provider != "ogr":
            return None
        if destination.startswith("dbname="):
            uri = QgsDataSourceUri(destination)
            destination = uri.database() + LAYER_SEPARATOR + uri.table()
    path, layer = split_source(destination)
    if not path.suffix:
        preferred = f".{context.preferredVectorFormat()}"
        path = Path(f"{path}{preferred if preferred in VECTOR_FORMATS else '.gpkg'}")
    return str(path.absolute()) + (LAYER_SEPARATOR + layer if layer else "")


def is_table_of(destination: str, layer: QgsMapLayer) -> bool:
    """Whether a destination in a database is the very table that a layer is read from."""

    def table(text: str) -> tuple[str, str, str]:
        uri = QgsDataSourceUri(text)
        return uri.database() or uri.service(), uri.schema(), uri.table().casefold()

    prefixed = _PROVIDER_PREFIX.fullmatch(destination)
    own = table(layer.source())
    return bool(prefixed and own[2] and table(prefixed[2]) == own)


def layers_showing(destination: str, project: QgsProject | None) -> list[QgsMapLayer]:
    """The project's layers whose data an output would replace."""
    path, name = split_source(destination)
    found = []
    for layer in project.mapLayers().values() if project and path.is_file() else ():
        own_path, own_name = split_source(source_of(layer) or "")
        is_same_file = own_path.name.casefold() == path.name.casefold() and (
            own_path.is_file() and own_path.samefile(path)
        )
        names = ("", (name or layer_name(path.stem)).casefold())
        if is_same_file and (path.suffix.lower() != ".gpkg" or own_name.casefold() in names):
            found.append(layer)
    return found


def refuse_if_open(destination: str, project: QgsProject | None) -> None:
    """Only a GeoPackage's layer can be replaced while QGIS shows it, and not while it is edited."""
    path = split_source(destination)[0]
    for layer in layers_showing(destination, project):
        if path.suffix.lower() != ".gpkg":
            raise UserError(
                f"'{path}' is open in QGIS, as the layer '{layer.name()}'. Remove that layer from "
                "the project, or choose another output."
            )
        if layer.isEditable():
            raise UserError(
                f"The layer '{layer.name()}' is being edited, and this output would replace it. "
                "Stop editing it, or choose another output."
            )


def layer_uri(destination: str) -> str:
    """The name by which Processing finds a layer that the engine wrote."""
    path, name = split_source(destination)
    if path.suffix.lower() == ".gpkg":
        with transaction(path, "ro") as database:
            query = "SELECT count(*) FROM gpkg_contents WHERE table_name != 'layer_styles'"
            if database.execute(query).fetchone()[0] > 1:
                return f"{path}{LAYER_SEPARATOR}{name or layer_name(path.stem)}"
    return str(path)


def open_result(uri: str) -> QgsVectorLayer:
    """Opens a layer that the engine wrote."""
    layer = QgsVectorLayer(uri, "", "ogr")
    if layer.isSpatial() and not layer.crs().isValid():  # a CSV, in longitude and latitude
        layer.setCrs(QgsCoordinateReferenceSystem("EPSG:4326"))
    return layer


def fill_sink(
    destination: str, working_file: str, context: QgsProcessingContext, feedback: QgsFeedback
) -> tuple[str, QgsVectorLayer]:
    """Copies the engine's result to a temporary layer or a database. Returns its name, and it."""
    # Without its style, whose field aliases a sink would warn of.
    result = QgsVectorLayer(working_file, "", "ogr", QgsVectorLayer.LayerOptions(False))
    fields, kind = QgsFields(result.fields()), result.wkbType()
    fields.remove(0)  # the working file's key
    # Of mixed geometries, QGIS reports the type of the first.
    kinds = {each.geometry().wkbType() for each in result.getFeatures()}
    if any(map(QgsWkbTypes.isMultiType, kinds)):
        kind = QgsWkbTypes.multiType(kind)
    if any(map(QgsWkbTypes.isCurvedType, kinds)):
        kind = QgsWkbTypes.curveType(kind)
    crs = defined_crs(result.crs())
    sink, name = QgsProcessingUtils.createFeatureSink(
        destination.replace(TEMPORARY_OUTPUT, "memory:"), context, fields, kind, crs
    )
    is_written = True
    for feature in until_cancelled(result.getFeatures(), feedback):
        feature.deleteAttribute(0)
        if feature.geometry().isEmpty():  # as QGIS stores a missing one
            feature.clearGeometry()
        is_written &= sink.addFeature(feature, QgsFeatureSink.Flag.FastInsert)
    if not (is_written and sink.flushBuffer()):
        raise UserError(
            f"The result cannot be written: {sink.lastError()}. Save it to a GeoPackage instead."
        )
    return name, cast(QgsVectorLayer, QgsProcessingUtils.mapLayerFromString(name, context))


def apply_style(layer: QgsVectorLayer, qml: str, title: str, provenance: Mapping[str, str]) -> None:
    """Gives a result its style, and metadata that say how it was made."""
    document, metadata = QDomDocument(), layer.metadata()
    document.setContent(qml)
    layer.importNamedStyle(document)
    metadata.setTitle(title)
    metadata.setAbstract(described(provenance))
    layer.setMetadata(metadata)
