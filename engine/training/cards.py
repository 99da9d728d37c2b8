"""What a checkpoint says about where it came from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from ...spec.grades import GRADES
from ..data.examples import Example


def describe_data(examples: Sequence[Example], credit: str | None) -> dict[str, Any]:
    """Call it after cutting, when the resolutions are known."""
    grades = Counter(each.grade for each in examples)
    resolutions = [each.pixel_m for each in {each.source for each in examples} if each.pixel_m]
    return {
        "credit": credit,
        "events": dict(sorted(Counter(each.event for each in examples).items())),
        "buildings": {name: grades[grade] for grade, name in enumerate(GRADES)},
        "pixel_m": [round(pick(resolutions), 2) for pick in (min, max)] if resolutions else None,
    }
