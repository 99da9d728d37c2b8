"""The choice of the image of one date."""

from __future__ import annotations

from qgis.core import QgsRasterLayer
from qgis.PyQt.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QListWidget,
    QListWidgetItem,
    QVBoxLayout,
    QWidget,
)

from .images import Image, found_image, recall_image, remember_image
from .layers import project_layers, role_of
from .widgets import layer_box, row, show_layer, text_label, tool_button
from .workspace import Workspace


class ImageChoice(QWidget):
    """A list of the rasters and of the scenes that she found, and a button for several rasters."""

    def __init__(self, workspace: Workspace, role: str, empty: str) -> None:
        super().__init__()
        self._workspace, self._role, self.image = workspace, role, Image()
        self.first = layer_box("raster", empty)
        self.more = tool_button("", "Choose several rasters of this date, such as tiles or strips.")
        self.setLayout(row(self.first, self.more))
        self.layout().setContentsMargins(0, 0, 0, 0)
        self.setFocusProxy(self.first)
        self.first.activated.connect(self._choose_one)
        self.more.clicked.connect(self._choose_several)

    def recall(self, guessed: QgsRasterLayer | None) -> None:
        """Shows her choice, or else the guess."""
        self.image = image = recall_image(self._workspace, self._role, guessed)
        found = found_image(self._workspace, self._role)
        self.first.setExceptedLayerList(list(filter(role_of, project_layers())))
        self.first.setAdditionalItems([f"From the catalog: {found.title}"] if found else [])
        if image.scenes:
            self.first.setCurrentIndex(self.first.count() - 1)
        else:
            show_layer(self.first, image.layers[0] if image else None)
        others = len(image.layers) - 1
        self.more.setText(f"and {others} more…" if others > 0 else "Several…")

    def choose(self, image: Image) -> None:
        """Stores the image as her choice."""
        remember_image(self._workspace, self._role, image)

    def _choose_one(self, index: int) -> None:
        if layer := self.first.layer(index):
            self.choose(Image([layer]))
        else:
            self.choose(found_image(self._workspace, self._role) if index else Image())

    def _choose_several(self) -> None:
        offered = list(filter(None, map(self.first.layer, range(self.first.count()))))
        dialog, names = QDialog(self), QListWidget()
        dialog.setWindowTitle("Select the rasters of this date")
        names.setSelectionMode(QListWidget.SelectionMode.MultiSelection)
        for layer in offered:
            QListWidgetItem(layer.name(), names).setSelected(layer in self.image.layers)
        standard = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(standard.Ok | standard.Cancel)
        buttons.accepted.connect(dialog.accept)
        buttons.rejected.connect(dialog.reject)
        layout = QVBoxLayout(dialog)
        layout.addWidget(text_label("Click each raster, or drag over several."))
        layout.addWidget(names)
        layout.addWidget(buttons)
        if dialog.exec():
            self.choose(Image([n for k, n in enumerate(offered) if names.item(k).isSelected()]))
        dialog.deleteLater()
