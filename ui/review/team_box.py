"""Who reviews which share, the review file, and the merging of colleagues' files."""

from __future__ import annotations

from html import escape
from pathlib import Path

from qgis.gui import QgsCollapsibleGroupBoxBasic, QgsFileWidget
from qgis.PyQt.QtWidgets import QFileDialog, QLabel, QLineEdit, QSpinBox, QVBoxLayout, QWidget

from ...spec.errors import UserError
from ...spec.reviews import ReviewFile
from ..widgets import Form, Table, button, counted, row, text_label
from ..workspace import Workspace
from .session import Session
from .team import Share

_MAX_TEAM_SIZE = 50
_FILES = "Review files (*.gpkg)"


class TeamBox(QgsCollapsibleGroupBoxBasic):
    """A closed box at the foot of the page."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__("Team and review file")
        self._workspace = workspace
        self._session: Session | None = None
        self.name, self.number, self.team_size = (
            QLineEdit(workspace.reviewer),
            QSpinBox(),
            QSpinBox(),
        )
        self.name.textEdited.connect(workspace.name_reviewer)
        for box in (self.number, self.team_size):
            box.setRange(1, _MAX_TEAM_SIZE)
            box.setKeyboardTracking(False)
            box.valueChanged.connect(self._divide)
        share = QWidget()
        share.setLayout(row(self.number, QLabel("of"), self.team_size))
        share.layout().setContentsMargins(0, 0, 0, 0)
        share.layout().addStretch()
        share.setToolTip("Each member gets other buildings. A few go to two, to measure agreement.")
        self.file = QgsFileWidget()
        self.file.setStorageMode(QgsFileWidget.StorageMode.SaveFile)
        self.file.setConfirmOverwrite(False)  # an existing file is added to
        self.file.setFilter(_FILES)
        self.file.lineEdit().setReadOnly(True)
        self.file.fileChanged.connect(self._choose)
        self.merge = button("Merge colleagues' files…", self._merge)
        self.outcome, self.people, self.agreement = text_label(), Table(), text_label()
        self.form = Form()
        self.form.add("NAME", "Your name", self.name)
        self.form.add("SHARE", "You are reviewer", share)
        self.form.add("FILE", "Review file", self.file)
        layout = QVBoxLayout(self)
        layout.addLayout(self.form)
        for widget in (self.merge, self.outcome, self.people, self.agreement):
            layout.addWidget(widget)
        self.setCollapsed(True)

    def show_session(self, session: Session | None) -> None:
        if session is not self._session:
            self._session = None  # so that filling the boxes divides nothing
            share = session.share if session else Share()
            self.team_size.setValue(share.team_size)
            self.number.setValue(share.number)
            self.outcome.clear()
            self._session = session
        self._show_file()
        self.merge.setEnabled(bool(session))
        is_team = session and session.share.team_size > 1
        who = f": reviewer {session.share.number} of {session.share.team_size}" if is_team else ""
        self.setTitle(f"Team and review file{who}")
        people = session.ledger.buildings_by_reviewer().most_common() if session else []
        self.people.show_rows(["Reviewer", "Buildings"], [[escape(k), n] for k, n in people])
        agreed, shared = session.ledger.agreement() if session else (0, 0)
        self.agreement.setText(
            f"Two or more people graded {counted(shared, 'building')}, and agreed on {agreed:,} "
            f"({agreed / shared:.0%}). The others go to the queue Conflicts."
            if shared
            else ""
        )

    def _show_file(self) -> None:
        path = str(self._workspace.recall_path("reviews") or "")
        if path != self.file.filePath():
            self.file.blockSignals(True)
            self.file.setFilePath(path)
            self.file.blockSignals(False)

    def _divide(self, _: int) -> None:
        # The number comes first on the page, so it is typed first.
        size = max(self.number.value(), self.team_size.value())
        if self.sender() is self.number:
            self.team_size.setValue(size)
        self.number.setValue(min(self.number.value(), self.team_size.value()))
        share = Share(self.number.value(), self.team_size.value())
        if self._session and share != self._session.share:
            self._session.divide(share)

    def _choose(self, path: str) -> None:
        try:
            if path:
                ReviewFile(Path(path)).create()
                self._workspace.remember("reviews", path)
            self.form.show_problems({})
        except UserError as error:
            self.form.show_problems({"FILE": str(error)})
        self._show_file()
        self._workspace.changed.emit()

    def _merge(self) -> None:
        folder = str(self._workspace.folder)
        paths = QFileDialog.getOpenFileNames(self, "Merge reviews", folder, _FILES)[0]
        if not (self._session and paths):
            return
        added, problems = 0, []
        for path in paths:
            try:
                added += self._session.file.merge(ReviewFile(Path(path)))
            except UserError as error:
                problems.append(str(error))
        self.form.show_problems({"FILE": "\n".join(problems)})
        self.outcome.setText(f"The merge added {counted(added, 'verdict')}.")
        self._session.reread()
