"""The page that installs, tests and removes the engine, and holds the settings."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from qgis.core import QgsProcessingFeedback, QgsSettings
from qgis.PyQt.QtWidgets import QComboBox, QMessageBox, QVBoxLayout, QWidget

from ..algorithms.job import Values
from ..bridge.folders import engines_folder, removable_folders
from ..spec.jobs.status import STATUS
from ..spec.shared_parameters import DEVICE
from .address_box import AddressBox
from .engine_dialog import ABOUT_THE_ENGINE, engine_text
from .install_task import remove_engine
from .run_bar import RunBar
from .widgets import Form, button, narrow, row, text_label
from .workspace import DEVICE_SETTING, Workspace


class EnginePage(QWidget):
    """The panel's page for setting Aftermath up."""

    def __init__(self, workspace: Workspace, open_installer: Callable[[], None]) -> None:
        super().__init__()
        self._workspace = workspace
        self.place, self.status, self.run = text_label(), text_label(), RunBar()
        self.device = narrow(QComboBox())
        titles = ("Automatic", "Processor (CPU)", "NVIDIA graphics card", "Apple graphics")
        for title, name in zip(titles, DEVICE.choices):
            self.device.addItem(title, name)
        self.device.setCurrentIndex(max(self.device.findData(workspace.device), 0))
        self.device.activated.connect(self._choose_device)
        self.test = button("Test", self._test)
        self.install = button("Install or repair…", open_installer)
        self.remove = button("Remove", self._remove)
        self.addresses, form = AddressBox(), Form()
        form.add("DEVICE", "Run on", self.device)
        layout = QVBoxLayout(self)
        layout.addWidget(text_label(ABOUT_THE_ENGINE))
        layout.addWidget(self.place)
        layout.addLayout(form)
        layout.addLayout(row(self.test, self.install, self.remove))
        layout.addWidget(self.run)
        layout.addWidget(self.status)
        layout.addWidget(self.addresses)
        layout.addStretch()

    def showEvent(self, event: Any) -> None:
        self._refresh()

    def _refresh(self, *_: object) -> None:
        self.place.setText(engine_text())
        self.remove.setEnabled(bool(removable_folders()))

    def _choose_device(self) -> None:
        QgsSettings().setValue(DEVICE_SETTING, self.device.currentData())
        self._test()

    def _test(self) -> None:
        self._refresh()
        self.status.clear()
        self.run.runner.job(STATUS, {"DEVICE": self._workspace.device}, self._show)

    def _show(self, results: Values) -> None:
        text = (
            "It works: the engine graded a test building.\nDevice: {device}, {cores} cores\n"
            "Versions: PyTorch {torch}, GDAL {gdal}\nTemporary files: {cache}"
        )
        self.status.setText(text.format(**results))

    def _remove(self) -> None:
        question = (
            f"Delete the engine in {engines_folder()}? All your QGIS profiles use it. "
            "Your layers, reviews and models stay."
        )
        if (
            QMessageBox.question(self, "Remove the engine", question)
            != QMessageBox.StandardButton.Yes
        ):
            return

        def delete(_: QgsProcessingFeedback) -> Values:
            remove_engine()
            return {}

        self.status.clear()
        self.run.runner.work(delete, self._refresh)
