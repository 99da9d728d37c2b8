"""The form that gets imagery and buildings, and starts an assessment."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from qgis.core import QgsProject, QgsRasterLayer
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import QTimer, pyqtSignal
from qgis.PyQt.QtWidgets import QScrollArea, QVBoxLayout, QWidget

from ...algorithms.compat import TransformError
from ...bridge.python import find_engine
from ...spec.errors import UserError
from ...spec.jobs.footprints import MAX_AREA_KM2
from .. import choices
from ..downloads import DownloadNote
from ..event_fields import EventFields
from ..image_choice import ImageChoice
from ..images import Image
from ..inputs import Inputs
from ..layers import project_layers
from ..run_bar import RunBar
from ..widgets import Notice, button, counted, row, text_label
from ..workspace import Workspace
from . import later_image
from .buildings_choice import BuildingsChoice
from .jobs import Jobs
from .options import Options
from .outcome import Outcome

_LAYOUT_MS = 2000  # within this time after a job, the page has grown by its result


class AssessPage(QWidget):
    """It guesses the layers, and shows each problem under its field."""

    review_wanted = pyqtSignal()

    def __init__(self, workspace: Workspace, canvas: QgsMapCanvas) -> None:
        super().__init__()
        self._workspace, self.form = workspace, EventFields(workspace, canvas)
        self.images = {
            "POST": ImageChoice(workspace, "POST", "Choose…"),
            "PRE": ImageChoice(workspace, "PRE", "None"),
        }
        self.buildings, self.options = BuildingsChoice(workspace), Options(workspace)
        self.start, self.fill = button("Assess", self._assess), button("", self._fill)
        self.use_later, self.offer = button("", self._use_later), text_label()
        self.run, self.engine, self.outcome = RunBar(), Notice(), Outcome(workspace, canvas)
        self.download_note = DownloadNote(workspace)
        self._jobs = Jobs(self.run, workspace, self.outcome)
        self._later: QgsRasterLayer | None = None
        self._lay_out()

        # Layers come and go in bursts, and a picker changes while its layer is being deleted.
        self._soon = QTimer(self, singleShot=True, interval=0, timeout=self.refresh)
        self.buildings.download_wanted.connect(self._download_buildings)
        self.buildings.detect.clicked.connect(self._detect)
        self.outcome.onward.clicked.connect(self.review_wanted)
        self.outcome.add_missing.clicked.connect(self._add_missing)
        project, runner = QgsProject.instance(), self.run.runner
        for signal in (
            *(project.layersAdded, project.layersRemoved, project.readProject, project.cleared),
            *(workspace.changed, workspace.images_changed, workspace.review_state_changed),
            *(workspace.area_changed, workspace.event_date_changed, self.options.changed),
            *(canvas.selectionChanged, self.buildings.changed),
            *(runner.started, runner.ended),
        ):
            signal.connect(self._refresh_soon)
        for signal in (workspace.images_changed, workspace.area_changed, self.buildings.changed):
            signal.connect(self.run.clear)
        self._just_ended = QTimer(self, singleShot=True, interval=_LAYOUT_MS)
        runner.ended.connect(lambda _: self._just_ended.start())
        self.refresh()

    def _lay_out(self) -> None:
        self.form.add("POST", "Image after", self.images["POST"], self.use_later)
        self.form.add("PRE", "Image before", self.images["PRE"])
        self.form.add("FOOTPRINTS", "Buildings", self.buildings)
        layout = QVBoxLayout(self)
        layout.addLayout(self.form)
        for widget in (self.options, self.engine, self.offer, self.download_note):
            layout.addWidget(widget)
        layout.addLayout(row(self.fill, self.start))
        layout.addWidget(self.run)
        layout.addWidget(self.outcome)
        layout.addStretch()

    def showEvent(self, event: Any) -> None:
        self._refresh_soon()

    def remove(self) -> None:
        """Takes its tool off the map."""
        self.form.area.tool.remove()

    def _refresh_soon(self, *_: object) -> None:
        self._soon.start()

    def refresh(self) -> None:
        """Fills the form from the project, and checks it."""
        workspace = self._workspace
        guessed = choices.guess(project_layers(), workspace.area)
        for role, choice in self.images.items():
            choice.recall(guessed[role])
        self.buildings.recall(guessed["FOOTPRINTS"], can_detect=bool(self.images["PRE"].image))
        inputs, is_idle = self._inputs(), not self.run.runner.is_busy
        problems = choices.assessment_problems(inputs, workspace.event_date)
        self.form.show_problems(problems)
        self.engine.show_text(_engine_problem())
        can_run = not (self.options.refresh() or self.engine.text() or problems["AREA"])
        has_images = can_run and not (problems["POST"] or problems["PRE"])
        is_ready = has_images and not problems["FOOTPRINTS"]
        self.start.setEnabled(is_idle and is_ready)
        self.fill.setEnabled(is_idle and has_images and not workspace.is_regrading)
        for each in (self.buildings.download, self.buildings.detect):
            each.setEnabled(is_idle and can_run)
        self.outcome.add_missing.setEnabled(is_idle and not workspace.is_regrading)
        if is_idle and self.isVisible():
            self.download_note.show_for(inputs if is_ready else None)
        self._offer_later_image(inputs)
        if not workspace.layer:
            self.outcome.hide()

    def _offer_later_image(self, inputs: Inputs) -> None:
        is_another, is_again, gaps, self._later = False, False, 0, None
        if earlier := self._workspace.layer:
            is_another = later_image.is_another_image(earlier, inputs)
            is_again = later_image.is_graded_again(earlier, inputs)
            gaps = later_image.gap_count(earlier) if is_another else 0
            self._later = None if is_another else later_image.later_raster(earlier)
        self.start.setText("Grade all again" if is_again else "Assess")
        self.fill.setText(f"Fill {counted(gaps, 'gap')}")
        self.fill.setVisible(bool(gaps))
        self.offer.setText(later_image.offer_text(gaps))
        self.offer.setVisible(is_another)
        self.use_later.setVisible(bool(self._later))
        if self._later:
            self.use_later.setText(f"Use the later image of {choices.layer_date(self._later)}")

    def resizeEvent(self, event: Any) -> None:
        """On a small screen, a result or an error would be out of sight."""
        if self._just_ended.isActive():
            self._scroll_to(self.start.y())

    def _scroll_to(self, top: int) -> None:
        scroller = self.parentWidget() and self.parentWidget().parentWidget()
        if isinstance(scroller, QScrollArea):
            scroller.verticalScrollBar().setValue(top)

    def _use_later(self) -> None:
        if self._later:
            self.images["POST"].choose(Image([self._later]))

    def _inputs(self) -> Inputs:
        return Inputs(
            {role: each.image for role, each in self.images.items() if each.image},
            self._workspace.area,
            self.options.model.currentData(),
            self.buildings.layer(),
            self.buildings.selected_only.isChecked(),
            self.buildings.adds_detected.isChecked(),
        )

    def _download_buildings(self, source: str) -> None:
        if self.form.require(MAX_AREA_KM2[source]):
            self._try(partial(self._jobs.download_buildings, source))
        else:
            self._scroll_to(0)

    def _detect(self) -> None:
        inputs = self._inputs()
        if problem := choices.detection_problem(inputs):
            self.form.notices["PRE"].show_text(problem)
        else:
            self._try(partial(self._jobs.detect_buildings, inputs))

    def _assess(self) -> None:
        self.refresh()
        if self.start.isEnabled():
            told_bytes = self.download_note.accept()
            self._try(partial(self._jobs.assess, self._settled_inputs(), told_bytes))

    def _add_missing(self) -> None:
        self.buildings.add_detected()
        self._assess()

    def _fill(self) -> None:
        told_bytes = self.download_note.accept()
        self._try(partial(self._jobs.fill_gaps, self._settled_inputs(), told_bytes))

    def _settled_inputs(self) -> Inputs:
        """The guesses become her choice, so that a new layer does not change them."""
        for each in self.images.values():
            each.choose(each.image)
        if self.buildings.layer():
            self.buildings.settle()
        return self._inputs()

    def _try(self, start: Callable[[], None]) -> None:
        try:
            start()
        except (OSError, TransformError) as error:
            self.run.notice.show_text(f"This cannot start: {error}")


def _engine_problem() -> str:
    try:
        find_engine()
    except UserError as error:
        return str(error)
    return ""
