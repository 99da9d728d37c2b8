"""Runs algorithms and the engine's jobs in the background, so that QGIS never freezes."""

from __future__ import annotations

from collections.abc import Callable
from concurrent import futures
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from qgis.core import (
    QgsApplication,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProject,
    QgsTask,
)
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QObject, Qt, pyqtSignal

from ..algorithms.job import JobAlgorithm, Values
from ..bridge.pool import borrowed_worker
from ..bridge.python import find_engine
from ..bridge.worker import ResultsFeedback
from ..spec.checks import SKIP_CHECKS, Check
from ..spec.declaration import AnyJob
from ..spec.errors import Cancelled, UserError
from ..spec.jobs import PANEL_JOBS

Work = Callable[[QgsProcessingFeedback], Values]

# QGIS owns a task only on its own side. These keep what it uses alive, even past an unloading.
_alive: set[_Run] = set()
# The work mostly waits for the engine. QGIS's own pool has only one thread for each core.
_threads = ThreadPoolExecutor(12, "aftermath")
_WAIT_SECONDS = 5


def run_job(job: AnyJob, arguments: Values, feedback: QgsProcessingFeedback) -> Values:
    """Runs a job in the engine, and waits for it. Call this in the background."""
    with borrowed_worker(find_engine(), job.name) as worker:
        return worker.run(job, arguments, feedback)


class _Feedback(ResultsFeedback):
    told = pyqtSignal(str)
    work_ended = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self.errors: list[str] = []
        self.warnings: list[str] = []

    def setProgressText(self, text: str | None) -> None:
        self.told.emit(text or "")

    def pushWarning(self, warning: str | None) -> None:
        self.warnings.append(warning or "")

    def reportError(self, error: str | None, fatalError: bool = False) -> None:
        self.errors.append(error or "")


class _Run:
    """One algorithm, which is a task of QGIS, or one piece of work, which is a future."""

    def __init__(self) -> None:
        self.feedback, self.context = _Feedback(), QgsProcessingContext()
        self.task: Any = None
        self.future: Future[Values] | None = None

    def wait(self) -> None:
        if self.future:
            futures.wait([self.future], _WAIT_SECONDS)
        elif not sip.isdeleted(self.task) and self.task.status() == QgsTask.TaskStatus.Running:
            self.task.waitForFinished(1000 * _WAIT_SECONDS)


class Runner(QObject):
    """Runs one thing at a time. `done` gets the results; after `cancel` it is never called."""

    started = pyqtSignal()
    advanced = pyqtSignal(float)
    told = pyqtSignal(str)
    ended = pyqtSignal(str)  # with the error or the warnings, if any

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._run: _Run | None = None
        self.refusing_check: Check | None = None  # the check that ended the last run
        self._warnings: list[str] = []  # of the run whose `done` is being called
        self._last_algorithm: tuple[AnyJob, Values, Callable[[Values], None]]

    @property
    def is_busy(self) -> bool:
        return self._run is not None

    def algorithm(self, job: AnyJob, parameters: Values, done: Callable[[Values], None]) -> None:
        """Runs a job whose parameters may name the project's layers."""
        run, self._last_algorithm = _Run(), (job, parameters, done)
        self.refusing_check = None
        run.context.setProject(QgsProject.instance())
        algorithm = QgsApplication.processingRegistry().algorithmById(f"aftermath:{job.name}")
        if job.name in PANEL_JOBS:  # the toolbox does not list them
            algorithm = JobAlgorithm(job)
            algorithm.initAlgorithm()
        is_valid, problem = algorithm.checkParameterValues(parameters, run.context)
        if not is_valid:
            self.ended.emit(problem)
            return
        flags: Any = QgsTask.Flag.CanCancel
        if job.name in PANEL_JOBS:
            flags |= QgsTask.Flag.Hidden | QgsTask.Flag.Silent | QgsTask.Flag.CancelWithoutPrompt
        run.task = QgsProcessingAlgRunnerTask(
            algorithm, parameters, run.context, run.feedback, flags
        )
        run.task.executed.connect(partial(self._finish, run, done))
        self._start(run)
        QgsApplication.taskManager().addTask(run.task)

    def insist(self) -> None:
        """Runs the last algorithm again, and skips the check that refused it."""
        job, parameters, done = self._last_algorithm
        skipped = f"{parameters.get(SKIP_CHECKS.name, '')} {self.refusing_check.value}"
        self.algorithm(job, parameters | {SKIP_CHECKS.name: skipped}, done)

    def job(self, job: AnyJob, arguments: Values, done: Callable[[Values], None]) -> None:
        """Runs one of the panel's own jobs in the engine."""
        self.work(partial(run_job, job, arguments), done)

    def work(self, work: Work, done: Callable[[Values], None]) -> None:
        """Calls a function in the background."""
        run = _Run()
        ended = partial(self._finish_work, run, done)
        run.feedback.work_ended.connect(ended, Qt.ConnectionType.QueuedConnection)
        self._start(run)
        run.future = _threads.submit(work, run.feedback)
        run.future.add_done_callback(lambda _: run.feedback.work_ended.emit())

    def cancel(self, *, wait: bool = False) -> None:
        """Stops what is running. With `wait`, it returns only when that has stopped."""
        run, self._run = self._run, None
        if run:
            run.feedback.cancel()
            if wait:
                run.wait()
            self.ended.emit("")

    def _start(self, run: _Run) -> None:
        self.cancel()
        self._run, self.refusing_check = run, None
        run.feedback.warnings += self._warnings
        _alive.add(run)
        run.feedback.progressChanged.connect(self.advanced)
        run.feedback.told.connect(self.told)
        self.started.emit()

    def _finish_work(self, run: _Run, done: Callable[[Values], None]) -> None:
        results = None
        run.feedback.work_ended.disconnect()
        try:
            results = run.future.result()
        except (UserError, OSError) as error:
            run.feedback.reportError(str(error))
        except Cancelled:
            run.feedback.cancel()
        finally:  # any other error is a bug, which QGIS then shows
            self._finish(run, done, results is not None, results or {})

    def _finish(
        self, run: _Run, done: Callable[[Values], None], succeeded: bool, results: Values
    ) -> None:
        _alive.discard(run)
        if run is not self._run:
            return
        self._run = None
        if succeeded:
            self.ended.emit("\n".join(dict.fromkeys(run.feedback.warnings)))
            self._warnings = run.feedback.warnings  # a next step keeps them on show
            try:
                done(run.feedback.results | results)
            finally:
                self._warnings = []
        elif refusal := run.feedback.refusal:
            self.refusing_check = refusal.check
            self.ended.emit(refusal.reason)
        else:
            failed = "" if run.feedback.isCanceled() else "It failed. See QGIS's log messages."
            self.ended.emit(next(iter(run.feedback.errors), failed))
