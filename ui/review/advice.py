"""Says in plain words how the review is going, and which queue to do next."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ...spec.jobs.regrade import CheckedAccuracy
from ...spec.reviews import CHECK, TEACH
from ..widgets import counted
from .ledger import CONFLICTS
from .queues import EMPTY, QUEUES, SEVERE, UNASSESSED

GOALS = {TEACH: 100, CHECK: 200}  # for the whole team
_MAX_TEACHING = 400


@dataclass(frozen=True)
class Progress:
    """How many buildings of a queue have a verdict, and how many are left, if that is known."""

    done: int
    left: int | None

    def goal(self, queue: str, team_size: int = 1) -> int:
        """Returns how many verdicts one reviewer should aim for."""
        possible = None if self.left is None else self.done + self.left
        wanted = -(-GOALS[queue] // team_size) if queue in GOALS else possible or 0
        return wanted if possible is None else min(wanted, possible)


@dataclass(frozen=True)
class Learning:
    """What the verdicts have done to the map."""

    changed: int = 0
    is_paying: bool | None = None  # None while it is too early to say
    accuracy: CheckedAccuracy | None = None


def next_queue(progress: Mapping[str, Progress], learning: Learning, team_size: int) -> str | None:
    """Returns the queue that is most useful now, or None if it is time for the report."""

    def is_open(queue: str) -> bool:
        return queue in progress and progress[queue].done < progress[queue].goal(queue, team_size)

    teaching = progress[TEACH]
    pays = is_open(TEACH) if learning.is_paying is None else learning.is_paying
    if is_open(CONFLICTS):
        return CONFLICTS
    if pays and teaching.left != 0 and teaching.done < _MAX_TEACHING:
        return TEACH
    return next(filter(is_open, (CHECK, SEVERE, UNASSESSED, EMPTY)), None)


def queue_text(queue: str, progress: Progress | None, team_size: int) -> str:
    """Returns a queue's title with its progress."""
    title = QUEUES[queue].title
    if progress is None:
        return title
    goal = progress.goal(queue, team_size)
    if progress.done > goal:
        return f"{title}: {progress.done:,} done"
    if not goal:
        return f"{title}: none"
    return f"{title}: {progress.done:,} of {'about ' if queue in GOALS else ''}{goal:,}"


def learning_text(learning: Learning, verdicts: int) -> str:
    """Returns what the verdicts changed, whether more of them pay, and how right the map was."""
    if not verdicts:
        return "No building has a verdict yet. All grades are the model's, and unchecked."
    others = counted(learning.changed, "other building")
    lines = [f"{counted(verdicts, 'verdict')} changed the grades of {others}."]
    if learning.is_paying is not None:
        lines.append(
            "More verdicts still improve the map."
            if learning.is_paying
            else "More verdicts now change little."
        )
    if learning.accuracy:
        lines.append(
            "The map was right in {share:.0%} of {checks:,} blind checks.".format(
                **learning.accuracy
            )
        )
    return " ".join(lines)
