"""Adds the panel's layers to the project, and finds them again."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransformContext,
    QgsFeature,
    QgsFields,
    QgsLayerTree,
    QgsMapLayer,
    QgsProject,
    QgsVectorFileWriter,
    QgsVectorLayer,
)

from ..algorithms.destination import ROLE_PROPERTY
from ..spec.errors import UserError
from ..spec.fields import layer_name

# What a layer that the panel added is for. None of these is guessed to be an input.
AREA_ROLE, BACKDROP_ROLE, CHANGES_ROLE = "area", "backdrop", "changes"
STREET_MAP_ROLE = "street map"


def set_role(layer: Any, role: str) -> Any:
    """Marks what the layer is for, and returns it."""
    layer.setCustomProperty(ROLE_PROPERTY, role)
    return layer


def role_of(layer: QgsMapLayer) -> str:
    """Returns what the panel added the layer for. It is empty for the user's own layers."""
    return str(layer.customProperty(ROLE_PROPERTY) or "")


def project_layers() -> list[Any]:
    """Returns all layers of the project."""
    return list(QgsProject.instance().mapLayers().values())


def own_layers(role: str) -> list[Any]:
    """Returns the project's layers that have this role."""
    return [each for each in project_layers() if role_of(each) == role]


def switch(layer: QgsMapLayer | None, is_on: bool) -> None:
    """Ticks or unticks a layer in the list of layers. Only a vector layer on show has a legend."""
    if layer and (node := QgsProject.instance().layerTreeRoot().findLayer(layer)):
        node.setItemVisibilityChecked(is_on)
        node.setExpanded(is_on and isinstance(layer, QgsVectorLayer))


def switch_off(layer: QgsMapLayer | None) -> None:
    """Unticks a layer that would hide the imagery."""
    switch(layer, False)


def add_on_top(layer: QgsMapLayer) -> None:
    """Adds a layer above all the others, so that no imagery hides it."""
    QgsProject.instance().addMapLayer(layer, addToLegend=False)
    QgsProject.instance().layerTreeRoot().insertLayer(0, layer)


def add_below_vectors(layer: QgsMapLayer) -> None:
    """Adds a raster above the other rasters, where it hides no vector layer."""
    root = QgsProject.instance().layerTreeRoot()
    holds_vectors = [
        any(isinstance(each, QgsVectorLayer) for each in node.checkedLayers())
        or (QgsLayerTree.isLayer(node) and isinstance(node.layer(), QgsVectorLayer))
        for node in root.children()
    ]
    QgsProject.instance().addMapLayer(layer, addToLegend=False)
    root.insertLayer(max((n + 1 for n, has in enumerate(holds_vectors) if has), default=0), layer)


def result_layer(path: Path, name: str = "") -> QgsVectorLayer:
    """Opens the layer of a GeoPackage that a job wrote."""
    return QgsVectorLayer(f"{path}|layername={layer_name(path.stem)}", name or path.stem, "ogr")


def write_features(
    path: Path,
    features: Iterable[QgsFeature],
    fields: QgsFields,
    kind: Qgis.WkbType,
    crs: QgsCoordinateReferenceSystem,
) -> None:
    """Writes the features to a new GeoPackage, on any thread."""
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.layerName = layer_name(path.stem)
    context = QgsCoordinateTransformContext()
    writer = QgsVectorFileWriter.create(str(path), fields, kind, crs, context, options)
    is_written = not writer.errorMessage() and writer.addFeatures(list(features))
    problem = writer.errorMessage()
    del writer  # this closes the file
    if not is_written:
        raise UserError(f"Cannot write '{path}' ({problem}). Choose another folder.")
