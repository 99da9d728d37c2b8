"""The field in which she draws or chooses the area."""

from __future__ import annotations

from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsDistanceArea,
    QgsFeature,
    QgsFeatureRequest,
    QgsFields,
    QgsFillSymbol,
    QgsGeometry,
    QgsProject,
    QgsVectorLayer,
)
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import QEvent, QObject, Qt, QTimer
from qgis.PyQt.QtWidgets import QVBoxLayout, QWidget

from ...algorithms.compat import TransformError
from ...spec.errors import UserError
from ..layers import (
    AREA_ROLE,
    add_on_top,
    own_layers,
    project_layers,
    result_layer,
    role_of,
    set_role,
    write_features,
)
from ..widgets import Notice, layer_box, row, show_layer, text_label, tool_button
from ..workspace import Origin, Workspace
from .map_tool import HOW_TO_DRAW, AreaTool

EXTENT, SELECTION = "Take the map's extent", "Take the selected polygons"
_MAX_MEASURED_POLYGONS = 500
_STEPPING_KEYS = (
    *(Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_Left, Qt.Key.Key_Right),
    *(Qt.Key.Key_Home, Qt.Key.Key_End, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown),
)
_OUTLINE = {"style": "no", "outline_color": "#0b57d0", "outline_width": "0.7"}


class AreaChoice(QWidget):
    """Every area is a polygon layer, so that it stays when the map or a selection changes."""

    def __init__(self, workspace: Workspace, canvas: QgsMapCanvas) -> None:
        super().__init__()
        self._workspace, self._canvas = workspace, canvas
        self.box, self.draw = layer_box("zones", "No limit"), tool_button("Draw", HOW_TO_DRAW)
        self.box.setAdditionalItems([EXTENT, SELECTION])
        self.draw.setCheckable(True)
        self.note, self.notice, self.tool = text_label(), Notice(), AreaTool(canvas)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addLayout(row(self.box, self.draw))
        layout.addWidget(self.note)
        layout.addWidget(self.notice)
        self.setFocusProxy(self.box)

        self.box.installEventFilter(self)
        self.box.activated.connect(self._choose)
        self.draw.clicked.connect(self._toggle_tool)
        self.tool.drawn.connect(self._take_drawing)
        self._soon = QTimer(self, singleShot=True, interval=0, timeout=self._show)
        project = QgsProject.instance()
        for signal in (
            *(workspace.area_changed, self.tool.activated, self.tool.deactivated),
            *(project.layersAdded, project.layersRemoved, project.readProject),
        ):
            signal.connect(self._show_soon)
        project.layersAdded.connect(self._clear_notice)
        self._show()

    def eventFilter(self, watched: QObject | None, event: Any) -> bool:
        """A key opens the list. Stepping through it closed would replace her drawing."""
        is_key = event.type() == QEvent.Type.KeyPress
        if steps := is_key and (event.key() in _STEPPING_KEYS or event.text().isalnum()):
            self.box.showPopup()
        return bool(steps)

    def hideEvent(self, event: object) -> None:
        self.tool.end()

    def _clear_notice(self, *_: object) -> None:
        self.notice.show_text("")

    def _show_soon(self, *_: object) -> None:
        self._soon.start()

    def _show(self) -> None:
        layers, area = project_layers(), self._workspace.area
        results = [
            each for each in layers if Origin.of(each) or role_of(each) not in ("", AREA_ROLE)
        ]
        self.box.setExceptedLayerList(results)
        show_layer(self.box, area)
        self.draw.setChecked(self.tool.isActive())
        self.note.setText(HOW_TO_DRAW if self.tool.isActive() else _size_text(area))
        self.note.setVisible(bool(self.note.text()))

    def _toggle_tool(self, is_drawing: bool) -> None:
        self._clear_notice()
        if not is_drawing:
            self.tool.end()
        elif self._has_map():
            self.tool.begin()
        self._show()

    def _has_map(self) -> bool:
        has_map = bool(self._canvas.layers() and self._map_crs().isValid())
        self.notice.show_text("" if has_map else "The map is empty. Add a street map or an image.")
        return has_map

    def _map_crs(self) -> QgsCoordinateReferenceSystem:
        return self._canvas.mapSettings().destinationCrs()

    def _choose(self) -> None:
        self._clear_notice()
        self.tool.end()
        layer, entry = self.box.currentLayer(), self.box.currentText()
        if layer or entry not in (EXTENT, SELECTION):
            self._workspace.area = layer
        elif entry == SELECTION:
            self._take_selection()
        elif self._has_map():
            self._keep([QgsGeometry.fromRect(self._canvas.extent())], self._map_crs())
        self._show_soon()

    def _take_drawing(self, outline: QgsGeometry) -> None:
        outline.convertGeometryCollectionToSubclass(Qgis.GeometryType.Polygon)
        if outline.area() > 0:
            self._keep([outline], self._map_crs())
        else:
            self.notice.show_text("An area needs three corners or more. Press Draw to try again.")

    def _take_selection(self) -> None:
        for layer in (self._canvas.currentLayer(), *self._canvas.layers()):
            if (
                isinstance(layer, QgsVectorLayer)
                and layer.geometryType() == Qgis.GeometryType.Polygon
                and layer.selectedFeatureCount()
            ):
                self._keep([each.geometry() for each in layer.getSelectedFeatures()], layer.crs())
                return
        self.notice.show_text("No polygon is selected. Select one on the map, such as a district.")

    def _keep(self, outlines: list[QgsGeometry], crs: QgsCoordinateReferenceSystem) -> None:
        features = [QgsFeature() for _ in outlines]
        for feature, outline in zip(features, outlines):
            feature.setGeometry(outline)
        try:
            path = self._workspace.new_path("area", ".gpkg")
            write_features(path, features, QgsFields(), Qgis.WkbType.MultiPolygon, crs)
        except (UserError, OSError) as error:
            self.notice.show_text(f"The area cannot be saved. {error}")
            return
        layer = result_layer(path, "Area")
        layer.renderer().setSymbol(QgsFillSymbol.createSimple(_OUTLINE))
        QgsProject.instance().removeMapLayers([each.id() for each in own_layers(AREA_ROLE)])
        add_on_top(set_role(layer, AREA_ROLE))
        self._workspace.area = layer


def area_km2(layer: QgsVectorLayer) -> float | None:
    """Returns the size of the polygons. It is None if they are many, or cannot be measured."""
    if not (layer.crs().isValid() and 0 < layer.featureCount() <= _MAX_MEASURED_POLYGONS):
        return None
    ruler = QgsDistanceArea()
    ruler.setSourceCrs(layer.crs(), QgsProject.instance().transformContext())
    ruler.setEllipsoid("WGS84")
    features = layer.getFeatures(QgsFeatureRequest().setNoAttributes())
    try:
        return float(sum(ruler.measureArea(each.geometry()) for each in features)) / 1e6
    except TransformError:
        return None


def _size_text(layer: QgsVectorLayer | None) -> str:
    if not (layer and layer.isValid()):
        return ""
    count, size = layer.featureCount(), area_km2(layer)
    parts = [f"All {count:,} polygons"] if count > 1 else []
    if size is not None:
        parts.append(f"{size:,.0f} km²" if size >= 10 else f"{size:.2g} km²")
    return ", ".join(parts)
