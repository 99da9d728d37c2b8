"""What an assessment gave: its counts, what changed, and the next steps."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from qgis.core import QgsVectorLayer
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtWidgets import QCheckBox, QPushButton, QVBoxLayout, QWidget

from ...spec.changes import Change
from ...spec.fields import OTHER_VERDICT
from ...spec.style import CHANGE_COLOURS
from ...spec.tally import Tally
from ..counts import swatch_cell, tally_rows
from ..layers import CHANGES_ROLE, own_layers, switch
from ..widgets import Notice, Table, text_label
from ..workspace import Workspace


class Outcome(QWidget):
    """It is hidden until there is a result."""

    def __init__(self, workspace: Workspace, canvas: QgsMapCanvas) -> None:
        super().__init__()
        self._workspace, self._canvas = workspace, canvas
        self.counts, self.changes, self.caution, self.missing = (
            Table(),
            Table(),
            text_label(),
            Notice(),
        )
        self.only_changes = QCheckBox("Show only these changes on the map")
        self.add_missing, self.onward = QPushButton("Detect and add them"), QPushButton()
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (
            *(self.counts, self.changes, self.only_changes, self.missing, self.add_missing),
            *(self.caution, self.onward),
        ):
            layout.addWidget(widget)
        self.only_changes.toggled.connect(self._show_only_changes)
        self.hide()

    def show_result(self, layer: QgsVectorLayer, tally: Tally) -> None:
        """Shows the counts of a new damage layer."""
        self.counts.show_rows(["Grade", "Buildings"], tally_rows(tally))
        for widget in (self.changes, self.only_changes, self.missing, self.add_missing):
            widget.hide()
        is_reviewed, has_question = (_has_values(layer, n) for n in ("dmg_review", OTHER_VERDICT))
        self.caution.setText(
            ("Apart from your earlier verdicts, these" if is_reviewed else "These")
            + " counts are the model's. Nobody has checked them. Review before you publish."
            + (" Your verdicts on the earlier image do not count here yet." if has_question else "")
        )
        self.onward.setText(
            "Next: decide on your earlier verdicts"
            if has_question
            else "Next: review some buildings"
        )
        self.show()

    def show_missing(self, share: float, *, can_add: bool) -> None:
        """Says what share of the visible buildings has no outline."""
        self.missing.show_text(
            f"About {share:.0%} of the buildings that are visible in the image have no outline, "
            "so these counts are too low."
            + ("" if self._workspace.area else " If you mean only a part of it, draw an area.")
            + ("" if can_add else " With an image from before, they can be detected.")
        )
        self.add_missing.setVisible(can_add)

    def show_changes(self, counts: Mapping[Change, int]) -> None:
        """Shows how the new layer differs from the earlier one."""
        rows = [(swatch_cell(CHANGE_COLOURS[n], n.value), counts[n]) for n in Change if counts[n]]
        self.changes.show_rows(["Since the earlier map", "Buildings"], rows or [("Changed", 0)])
        self.changes.show()
        self.only_changes.setVisible(bool(rows))

    def hideEvent(self, event: Any) -> None:
        if not event.spontaneous():  # the other pages need the whole damage layer
            self.only_changes.setChecked(False)

    def _show_only_changes(self, is_on: bool) -> None:
        switch(self._workspace.layer, not is_on)
        for layer in own_layers(CHANGES_ROLE):
            switch(layer, is_on)
            if is_on:
                box = self._canvas.mapSettings().layerExtentToOutputExtent(layer, layer.extent())
                self._canvas.zoomToFeatureExtent(box)


def _has_values(layer: QgsVectorLayer, field: str) -> bool:
    return next(layer.getFeatures(f'"{field}" IS NOT NULL'), None) is not None
