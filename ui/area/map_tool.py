"""The map tool that draws an area."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsGeometry, QgsPointXY, QgsRectangle
from qgis.gui import QgsMapCanvas, QgsMapTool
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QEvent, QObject, QPoint, Qt, pyqtSignal

from ..map_marker import MapMarker

HOW_TO_DRAW = (
    "Drag a box on the map. Or click each corner, and end with a right click. Esc cancels."
)
_MIN_DRAG_PX = 20  # a hand that slips during a click must not draw a box
_CLOSING_PX = 8


class AreaTool(QgsMapTool):
    """Dragging draws a box, and clicks draw a polygon. Then the earlier tool comes back."""

    drawn = pyqtSignal(QgsGeometry)  # in the map's CRS

    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__(canvas)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self._canvas, self._marker = canvas, MapMarker(canvas)
        self._earlier_tool: QgsMapTool | None = None
        self._corners: list[QgsPointXY] = []
        self._pressed_at: QPoint | None = None
        self.deactivated.connect(self._clear)

    def begin(self) -> None:
        """Takes the map's mouse and keys."""
        if not self.isActive():
            self._earlier_tool = self._canvas.mapTool()
            self._canvas.setMapTool(self)
            self._canvas.installEventFilter(self)
            self._canvas.setFocus()

    def end(self) -> None:
        """Gives the map back, and drops an unfinished drawing."""
        if not sip.isdeleted(self._canvas) and self.isActive():
            self._canvas.unsetMapTool(self)
            if self._earlier_tool and not sip.isdeleted(self._earlier_tool):
                self._canvas.setMapTool(self._earlier_tool)

    def remove(self) -> None:
        """Takes the tool off the map for good."""
        if not sip.isdeleted(self._canvas):
            self.end()
            self._marker.remove()
            self.deleteLater()

    def canvasPressEvent(self, event: Any) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._pressed_at = event.pos()

    def canvasMoveEvent(self, event: Any) -> None:
        corners = [*self._corners, event.mapPoint()]
        self._marker.band.setToGeometry(self._box(event) or QgsGeometry.fromPolygonXY([corners]))

    def canvasReleaseEvent(self, event: Any) -> None:
        if box := self._box(event):
            self._finish(box)
        elif event.button() == Qt.MouseButton.RightButton or self._closes(event.pos()):
            self._close()
        elif self._pressed_at is not None:
            self._corners.append(event.mapPoint())
        self._pressed_at = None

    def canvasDoubleClickEvent(self, event: Any) -> None:
        if len(self._corners) >= 3:
            self._close()

    def eventFilter(self, watched: QObject | None, event: Any) -> bool:
        """QGIS would take Backspace to delete the selected features of the active layer."""
        if event.type() != QEvent.Type.KeyPress:
            return False
        if event.key() == Qt.Key.Key_Escape:
            self.end()
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._close()
        elif event.key() in (Qt.Key.Key_Backspace, Qt.Key.Key_Delete):
            del self._corners[-1:]
            self._marker.band.setToGeometry(QgsGeometry.fromPolygonXY([self._corners]))
        else:
            return False
        return True

    def _box(self, event: Any) -> QgsGeometry | None:
        start = self._pressed_at
        if self._corners or start is None or (event.pos() - start).manhattanLength() < _MIN_DRAG_PX:
            return None
        return QgsGeometry.fromRect(QgsRectangle(self.toMapCoordinates(start), event.mapPoint()))

    def _closes(self, place: QPoint) -> bool:
        return len(self._corners) >= 3 and bool(
            (self.toCanvasCoordinates(self._corners[0]) - place).manhattanLength() <= _CLOSING_PX
        )

    def _close(self) -> None:
        self._finish(QgsGeometry.fromPolygonXY([self._corners]))

    def _finish(self, outline: QgsGeometry) -> None:
        self.end()
        self.drawn.emit(outline.makeValid())

    def _clear(self) -> None:
        self._corners, self._pressed_at = [], None
        self._marker.clear()
        self._canvas.removeEventFilter(self)
