"""The plugin's menu and toolbar button, and its offer to install the engine."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from qgis.core import Qgis
from qgis.gui import QgisInterface, QgsMessageBarItem
from qgis.PyQt import sip
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QAction, QPushButton

from ..algorithms.icons import load_icon
from ..bridge.python import find_engine
from ..spec.errors import UserError
from ..spec.jobs import ALGORITHMS

if TYPE_CHECKING:
    from .dock import Dock
    from .engine_dialog import EngineDialog

_TITLE = "&Aftermath"


class Menu:
    """Adds the entries to QGIS, until `remove` is called."""

    def __init__(self, iface: QgisInterface) -> None:
        self._iface = iface
        self._actions: list[QAction] = []
        self._dialog: EngineDialog | None = None
        self._offer: QgsMessageBarItem | None = None
        self.dock: Dock | None = None
        self._add("aftermath", "Open the panel", self._open_dock)
        iface.addToolBarIcon(self._actions[0])
        for job in ALGORITHMS.values():
            self._add(job.name, job.title, partial(_open_algorithm, job.name))
        self._add("engine", "Install engine", self._open_engine_dialog)
        try:
            find_engine()
        except UserError:
            self._offer_engine()

    def remove(self) -> None:
        """Takes the entries, the panel and the dialog out of QGIS."""
        self._withdraw_offer()
        if self.dock:
            self.dock.remove()
            self._iface.removeDockWidget(self.dock)
            sip.delete(self.dock)  # now: the plugin's modules are about to go
        self._iface.removeToolBarIcon(self._actions[0])
        for action in self._actions:
            self._iface.removePluginMenu(_TITLE, action)
            action.deleteLater()
        if self._dialog:
            self._dialog.abandon()
            self._dialog.deleteLater()

    def _add(self, name: str, title: str, handler: Callable[[], None]) -> None:
        action = QAction(load_icon(name), title + "…", self._iface.mainWindow())
        action.setObjectName(f"aftermath_{name}")
        action.triggered.connect(handler)
        self._iface.addPluginToMenu(_TITLE, action)
        self._actions.append(action)

    def _open_dock(self) -> None:
        """It is built only now, so that it adds nothing to QGIS's start."""
        from .dock import Dock

        if not self.dock:
            self.dock = Dock(cast(Any, self._iface.mapCanvas()), self._open_engine_dialog)
            self.dock.layer_wanted.connect(self._iface.setActiveLayer)
            self.dock.designer_wanted.connect(self._iface.openLayoutDesigner)
            self._iface.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self.dock)
        self.dock.setUserVisible(True)

    def _refresh_dock(self) -> None:
        if self.dock:
            self.dock.assess.refresh()

    def _offer_engine(self) -> None:
        button = QPushButton("Install engine…")
        button.clicked.connect(self._open_engine_dialog)
        text = (
            "Aftermath needs one more download: its engine, the software that analyses the images."
        )
        self._offer = QgsMessageBarItem("Aftermath", text, Qgis.MessageLevel.Info, 0)
        self._offer.layout().addWidget(button)
        self._iface.messageBar().pushItem(self._offer)

    def _withdraw_offer(self) -> None:
        if self._offer and not sip.isdeleted(self._offer):
            self._iface.messageBar().popWidget(self._offer)
        self._offer = None

    def _open_engine_dialog(self) -> None:
        from .engine_dialog import EngineDialog

        self._withdraw_offer()
        if not self._dialog:
            self._dialog = EngineDialog(self._iface.mainWindow())
            self._dialog.finished.connect(self._refresh_dock)
        self._dialog.show()
        self._dialog.raise_()


def _open_algorithm(name: str) -> None:
    from processing import execAlgorithmDialog

    execAlgorithmDialog(f"aftermath:{name}")
