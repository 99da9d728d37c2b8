"""The field for the day of the disaster, which several pages show."""

from __future__ import annotations

from datetime import date, datetime

from qgis.core import QgsApplication, QgsProject
from qgis.PyQt.QtCore import QDate
from qgis.PyQt.QtWidgets import QCalendarWidget, QLineEdit, QMenu, QWidgetAction

from ..spec.dates import typed_date
from .workspace import Workspace

_MIN_YEAR = 1960


class EventDateEdit(QLineEdit):
    """She types the date, or picks it in a calendar. It is stored in the project at once."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.setPlaceholderText("Year-month-day")
        self.calendar, self._menu = QCalendarWidget(), QMenu(self)
        self.calendar.setVerticalHeaderFormat(QCalendarWidget.VerticalHeaderFormat.NoVerticalHeader)
        holder = QWidgetAction(self._menu)
        holder.setDefaultWidget(self.calendar)
        self._menu.addAction(holder)
        icon = QgsApplication.getThemeIcon("/mIconFieldDate.svg")
        opener = self.addAction(icon, QLineEdit.ActionPosition.TrailingPosition)
        opener.setToolTip("Open a calendar")
        opener.triggered.connect(self._open_calendar)
        self.calendar.clicked.connect(self._pick)
        self.textEdited.connect(self._store)
        project = QgsProject.instance()
        for signal in (
            *(self.editingFinished, workspace.event_date_changed),
            *(project.readProject, project.cleared),
        ):
            signal.connect(self._show)
        self._show()

    def problem(self) -> str:
        """Returns why the text is not taken as the date, or an empty text."""
        if self._workspace.event_date or not self.text().strip():
            return ""
        if (day := typed_date(self.text())) and day > _today():
            return "This date is in the future."
        return "Write the year first, then the month and the day, as in 2023-02-06."

    def _store(self) -> None:
        day = typed_date(self.text())
        is_possible = day and day.year >= _MIN_YEAR and day <= _today()
        self._workspace.event_date = day if is_possible else None

    def _show(self, *_: object) -> None:
        day = self._workspace.event_date
        if not self.hasFocus() and (day or not self.isModified()):
            self.setText(day.isoformat() if day else "")

    def _open_calendar(self) -> None:
        self.calendar.setMaximumDate(QDate.currentDate())
        self.calendar.setSelectedDate(QDate(self._workspace.event_date or _today()))
        self._menu.popup(self.mapToGlobal(self.rect().bottomLeft()))

    def _pick(self, day: QDate) -> None:
        self._menu.hide()
        self.setText(day.toPyDate().isoformat())
        self._store()


def _today() -> date:
    return datetime.now().astimezone().date()
