"""The page that holds the queues, the viewer and the team's settings."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsProject, QgsVectorLayer
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import QTimer, pyqtSignal
from qgis.PyQt.QtWidgets import QCheckBox, QVBoxLayout, QWidget

from ...spec.errors import UserError
from ..layers import switch_off
from ..viewer.keys import KeyRouter
from ..widgets import layer_box, row, text_label
from ..workspace import HEATMAP_LAYER, ZONE_TOTALS, Origin, Workspace
from .advice import learning_text
from .carry_over_box import CarryOverBox
from .map_link import MapLink, can_hide_verdicts, hide_verdicts
from .queue_box import QueueBox
from .queues import QUEUES
from .session import Session
from .station import Station
from .team_box import TeamBox
from .verdict_pad import help_box

_FIGURES_DELAY_MS = 120


class ReviewPage(QWidget):
    """A session begins when the page is first shown with a damage layer."""

    report_wanted = pyqtSignal()
    layer_wanted = pyqtSignal(QgsVectorLayer)  # as the active layer, for QGIS's selection tools

    def __init__(self, workspace: Workspace, canvas: QgsMapCanvas) -> None:
        super().__init__()
        self._workspace = workspace
        self.session: Session | None = None
        self.layer, self.queues, self.station = layer_box("buildings"), QueueBox(), Station()
        self.map = MapLink(self, canvas, self.station)
        self.learning, self.activity = text_label(), text_label()
        self.without_verdicts = QCheckBox("Show the map without verdicts")
        self.team, self.carry_over = TeamBox(workspace), CarryOverBox()
        layout = QVBoxLayout(self)
        layout.setContentsMargins(4, 4, 4, 4)
        layout.setSpacing(4)
        layout.addWidget(self.layer)
        layout.addWidget(self.carry_over)
        layout.addWidget(self.queues)
        layout.addWidget(self.station.holder, stretch=1)
        layout.addWidget(self.learning)
        layout.addLayout(row(self.without_verdicts, self.activity))
        layout.addWidget(self.carry_over.answers)
        layout.addWidget(self.team)
        layout.addWidget(help_box())

        # The figures count through whole queues, so the next picture is shown before them.
        self._soon = QTimer(self, singleShot=True, interval=_FIGURES_DELAY_MS)
        self._soon.timeout.connect(self._show_figures)
        self.installEventFilter(KeyRouter(self, self.station.commands, self.station.tools.released))
        self.layer.activated.connect(lambda: workspace.work_on(self.layer.currentLayer()))
        self.queues.started.connect(self._begin_queue)
        self.queues.sheets.toggled.connect(self._begin_queue)
        self.queues.report_wanted.connect(self.report_wanted)
        self.without_verdicts.toggled.connect(self._hide_verdicts)
        workspace.changed.connect(self._attach)
        project = QgsProject.instance()
        project.layersWillBeRemoved.connect(self._end_if_removed)
        for signal in (project.layersAdded, project.layersRemoved, project.readProject):
            signal.connect(self._attach)
        self._attach()

    def showEvent(self, event: Any) -> None:
        self._attach()
        self.station.setFocus()
        if self.session:
            for key in (ZONE_TOTALS, HEATMAP_LAYER):  # they would hide the roofs
                switch_off(self._workspace.recall_layer(key))
            self.layer_wanted.emit(self.session.layer)

    def hideEvent(self, event: Any) -> None:
        if not event.spontaneous():  # as when QGIS is minimised
            self.station.tools.enlarge.setChecked(False)
            self.without_verdicts.setChecked(False)
            self.map.link(None)

    def remove(self) -> None:
        """Ends the review, and takes its tool and its marks off the map."""
        self._end_session()
        self.map.remove()

    def _end_session(self) -> None:
        if self.session:
            self.without_verdicts.setChecked(False)
            session, self.session = self.session, None
            session.blockSignals(True)
            self.map.link(None)
            self.station.attach(None)
            session.close()
            session.deleteLater()
            self._refresh()
            self._show_figures()

    def _end_if_removed(self, layer_ids: list[str]) -> None:
        if self.session and self.session.layer.id() in layer_ids:
            self._end_session()

    def _attach(self, *_: object) -> None:
        layers = QgsProject.instance().mapLayers().values()
        self.layer.setExceptedLayerList([each for each in layers if not Origin.of(each)])
        layer, file = self._workspace.layer, self._workspace.reviews
        self.layer.setLayer(layer)
        self.layer.setVisible(self.layer.count() > bool(layer))
        if self.session and (self.session.layer, self.session.file) != (layer, file):
            self._end_session()
        if layer and file and self.isVisible() and not self.session:
            try:
                self.session = Session(self, self._workspace, layer, file)
            except UserError as error:
                self.station.warn(str(error))
            else:
                hide_verdicts(layer, is_hidden=False)  # the project may have been saved so
                self.station.attach(self.session)
                self.session.changed.connect(self._refresh)
                self.session.regrader.changed.connect(self._refresh)
                self.session.regrader.runner.advanced.connect(self._show_percent)
        self._refresh()
        self._show_figures()

    def _begin_queue(self) -> None:
        if self.session:
            allows_sheets = QUEUES[self.session.queue].allows_sheets
            self.station.use_sheets(allows_sheets and self.queues.sheets.isChecked())
            self.map.take_tool()
            self.station.take_focus()
            self._show_figures()

    def _hide_verdicts(self, is_hidden: bool) -> None:
        if self.session:
            hide_verdicts(self.session.layer, is_hidden)

    def _refresh(self) -> None:
        self.map.link(self.session if self.isVisible() else None)
        session = self.session
        self._workspace.set_review_state(
            bool(session and session.is_updating), bool(session and session.open_question)
        )
        if not self._soon.isActive():
            self._soon.start()

    def _show_percent(self, percent: float) -> None:
        """Without the engine's cache, the first update takes as long as the assessment."""
        self.activity.setText(f"Updating the map… {percent:.0f}%")

    def _show_figures(self) -> None:
        session = self.session
        self.queues.show_session(session)
        self.team.show_session(session)
        self.carry_over.show_session(session)
        verdicts = len(session.ledger.counted) if session else 0
        self.learning.setText(learning_text(session.learning, verdicts) if session else "")
        self.without_verdicts.setEnabled(bool(session and can_hide_verdicts(session.layer)))
        self.activity.setText("Updating the map…" if session and session.is_updating else "")
        title = self.queues.choice.currentText()
        self.station.setWindowTitle(f"{title} - Aftermath")
