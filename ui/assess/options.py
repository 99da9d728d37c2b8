"""The choices that she seldom changes: the model, and the folder for results."""

from __future__ import annotations

from pathlib import Path

from qgis.gui import QgsCollapsibleGroupBoxBasic, QgsFileWidget
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QComboBox, QFileDialog

from ...spec.catalogue import DAMAGE_MODELS
from ...spec.errors import UserError
from .. import choices
from ..widgets import Form, narrow, text_label
from ..workspace import Workspace


class Options(QgsCollapsibleGroupBoxBasic):
    """It is folded, until one of its fields has a problem."""

    changed = pyqtSignal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__("Model and folder")
        self._workspace = workspace
        self.model, self.card, self.folder = narrow(QComboBox()), text_label(), QgsFileWidget()
        self.folder.setStorageMode(QgsFileWidget.StorageMode.GetDirectory)
        self.form = Form()
        self.form.add("MODEL", "Model", self.model, self.card)
        self.form.add("FOLDER", "Save in", self.folder)
        self.setLayout(self.form)
        self.setCollapsed(True)
        self.model.activated.connect(self._choose_model)
        self.folder.fileChanged.connect(self._choose_folder)
        self.refresh()

    def refresh(self) -> bool:
        """Fills the fields from the project. Returns whether either has a problem."""
        chosen, folder = self._workspace.recall("MODEL") or DAMAGE_MODELS[0], self._workspace.folder
        self.model.clear()
        for name in dict.fromkeys([*DAMAGE_MODELS, chosen]):
            self.model.addItem(Path(name).name, name)
        self.model.addItem("A model that you saved…", "")
        self.model.setCurrentIndex(self.model.findData(chosen))
        if not self.folder.lineEdit().hasFocus():
            self.folder.blockSignals(True)
            self.folder.setFilePath(str(folder))
            self.folder.blockSignals(False)
        problems = {"FOLDER": choices.folder_problem(folder)}
        try:
            self.card.setText(choices.card_line(chosen))
        except UserError as error:
            self.card.clear()
            problems["MODEL"] = str(error)
        if has_problem := any(problems.values()):
            self.setCollapsed(False)
        self.form.show_problems(problems)
        return has_problem

    def _choose_model(self) -> None:
        files = "Aftermath models (*.safetensors)"
        model = self.model.currentData()
        if model := model or QFileDialog.getOpenFileName(self, "Choose a model", "", files)[0]:
            self._workspace.remember("MODEL", model)
        self.changed.emit()

    def _choose_folder(self, path: str) -> None:
        self._workspace.remember("folder", path)
        self.changed.emit()
