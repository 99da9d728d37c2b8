"""Small parts that the panel's pages share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from qgis.core import QgsApplication
from qgis.gui import QgsMapLayerComboBox
from qgis.PyQt.QtCore import Qt, QUrl
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import (
    QComboBox,
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from ..algorithms.compat import LAYER_FILTERS

_ICON_PX = 16


def text_label(text: str = "") -> QLabel:
    """Returns a label that wraps, and that never takes a layer's name for markup."""
    label = QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.setWordWrap(True)
    label.setMinimumWidth(1)
    label.setText(text)
    return label


def button(text: str, handler: Callable[[], Any], tip: str = "") -> QPushButton:
    """Returns a button that calls the handler."""
    made = QPushButton(text)
    made.setToolTip(tip)
    made.clicked.connect(lambda: handler())  # noqa: PLW0108 - Qt would pass it "checked"
    return made


def tool_button(text: str, tip: str) -> QToolButton:
    """Returns a narrow button, for the end of a field."""
    made = QToolButton()
    made.setText(text)
    made.setToolTip(tip)
    return made


def counted(number: int, noun: str) -> str:
    """Returns, for example, "1 verdict" or "1,200 verdicts"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def row(*widgets: QWidget) -> QHBoxLayout:
    """Returns a layout with the widgets side by side."""
    layout = QHBoxLayout()
    for widget in widgets:
        layout.addWidget(widget)
    return layout


def narrow(box: Any) -> Any:
    """Keeps a long entry from widening the panel, and the wheel from changing the entry."""
    box.wheelEvent = lambda event: event.ignore()
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.setMinimumContentsLength(8)
    return box


def layer_box(kind: str, empty: str | None = None) -> Any:
    """Returns a list of layers. `kind` is a key of LAYER_FILTERS. `empty` stands for no layer."""
    box = narrow(QgsMapLayerComboBox())
    box.setFilters(LAYER_FILTERS[kind])
    if empty:
        box.setAllowEmptyLayer(True, empty)
        box.setCurrentIndex(0)
    return box


def show_layer(box: Any, layer: Any) -> None:
    """Shows a layer, or the entry for none. `setLayer` would stay on an additional item."""
    if layer:
        box.setLayer(layer)
    else:
        box.setCurrentIndex(0)


class PageButton(QPushButton):
    """Opens a page that a job wrote. Hidden until there is one."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.path: str | None = None
        self.clicked.connect(lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(self.path)))
        self.hide()

    def offer(self, path: str | None) -> None:
        """Shows the button for this page, or hides it."""
        self.path = path
        self.setVisible(bool(path))


class Notice(QWidget):
    """A problem or a warning, with an icon so that it needs no colour. Hidden while empty."""

    def __init__(self) -> None:
        super().__init__()
        icon, self._label = QLabel(), text_label()
        icon.setPixmap(QgsApplication.getThemeIcon("/mIconWarning.svg").pixmap(_ICON_PX))
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(icon, alignment=Qt.AlignmentFlag.AlignTop)
        layout.addWidget(self._label, stretch=1)
        self.hide()

    def text(self) -> str:
        return str(self._label.text())

    def show_text(self, text: str) -> None:
        self._label.setText(text)
        self.setVisible(bool(text))


class Table(QLabel):
    """A small table with headings."""

    def __init__(self) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.RichText)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)

    def show_rows(self, headings: Sequence[str], rows: Sequence[Sequence[str | int]]) -> None:
        """Shows the rows. Their texts are HTML, and their numbers are aligned right."""
        head = "".join(f'<th align="left">{each}</th>' for each in headings)
        body = "".join(f"<tr>{''.join(map(_cell, each))}</tr>" for each in rows)
        self.setText(f'<table cellpadding="3"><tr>{head}</tr>{body}</table>' if rows else "")


def _cell(value: str | int) -> str:
    return f'<td align="right">{value:,}</td>' if isinstance(value, int) else f"<td>{value}</td>"


class Form(QFormLayout):
    """Each field has a place for its problem just below it."""

    def __init__(self) -> None:
        super().__init__()
        self.notices: dict[str, Notice] = {}
        self.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)

    def add(self, name: str, label: str, field: QWidget, *below: QWidget) -> None:
        """Adds a labelled field, whose problems go by this name."""
        self.notices[name], column, title = Notice(), QVBoxLayout(), QLabel(label)
        for widget in (field, *below, self.notices[name]):
            column.addWidget(widget)
        title.setBuddy(field)
        field.setAccessibleName(label)
        self.addRow(title, column)

    def show_problems(self, problems: dict[str, str]) -> None:
        """Shows each problem under its field, and clears the other fields'."""
        for name, notice in self.notices.items():
            notice.show_text(problems.get(name, ""))
