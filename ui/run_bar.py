"""Shows what a runner is doing, and how it ended."""

from __future__ import annotations

from qgis.PyQt.QtWidgets import QProgressBar, QVBoxLayout, QWidget

from .tasks import Runner
from .widgets import Notice, button, row, text_label


class RunBar(QWidget):
    """A runner with its progress bar, its Cancel button and its last error or warning."""

    def __init__(self) -> None:
        super().__init__()
        self.runner, self.notice = Runner(self), Notice()
        self._bar, self._text = QProgressBar(), text_label()
        self.cancel = button("Cancel", self.runner.cancel)
        self.insist = button("I am sure that the input is right: go on", self.runner.insist)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addLayout(row(self._bar, self.cancel))
        layout.addWidget(self._text)
        layout.addWidget(self.notice)
        layout.addWidget(self.insist)
        self.runner.started.connect(self._start)
        self.runner.advanced.connect(self._advance)
        self.runner.told.connect(self._text.setText)
        self.runner.ended.connect(self._show)
        self._show("")

    def clear(self) -> None:
        """Takes away the last message and its button, which were about other inputs."""
        self.notice.show_text("")
        self.insist.hide()

    def _start(self) -> None:
        self._text.setText("Starting…")
        self._advance(0)
        self._show("")

    def _advance(self, percent: float) -> None:
        self._bar.setMaximum(100 if percent else 0)  # without a maximum, the bar just moves
        self._bar.setValue(round(percent))

    def _show(self, notice: str) -> None:
        self.insist.setVisible(self.runner.refusing_check is not None)
        self.notice.show_text(notice)
        for widget in (self._bar, self.cancel, self._text):
            widget.setVisible(self.runner.is_busy)
