"""The page whose one button writes the map, the report and the data into a dated folder."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from qgis.core import QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QVBoxLayout, QWidget

from ...algorithms.compat import TEMPORARY_OUTPUT
from ...algorithms.job import Values
from ...spec.fields import NOT_ASSESSED
from ...spec.jobs.map import MAP
from ...spec.jobs.summarize import describe_verification
from ...spec.situation import Figures, describe_interval
from ...spec.stored_totals import PROPERTY
from ..counts import grade_cell, ungraded_cell
from ..layers import result_layer, set_role, switch_off
from ..run_bar import RunBar
from ..widgets import Notice, PageButton, Table, button, row, text_label
from ..workspace import ZONE_TOTALS, Workspace
from .form import DeliverForm
from .package import MAP_FILE, REPORT_FILE, ZONES_FILE, counted_in, package_name, write_package

_START = "Write map, report and data"


class DeliverPage(QWidget):
    """It waits until the damage layer has taken in every verdict."""

    designer_wanted = pyqtSignal(object)  # for this layout

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self.form = workspace, DeliverForm(workspace)
        self.start, self.run, self.question = button(_START, self._deliver), RunBar(), Notice()
        self.counts, self.state = Table(), text_label()
        self.map, self.report = PageButton("Open the map"), PageButton("Open the report")
        self.folder = PageButton("Open the folder")
        self.edit = button(
            "Edit the map", self._edit, "Opens the first page as a print layout of this project."
        )
        self.edit.hide()
        layout = QVBoxLayout(self)
        for widget in (self.form, self.question, self.start, self.run):
            layout.addWidget(widget)
        layout.addLayout(row(self.map, self.report))
        layout.addLayout(row(self.edit, self.folder))
        layout.addWidget(self.state)
        layout.addWidget(self.counts)
        layout.addStretch()
        runner = self.run.runner
        for signal in (
            self.form.changed,
            workspace.review_state_changed,
            runner.started,
            runner.ended,
        ):
            signal.connect(self._refresh)
        self._refresh()

    def showEvent(self, event: object) -> None:
        self.form.recall()

    def _refresh(self, *_: object) -> None:
        is_asking, is_waiting = self._workspace.is_asking, self._workspace.is_regrading
        self.question.show_text("First answer the question on the page Review." * is_asking)
        self.start.setText("Taking in the last verdicts…" if is_waiting else _START)
        is_busy = self.run.runner.is_busy
        self.start.setEnabled(self.form.check() and not (is_asking or is_waiting or is_busy))
        self.edit.setEnabled(not is_busy)

    def _deliver(self) -> None:
        counting = self.form.counting()
        if folder := self._new_path(package_name(counting["TITLE"]), ""):
            self._offer(None)  # after a failure, she must not take the last files for new ones
            work = partial(write_package, folder, counting, self.form.drawing())
            self.run.runner.work(work, partial(self._show, folder, counting))

    def _new_path(self, name: str, suffix: str) -> Path | None:
        try:
            return self._workspace.new_path(name, suffix)
        except OSError as error:
            self.run.notice.show_text(f"{error}. Choose another folder on the page Assess.")
            return None

    def _show(self, folder: Path, counting: Values, results: Values) -> None:
        switch_off(QgsProject.instance().mapLayer(counting["ZONES"]))
        self._replace_zones(result_layer(folder / ZONES_FILE, "Damage by zone"), counting["INPUT"])
        self._show_counts(results["situation"]["whole"])
        advice = describe_verification(results["verification"])
        self.state.setText(f"The files are in the folder {folder.name}. {advice}")
        self.run.notice.show_text(self.run.notice.text().replace(advice, "").strip())
        self._offer(folder)
        self.form.more.setCollapsed(True)  # so that a small screen shows the result

    def _offer(self, folder: Path | None) -> None:
        """Shows the buttons and the totals of a package, or hides them."""
        for opener, file in ((self.map, MAP_FILE), (self.report, REPORT_FILE), (self.folder, "")):
            opener.offer(str(folder / file) if folder else None)
        for widget in (self.edit, self.state, self.counts):
            widget.setVisible(bool(folder))

    def _show_counts(self, whole: Figures) -> None:
        rows: list[list[str | int]] = [
            [grade_cell(each["grades"]), each["count"], describe_interval(each)]
            for each in whole["classes"]
        ]
        corrected = "Corrected (95% interval)" if rows[0][2] else ""
        rows.append([ungraded_cell(NOT_ASSESSED), whole["not_assessed"]])
        self.counts.show_rows(["Grade", "On the map", corrected], rows)

    def _replace_zones(self, zones: QgsVectorLayer, damage_id: str) -> None:
        """Puts the zones just below the buildings, in place of the last package's."""
        project, root = QgsProject.instance(), QgsProject.instance().layerTreeRoot()
        if earlier := self._workspace.recall_layer(ZONE_TOTALS):
            project.removeMapLayer(earlier)
        zones.removeCustomProperty(PROPERTY)  # megabytes, which the project need not hold
        project.addMapLayer(set_role(zones, ZONE_TOTALS), addToLegend=False)
        buildings = root.findLayer(damage_id)
        group = buildings.parent() if buildings else root
        group.insertLayer(group.children().index(buildings) + 1 if buildings else 0, zones)
        self._workspace.remember(ZONE_TOTALS, zones.id())

    def _edit(self) -> None:
        if layers := self._new_path("map-layers", ".gpkg"):
            parameters = self.form.drawing() | counted_in(Path(self.folder.path or ""))
            parameters |= {"ZONE_PAGES": "no", "LAYERS": str(layers), "OUTPUT": TEMPORARY_OUTPUT}
            self.run.runner.algorithm(MAP, parameters, self._open_designer)

    def _open_designer(self, results: Values) -> None:
        self.designer_wanted.emit(
            QgsProject.instance().layoutManager().layoutByName(results["LAYOUT"])
        )
