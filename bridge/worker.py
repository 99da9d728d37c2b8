"""Runs jobs in the engine's process, and relays progress, errors and cancel."""

from __future__ import annotations

import math
import re
import time
from collections import Counter, deque
from collections.abc import Iterator
from typing import Any

from qgis.core import Qgis, QgsMessageLog, QgsProcessingFeedback

from ..spec import wire
from ..spec.checks import Check, Refusal
from ..spec.declaration import AnyJob
from ..spec.errors import Cancelled, UserError
from ..spec.formats import OUTPUT_KINDS, split_source
from ..spec.staging import remove_abandoned
from ..spec.urls import without_secrets
from .child import LAUNCHER, Child, Python, Stream, readable

_CANCEL_SECONDS = 1.0  # a worker cannot answer while it imports torch, so then it is killed
_TEXT_SECONDS = 5.0
_KEPT_ERROR_LINES = 40


class ResultsFeedback(QgsProcessingFeedback):
    """A feedback that also receives the job's structured results, or the refusal that ended it."""

    def __init__(self) -> None:
        super().__init__(False)
        self.results: dict[str, Any] = {}
        self.refusal: Refusal | None = None


class Worker:
    """One process of the engine, which runs one job at a time."""

    def __init__(self, python: Python) -> None:
        self.python = python
        self.runs: Counter[str] = Counter()  # by the job's name
        self._child = Child(python, [str(LAUNCHER)])
        self._errors: deque[str] = deque(maxlen=_KEPT_ERROR_LINES)

    @property
    def running(self) -> bool:
        return self._child.running

    def kill(self) -> None:
        self._child.kill()

    def run(
        self,
        job: AnyJob,
        arguments: dict[str, Any],
        feedback: QgsProcessingFeedback,
        working_folder: str = "",
        originals: dict[str, str] | None = None,
    ) -> dict[str, Any]:
        """The job's results. Raises UserError if it fails, and Cancelled if it is stopped."""
        self._errors.clear()
        self.runs[job.name] += 1
        self._child.send(
            wire.encode(wire.Run(job.name, arguments, working_folder, originals or {}))
        )
        progress = _ProgressRelay(feedback)
        for message in self._messages(feedback):
            if isinstance(message, wire.Progress):
                progress.show(message)
            elif isinstance(message, wire.Log):
                push = feedback.pushWarning if message.warning else feedback.pushInfo
                if not (message.repeats_result and isinstance(feedback, ResultsFeedback)):
                    push(message.text)
            elif isinstance(message, wire.Done):
                return message.results
            elif isinstance(message, wire.Failed):
                _log(message.traceback)
                raise UserError(message.message)
            elif isinstance(message, wire.Refused):
                raise Refusal(message.reason, Check(message.check))
            else:
                raise Cancelled
        self.kill()
        _remove_drafts(job, arguments)
        if feedback.isCanceled():
            raise Cancelled
        _log("\n".join(self._errors))
        raise UserError(self._crash_message())

    def _messages(self, feedback: QgsProcessingFeedback) -> Iterator[wire.Message]:
        """What the worker says, until it dies or ignores a cancel."""
        deadline = math.inf
        for event in self._child.lines():
            if feedback.isCanceled() and deadline == math.inf:
                self._child.send(wire.encode(wire.Cancel()))
                deadline = time.monotonic() + _CANCEL_SECONDS
            if event:
                stream, line = event
                if stream is Stream.OUTPUT and line.startswith(b'["') and line.endswith(b"\n"):
                    yield wire.decode(line)
                else:
                    self._errors.append(readable(line))
            if time.monotonic() > deadline:
                return

    def _crash_message(self) -> str:
        status = self._child.wait()
        last_line = self._errors[-1] if self._errors and status >= 0 else ""
        return (
            "The engine stopped unexpectedly ({}). If memory ran out, close other programs and "
            "run again. Otherwise reinstall it: Plugins > Aftermath > Install engine."
        ).format(last_line or f"exit code {status}")


class _ProgressRelay:
    """Processing logs each progress text, so those that differ only in figures are thinned."""

    def __init__(self, feedback: QgsProcessingFeedback) -> None:
        self._feedback = feedback
        self._words = ""
        self._due = 0.0

    def show(self, progress: wire.Progress) -> None:
        self._feedback.setProgress(100 * progress.fraction)
        words = re.sub(r"[\d\W]", "", progress.text)
        if words != self._words or time.monotonic() > self._due:
            self._feedback.setProgressText(progress.text)
            self._words, self._due = words, time.monotonic() + _TEXT_SECONDS


def _log(details: str) -> None:
    if details:
        QgsMessageLog.logMessage(without_secrets(details), "Aftermath", Qgis.MessageLevel.Warning)


def _remove_drafts(job: AnyJob, arguments: dict[str, Any]) -> None:
    """A worker that was killed could not remove the hidden folders that it was writing in."""
    for parameter in job.parameters:
        if parameter.kind in OUTPUT_KINDS and arguments.get(parameter.name):
            remove_abandoned(split_source(arguments[parameter.name])[0])
