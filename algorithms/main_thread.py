"""Lets work in the background do those steps that Qt allows only on the main thread."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, wait

from qgis.core import QgsFeedback
from qgis.PyQt.QtCore import QCoreApplication, QObject, QThread, pyqtSignal, pyqtSlot

from ..spec.errors import Cancelled

_POLL_SECONDS = 0.1


def on_main_thread(work: Callable[[], None], feedback: QgsFeedback) -> None:
    """Calls `work` there, waits for it, and raises what it raised."""
    main = QCoreApplication.instance().thread()
    if QThread.currentThread() == main:
        work()
        return
    call = _Call(work)
    call.moveToThread(main)
    call.wanted.emit()
    # Not a blocking signal: the main thread may be waiting for this one to stop.
    while not wait([call.future], _POLL_SECONDS).done:
        if feedback.isCanceled() and call.future.cancel():
            raise Cancelled
    call.future.result()


class _Call(QObject):
    wanted = pyqtSignal()

    def __init__(self, work: Callable[[], None]) -> None:
        super().__init__()
        self._work, self.future = work, Future[None]()
        self.wanted.connect(self._run)

    @pyqtSlot()  # type: ignore[untyped-decorator]
    def _run(self) -> None:
        if self.future.set_running_or_notify_cancel():
            try:
                self.future.set_result(self._work())
            except Exception as error:  # noqa: BLE001 - the waiting thread raises it
                self.future.set_exception(error)
