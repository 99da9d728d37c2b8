"""The choice of a queue, with the progress in each and advice on the next."""

from __future__ import annotations

from qgis.core import QgsCoordinateTransform, QgsGeometry, QgsProject
from qgis.gui import QgsFeaturePickerWidget
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QCheckBox, QComboBox, QProgressBar, QVBoxLayout, QWidget

from ...spec.reviews import TEACH
from ..widgets import button, layer_box, narrow, row, text_label
from .advice import next_queue, queue_text
from .queues import QUEUES, ZONE
from .session import Session

_BAR_PX = 6


class QueueBox(QWidget):
    """Choosing a queue starts it."""

    started = pyqtSignal()
    report_wanted = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self._session: Session | None = None
        self._advised: str | None = TEACH
        self.choice, self.sheets = narrow(QComboBox()), QCheckBox("Contact sheets")
        self.choice.setAccessibleName("Queue")
        for name, queue in QUEUES.items():
            self.choice.addItem(queue.title, name)
        self.sheets.setToolTip("Shows 20 to 40 buildings of one grade at a time.")
        self.bar, self.purpose = QProgressBar(), text_label()
        self.bar.setTextVisible(False)
        self.bar.setFixedHeight(_BAR_PX)
        self.zones, self.zone = layer_box("zones", "Layer of zones…"), QgsFeaturePickerWidget()
        self.zone.setFetchGeometry(True)
        self.onward = button("", self._follow_advice)
        layout, first = QVBoxLayout(self), row(self.choice, self.sheets)
        first.setStretch(0, 1)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(2)
        layout.addLayout(first)
        layout.addWidget(self.bar)
        layout.addLayout(row(self.zones, self.zone))
        layout.addWidget(self.purpose)
        layout.addWidget(self.onward)
        self.choice.activated.connect(lambda: self._start(self.choice.currentData()))
        self.zones.layerChanged.connect(self.zone.setLayer)
        self.zone.featureChanged.connect(self._choose_zone)

    def show_session(self, session: Session | None) -> None:
        self._session = session
        self.setEnabled(bool(session))
        queue = session.queue if session else TEACH
        self.sheets.setVisible(QUEUES[queue].allows_sheets)
        self.zones.setVisible(queue == ZONE)
        self.zone.setVisible(queue == ZONE)
        self.purpose.setText(QUEUES[queue].purpose)
        if not self.choice.view().isVisible():
            self.choice.setCurrentIndex(self.choice.findData(queue))
        progress, size = (session.progress(), session.share.team_size) if session else ({}, 1)
        for number, name in enumerate(QUEUES):
            self.choice.setItemText(number, queue_text(name, progress.get(name), size))
        own = progress.get(queue)
        self.bar.setMaximum(max(own.goal(queue, size), 1) if own else 1)
        self.bar.setValue(min(own.done, self.bar.maximum()) if own else 0)
        self._advised = next_queue(progress, session.learning, size) if session else queue
        self.onward.setVisible(bool(session and session.is_listed and self._advised != queue))
        advice = QUEUES[self._advised].title if self._advised else "Deliver the map and the report"
        self.onward.setText(f"Best next step: {advice}")

    def _follow_advice(self) -> None:
        if self._advised:
            self._start(self._advised)
        else:
            self.report_wanted.emit()

    def _choose_zone(self) -> None:
        if self._session and self._session.queue == ZONE:
            self._session.start(ZONE, self._area())

    def _start(self, queue: str) -> None:
        if self._session:
            self._session.start(queue, self._area() if queue == ZONE else None)
            self.started.emit()

    def _area(self) -> QgsGeometry | None:
        zones, area = self.zones.currentLayer(), self.zone.feature().geometry()
        if not zones or area.isEmpty():
            return None
        area.transform(
            QgsCoordinateTransform(zones.crs(), self._session.layer.crs(), QgsProject.instance())
        )
        return area.makeValid()
