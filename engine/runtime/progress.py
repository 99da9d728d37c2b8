"""How a job tells its user where it is, and learns that it should stop."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import timedelta

from ...spec import wire
from ...spec.errors import Cancelled
from ...spec.urls import without_secrets

_SECONDS_BETWEEN_REPORTS = 0.25
_SECONDS_BEFORE_ESTIMATE = 2.0


@dataclass(frozen=True)
class Progress:
    send: Callable[[wire.Progress | wire.Log], None] = lambda _: None
    cancel: threading.Event = field(default_factory=threading.Event)
    start: float = 0.0
    end: float = 1.0

    def part(self, start: float, end: float) -> Progress:
        """The progress of a step that takes this share of the whole."""
        span = self.end - self.start
        return replace(self, start=self.start + start * span, end=self.start + end * span)

    def check(self) -> None:
        if self.cancel.is_set():
            raise Cancelled

    def log(self, text: str) -> None:
        self.send(wire.Log(without_secrets(text)))

    def warn(self, text: str, *, repeats_result: bool = False) -> None:
        self.send(wire.Log(without_secrets(text), True, repeats_result))

    def counter(self, text: str, total: int) -> Callable[[int], None]:
        """A function to call with each number of items done. It raises once the user cancels."""
        began = time.monotonic()
        done, reported = 0, 0.0

        def advance(items: int) -> None:
            nonlocal done, reported
            self.check()
            done += items
            now = time.monotonic()
            if now - reported < _SECONDS_BETWEEN_REPORTS and done < total:
                return
            reported, share = now, min(done / max(total, 1), 1.0)
            left = ""
            if 0 < share < 1 and now - began > _SECONDS_BEFORE_ESTIMATE:
                left = f", {timedelta(seconds=round((now - began) * (1 / share - 1)))} left"
            fraction = self.start + share * (self.end - self.start)
            self.send(wire.Progress(fraction, f"{text}: {done:,} of {total:,}{left}"))

        advance(0)
        return advance
