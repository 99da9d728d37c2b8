"""The page that totals the grades by zone, and writes the situation report."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from qgis.core import QgsProject, QgsVectorLayer
from qgis.gui import QgsFieldComboBox
from qgis.PyQt.QtWidgets import QComboBox, QVBoxLayout, QWidget

from ..algorithms.job import Values
from ..spec.fields import NOT_ASSESSED
from ..spec.jobs.summarize import SUMMARIZE, describe_verification
from .counts import grade_cell, ungraded_cell
from .layers import add_on_top, switch_off
from .run_bar import RunBar
from .widgets import Form, PageButton, Table, button, layer_box, narrow, text_label
from .workspace import ZONE_TOTALS, Workspace


class ReportPage(QWidget):
    """It waits until the damage layer has taken in every verdict."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.layer, self.zones = (
            layer_box("buildings", "Choose…"),
            layer_box("zones", "Hexagons"),
        )
        self.zone_field, self.export = narrow(QgsFieldComboBox()), narrow(QComboBox())
        self.zone_field.setAllowEmptyFieldName(True)
        self.export.addItem("Don't export", None)
        for title, name in (
            ("UNOSAT", "unosat"),
            ("Copernicus EMS", "copernicus"),
            ("FEMA", "fema"),
        ):
            self.export.addItem(title, name)
        self.start, self.run = button("Write report", self._summarize), RunBar()
        self.counts, self.state, self.page = (
            Table(),
            text_label(),
            PageButton("Open the report"),
        )
        self.form = Form()
        self.form.add("INPUT", "Damage layer", self.layer)
        self.form.add("ZONES", "Zones", self.zones)
        self.form.add("ZONE_FIELD", "Zone name", self.zone_field)
        self.form.add("EXPORT", "Export in the words of", self.export)
        layout = QVBoxLayout(self)
        layout.addLayout(self.form)
        for widget in (self.start, self.run, self.counts, self.state, self.page):
            layout.addWidget(widget)
        layout.addStretch()

        self.zones.layerChanged.connect(self.zone_field.setLayer)
        self.zones.activated.connect(self._remember_zones)
        for signal in (workspace.changed, QgsProject.instance().readProject):
            signal.connect(self._recall)
        for signal in (
            self.layer.layerChanged,
            self.zones.layerChanged,
            workspace.review_state_changed,
            self.run.runner.started,
            self.run.runner.ended,
        ):
            signal.connect(self._refresh)
        self._recall()

    def _remember_zones(self) -> None:
        zones = self.zones.currentLayer()
        self._workspace.remember("ZONES", zones.id() if zones else "")

    def _recall(self, *_: object) -> None:
        self.layer.setLayer(self._workspace.layer)
        self.zones.setLayer(self._workspace.recall_layer("ZONES"))
        self._refresh()

    def _refresh(self, *_: object) -> None:
        layer = self.layer.currentLayer()
        is_graded = bool(layer) and layer.fields().lookupField("damage") >= 0
        problem = "" if is_graded else "Choose a result of Assess."
        if is_graded and self._workspace.is_asking:
            problem = "First answer the question on the page Review."
        self.form.show_problems({"INPUT": problem})
        self.zone_field.setEnabled(bool(self.zones.currentLayer()))
        is_waiting = self._workspace.is_regrading
        self.start.setText("Taking in the last verdicts…" if is_waiting else "Write report")
        self.start.setEnabled(not (problem or is_waiting or self.run.runner.is_busy))

    def _summarize(self) -> None:
        workspace, zones, vocabulary = (
            self._workspace,
            self.zones.currentLayer(),
            self.export.currentData(),
        )
        reviews = workspace.recall_path("reviews")
        try:
            output = workspace.new_path("situation", ".gpkg", ".html")
            export = vocabulary and str(workspace.new_path(f"damage-{vocabulary}", ".gpkg"))
        except OSError as error:
            self.run.notice.show_text(str(error))
            return
        parameters = {
            "INPUT": self.layer.currentLayer().id(),
            "ZONES": zones and zones.id(),
            "ZONE_FIELD": self.zone_field.currentField() if zones else None,
            "REVIEWS": str(reviews) if reviews and reviews.exists() else None,
            "VOCABULARY": vocabulary,
            "OUTPUT": str(output),
            "REPORT": str(output.with_suffix(".html")),
            "EXPORT": export,
        }
        self.run.runner.algorithm(SUMMARIZE, parameters, partial(self._show, export))

    def _show(self, export: str | None, results: Values) -> None:
        switch_off(self._workspace.recall_layer(ZONE_TOTALS))
        add_on_top(totals := QgsVectorLayer(results["OUTPUT"], "Damage by zone", "ogr"))
        self._workspace.remember(ZONE_TOTALS, totals.id())
        rows: list[list[str | int]] = [
            [grade_cell([grade]), count] for grade, count in enumerate(results["graded"])
        ]
        for row, (total, low, high) in zip(rows, results["intervals"]):
            row += [round(total), f"{low:,.0f} to {high:,.0f}"]
        rows.append([ungraded_cell(NOT_ASSESSED), results["not_assessed"]])
        corrected = ["Corrected", "95% interval"] if results["intervals"] else []
        self.counts.show_rows(["Grade", "On the map", *corrected], rows)
        lines = [describe_verification(results["verification"])]
        if export:
            lines.append(f"The grades are exported to {Path(export).name}.")
        self.state.setText(" ".join(lines))
        self.page.offer(results["REPORT"])
