"""Ties a review to the map: it follows the building, and a click on it picks one."""

from __future__ import annotations

from qgis.core import QgsFeature, QgsProject, QgsRectangle, QgsVectorLayer
from qgis.gui import QgsMapCanvas, QgsMapToolIdentifyFeature, QgsRubberBand
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QObject, pyqtSignal
from qgis.PyQt.QtGui import QColor

_WIDEST_SCALE = 2000


class MapLink(QObject):
    picked = pyqtSignal(QgsFeature)

    def __init__(self, parent: QObject, canvas: QgsMapCanvas) -> None:
        super().__init__(parent)
        self._canvas, self._hidden_id = canvas, ""
        self.tool = QgsMapToolIdentifyFeature(canvas)
        self.tool.featureIdentified.connect(self.picked)
        self._band = QgsRubberBand(canvas)
        self._band.setStrokeColor(QColor("#ffeb00"))
        self._band.setSecondaryStrokeColor(QColor("#1c1c1c"))
        self._band.setFillColor(QColor(0, 0, 0, 0))
        self._band.setWidth(2)

    def pick_from(self, layer: QgsVectorLayer | None) -> None:
        self.tool.setLayer(layer)
        if layer:
            self._canvas.setMapTool(self.tool)
        else:
            self._canvas.unsetMapTool(self.tool)

    def mark(
        self, layer: QgsVectorLayer | None, feature: QgsFeature | None, *, follow: bool
    ) -> None:
        self._band.reset()
        if not (layer and feature):
            return
        self._band.setToGeometry(feature.geometry(), layer)
        if follow:
            box = self._canvas.mapSettings().layerExtentToOutputExtent(
                layer, feature.geometry().boundingBox()
            )
            shown = QgsRectangle(self._canvas.extent())
            shown.scale(min(_WIDEST_SCALE / (self._canvas.scale() or 1), 1))
            self._canvas.setExtent(
                QgsRectangle.fromCenterAndSize(box.center(), shown.width(), shown.height())
            )
            self._canvas.refresh()

    def hide_grades(self, layer: QgsVectorLayer | None) -> None:
        """Its colours would tell a checker the model's grade. With none, it shows again."""
        root, wanted = QgsProject.instance().layerTreeRoot(), layer.id() if layer else ""
        if wanted != self._hidden_id:
            for layer_id, is_shown in ((self._hidden_id, True), (wanted, False)):
                if node := root.findLayer(layer_id):
                    node.setItemVisibilityChecked(is_shown)
            self._hidden_id = wanted

    def remove(self) -> None:
        self.hide_grades(None)
        if not sip.isdeleted(self._canvas):
            self.pick_from(None)
            self._canvas.scene().removeItem(self._band)
            self.tool.deleteLater()
