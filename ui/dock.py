"""The panel, with a page for each step of the work."""

from __future__ import annotations

from collections.abc import Callable

from qgis.core import QgsProject, QgsVectorLayer
from qgis.gui import QgsDockWidget, QgsMapCanvas
from qgis.PyQt import sip
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QFrame, QScrollArea, QTabWidget, QWidget

from .assess.page import AssessPage
from .deliver.page import DeliverPage
from .engine_page import EnginePage
from .quick_look.page import QuickLookPage
from .review.page import ReviewPage
from .tasks import Runner
from .workspace import Workspace

_MIN_WIDTH_IN_LETTERS = 56


class Dock(QgsDockWidget):
    """Each project gets new pages, so that they show nothing of the last one."""

    layer_wanted = pyqtSignal(QgsVectorLayer)  # as QGIS's active layer
    designer_wanted = pyqtSignal(object)  # for this print layout

    def __init__(self, canvas: QgsMapCanvas, open_installer: Callable[[], None]) -> None:
        super().__init__("Aftermath")
        self.setObjectName("AftermathDock")
        self._canvas, self._open_installer = canvas, open_installer
        self._build()
        QgsProject.instance().aboutToBeCleared.connect(self._start_afresh)

    def turn_to(self, page: QWidget) -> None:
        """Shows one of the pages."""
        self.tabs.setCurrentIndex(self._pages.index(page))

    def remove(self) -> None:
        """Stops all work, and leaves the map as it was."""
        # Qt deletes it only later, and QGIS may close the project before then.
        QgsProject.instance().aboutToBeCleared.disconnect(self._start_afresh)
        self._stop(wait=True)

    def _build(self) -> None:
        self.tabs, canvas = QTabWidget(), self._canvas
        self.workspace = workspace = Workspace(self.tabs)
        self.quick_look, self.assess = (
            QuickLookPage(workspace, canvas),
            AssessPage(workspace, canvas),
        )
        self.review, self.deliver = ReviewPage(workspace, canvas), DeliverPage(workspace)
        self.engine = EnginePage(workspace, self._open_installer)
        self._pages = (self.quick_look, self.assess, self.review, self.deliver, self.engine)
        for page, title in zip(self._pages, ("Quick look", "Assess", "Review", "Deliver", "Setup")):
            scroller = QScrollArea()
            scroller.setWidget(page)
            scroller.setWidgetResizable(True)
            scroller.setFrameShape(QFrame.Shape.NoFrame)
            self.tabs.addTab(scroller, title)
        self.tabs.setMinimumWidth(_MIN_WIDTH_IN_LETTERS * self.fontMetrics().horizontalAdvance("n"))
        self.turn_to(self.assess)
        self.setWidget(self.tabs)
        self.assess.review_wanted.connect(lambda: self.turn_to(self.review))
        self.review.layer_wanted.connect(self.layer_wanted)
        self.deliver.designer_wanted.connect(self.designer_wanted)
        self.review.report_wanted.connect(lambda: self.turn_to(self.deliver))

    def _stop(self, *, wait: bool) -> None:
        self.tabs.hide()
        for runner in self.findChildren(Runner):
            runner.cancel(wait=wait)
        self.review.remove()
        self.quick_look.remove()
        self.assess.remove()

    def _start_afresh(self) -> None:
        self._stop(wait=False)
        sip.delete(self.tabs)
        self._build()
