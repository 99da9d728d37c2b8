"""The list of the scenes from one side of the event."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from datetime import date
from html import escape

from qgis.PyQt.QtCore import QSize, Qt
from qgis.PyQt.QtGui import QColor, QIcon, QPainter, QPixmap
from qgis.PyQt.QtWidgets import QListWidget, QListWidgetItem

from ...spec.jobs.imagery import Acquisition
from . import captions

PREVIEW_PX = 144


class SceneItem(QListWidgetItem):
    """One acquisition. Its preview and its size arrive later."""

    def __init__(self, scene: Acquisition, event: date, mark: str) -> None:
        super().__init__()
        self.scene, self.is_asked_for = scene, False
        self.size_bytes: int | None = None
        self._heading = captions.heading(scene, event) + (f"  ★ {mark}" if mark else "")
        self.show_preview(QPixmap())
        self.show_size("Loading the preview and the size…")

    def show_preview(self, picture: QPixmap) -> None:
        """Shows the picture in the middle of a grey square, so that all rows line up."""
        side = max(picture.width(), picture.height(), PREVIEW_PX)
        square = QPixmap(side, side)
        square.fill(QColor("#d8d8d8"))
        painter = QPainter(square)
        painter.drawPixmap(square.rect().center() - picture.rect().center(), picture)
        painter.end()
        icon = QIcon(square)
        icon.addPixmap(square, QIcon.Mode.Selected)  # Qt would tint it
        self.setIcon(icon)

    def show_size(self, words: str) -> None:
        scene = self.scene
        caution = f"⚠ {captions.one_line(scene['caution'])}" if scene["caution"] else ""
        lines = [self._heading, captions.quality(scene), words, captions.source(scene), caution]
        self.setText("\n".join(filter(None, lines)))
        self.setToolTip("<qt>" + "<br>".join(map(escape, filter(None, lines))))


class SceneList(QListWidget):
    """A click chooses one scene, and clicks with Ctrl choose several."""

    def __init__(self) -> None:
        super().__init__()
        self.setIconSize(QSize(PREVIEW_PX, PREVIEW_PX))
        self.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.setWordWrap(True)
        self.setSpacing(2)

    def show_scenes(
        self,
        scenes: Sequence[Acquisition],
        event: date,
        marks: dict[str, str],
        chosen: Collection[str],
    ) -> None:
        """Lists the scenes. `marks` and `chosen` are by the name of the acquisition."""
        self.clear()
        for scene in sorted(scenes, key=lambda each: each["acquisition"] not in chosen):
            self.addItem(item := SceneItem(scene, event, marks.get(scene["acquisition"], "")))
            item.setSelected(scene["acquisition"] in chosen)

    def chosen(self) -> list[SceneItem]:
        """Returns the selected scenes, the best first."""
        return [each for each in self._scenes() if each.isSelected()]

    def in_view(self) -> list[SceneItem]:
        """Returns the scenes that she can see without scrolling."""
        shown = self.viewport().rect()
        return [each for each in self._scenes() if self.visualItemRect(each).intersects(shown)]

    def _scenes(self) -> list[SceneItem]:
        return [n for n in map(self.item, range(self.count())) if isinstance(n, SceneItem)]
