"""The field for the buildings, with the buttons that download or detect them."""

from __future__ import annotations

from functools import partial
from typing import cast

from qgis.core import QgsVectorLayer
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QCheckBox, QMenu, QToolButton, QVBoxLayout, QWidget

from ...spec.services import FOOTPRINT_SOURCES, OVERTURE
from ..inputs import MadeFor
from ..layers import project_layers, role_of
from ..widgets import counted, layer_box, row, text_label, tool_button
from ..workspace import Workspace

_NONE, _ADDING = "none", "add_detected"
_WITHOUT_A_LAYER = (
    "Press Download to get mapped outlines. Without them, Assess detects the buildings on the "
    "image before, and misses some."
)


class BuildingsChoice(QWidget):
    """Without a layer, the buildings are detected as part of the assessment."""

    download_wanted = pyqtSignal(str)  # from this source
    changed = pyqtSignal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.box, self.note = layer_box("buildings", "None"), text_label()
        self.selected_only = QCheckBox()
        self.adds_detected = QCheckBox("Also detect the buildings that have no outline")
        self.download = tool_button(
            "Download", "Get the outlines in the area. This sends the area."
        )
        self.detect = tool_button("Detect", "Find the outlines on the image before, as a layer.")
        self.download.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.download.setMenu(sources := QMenu(self.download))
        for name, service in FOOTPRINT_SOURCES.items():
            hint = " (usually the most complete)" if service is OVERTURE else ""
            entry = sources.addAction(f"From {service.title}{hint}")
            entry.triggered.connect(partial(self._want, name))
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addLayout(row(self.box, self.download, self.detect))
        for widget in (self.selected_only, self.adds_detected, self.note):
            layout.addWidget(widget)
        self.setFocusProxy(self.box)
        self.box.activated.connect(self.settle)
        self.selected_only.clicked.connect(self.changed)
        self.adds_detected.clicked.connect(self.add_detected)

    def layer(self) -> QgsVectorLayer | None:
        return cast("QgsVectorLayer | None", self.box.currentLayer())

    def recall(self, guessed: QgsVectorLayer | None, *, can_detect: bool) -> None:
        """Shows her choice, or else the guess."""
        recall = self._workspace.recall
        layer = self._workspace.recall_layer("FOOTPRINTS")
        if not layer and recall("FOOTPRINTS") != _NONE:
            layer = guessed
        self.box.setExceptedLayerList(list(filter(role_of, project_layers())))
        self.box.setLayer(layer)
        count = layer.selectedFeatureCount() if layer else 0
        self.selected_only.setText(f"Only the selected buildings ({count:,})")
        if not layer:
            self.selected_only.setChecked(False)
        self.selected_only.setVisible(bool(count) or self.selected_only.isChecked())
        self.adds_detected.setChecked(bool(layer and can_detect and recall(_ADDING) == layer.id()))
        self.adds_detected.setVisible(self.adds_detected.isChecked())
        self.note.setText(
            f"{counted(layer.featureCount(), 'outline')}." if layer else _WITHOUT_A_LAYER
        )
        self.note.setVisible(bool(MadeFor.of(layer)) if layer else can_detect)

    def settle(self) -> None:
        """Stores the layer on show as her choice."""
        layer = self.layer()
        self._workspace.remember("FOOTPRINTS", layer.id() if layer else _NONE)
        self.changed.emit()

    def add_detected(self, is_wanted: bool = True) -> None:
        """Makes every assessment of this layer add the buildings that it lacks."""
        layer = self.layer()
        self._workspace.remember(_ADDING, layer.id() if layer and is_wanted else "")
        self.changed.emit()

    def _want(self, source: str, *_: object) -> None:
        self.download_wanted.emit(source)
