"""Groups scenes into acquisitions, and ranks those before and after an event."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import cached_property

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from .scenes import Scene

PRE, POST = "pre", "post"
_MAX_OVERLAP = 0.5  # with more, two files are two views of one place
# So many days from the event halve the score. Floods drain and ruins are cleared within weeks.
_HALVING_DAYS = {PRE: 5 * 365, POST: 90}
_MODEL_GSD_M = 0.5  # finer pixels add nothing
_ASSUMED = {"cloud": 10.0, "off_nadir": 15.0, "gsd_m": 1.0}  # where a catalog does not say
_CAUTION_WEIGHT = 0.3
_CAUTIONS = {
    "same day": "It was taken on the day of the event, perhaps before it.",
    "spanning": "Its dates span the event, so parts of it may be from before.",
    "estimated": "The catalog only estimates its date.",
}


@dataclass(frozen=True)
class Event:
    """The area in degrees, and the day on which the disaster struck there."""

    area: BaseGeometry
    day: date

    def days_to(self, time: datetime) -> int:
        """Returns the days from the event to a time, which is negative for a time before it.

        In the far east, a morning image has the UTC date of the day before. In the west, dates
        stay as they are, because catalogs give a bare date as midnight in UTC.
        """
        return ((time + self._ahead_of_utc).date() - self.day).days

    @cached_property
    def _ahead_of_utc(self) -> timedelta:
        return timedelta(hours=max(0, math.ceil(self.area.bounds[2] / 15)))

    def phase(self, scene: Scene) -> tuple[str, str | None]:
        """Returns whether a scene is PRE or POST, and the reason if that is in doubt."""
        first, last = self.days_to(scene.start), self.days_to(scene.end)
        phase = PRE if last < 0 else POST
        if first < 0 <= last:
            return POST, _CAUTIONS["spanning"]
        if first == 0 and scene.stated_phase in (PRE, POST):
            return scene.stated_phase, None
        if first == 0:
            return POST, _CAUTIONS["same day"]
        return phase, _CAUTIONS["estimated"] if scene.is_date_estimated else None

    def coverage(self, scenes: Iterable[Scene]) -> float:
        """Returns the percentage of the area that the scenes cover together."""
        covered = shapely.union_all([each.outline for each in scenes])
        return float(100 * covered.intersection(self.area).area / self.area.area)


@dataclass
class SceneGroup:
    """Scenes that were taken together, and can be read as one image."""

    event: Event
    phase: str
    caution: str | None
    scenes: list[Scene] = field(default_factory=list)

    @cached_property
    def coverages(self) -> list[float]:
        return [self.event.coverage([each]) for each in self.scenes]

    @cached_property
    def coverage(self) -> float:
        return self.event.coverage(self.scenes)

    def mean(self, name: str) -> float | None:
        """Returns the mean over the area of a number that the scenes have, such as cloud."""
        pairs = zip((getattr(each, name) for each in self.scenes), self.coverages)
        known = np.array([each for each in pairs if each[0] is not None])
        return float(np.average(known[:, 0], weights=known[:, 1])) if len(known) else None

    def score(self) -> float:
        """Returns the clear share of the area, lowered for age, a slanting view and wide pixels."""
        cloud, off_nadir, gsd_m = (
            assumed if (value := self.mean(name)) is None else value
            for name, assumed in _ASSUMED.items()
        )
        days = abs(self.event.days_to(self.scenes[0].end))
        return math.prod(
            (
                self.coverage * (100 - cloud) / 100**2,
                1 / (1 + days / _HALVING_DAYS[self.phase]),
                math.cos(math.radians(off_nadir)),
                (_MODEL_GSD_M / max(gsd_m, _MODEL_GSD_M)) ** 0.3,
                _CAUTION_WEIGHT if self.caution else 1,
            )
        )


def ranked_acquisitions(scenes: Sequence[Scene], event: Event) -> list[SceneGroup]:
    """Returns those after the event, then those before it. The best of a phase comes first."""
    groups: dict[object, list[SceneGroup]] = defaultdict(list)
    for scene in sorted(scenes, key=lambda each: (each.start, each.id, each.url)):
        phase = event.phase(scene)
        alike = groups[phase, scene.strip or (scene.start.date(), scene.credit, scene.platform)]
        fitting = (each for each in alike if scene.strip or not _repeats(scene, each.scenes))
        if not (acquisition := next(fitting, None)):
            alike.append(acquisition := SceneGroup(event, *phase))
        acquisition.scenes.append(scene)
    found = [each for alike in groups.values() for each in alike]
    return sorted(found, key=lambda each: (each.phase == PRE, -each.score()))


def _repeats(scene: Scene, others: Sequence[Scene]) -> bool:
    outlines = np.array([each.outline for each in others])
    outlines = outlines[shapely.intersects(scene.outline, outlines)]
    shared = shapely.area(shapely.intersection(scene.outline, outlines))
    smaller = np.minimum(shapely.area(outlines), scene.outline.area)
    return bool((shared > _MAX_OVERLAP * smaller).any())
