"""What a checkpoint says about where it came from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...models.checkpoint import Checkpoint
from ...spec.grades import ANOMALOUS, GRADES, NORMAL
from ..adaptation.verdict import Verdict
from ..data.examples import Example
from ..familiarity import ranges_around
from ..windows import Floats


def describe_data(
    examples: Sequence[Example], looks: Floats, credit: str | None, is_detector: bool
) -> dict[str, Any]:
    """Call it after cutting, when the resolutions are known."""
    grades = Counter(each.grade for each in examples)
    resolutions = [each.pixel_m for each in {each.source for each in examples} if each.pixel_m]
    counts = {name: grades[grade] for grade, name in enumerate(GRADES)}
    if is_detector:
        counts = {"normal": grades[NORMAL], "anomalous": grades[ANOMALOUS]}
    return {
        "credit": credit,
        "events": dict(sorted(Counter(each.event for each in examples).items())),
        "pictures" if is_detector else "buildings": counts,
        "looks": ranges_around(looks),
        "pixel_m": [round(pick(resolutions), 2) for pick in (min, max)] if resolutions else None,
    }


def adapted_card(
    start: Checkpoint,
    name: str,
    method: str,
    examples: Sequence[Example],
    looks: Floats,
    credit: str | None,
    verdict: Verdict,
) -> dict[str, Any]:
    return {
        "adapted_from": Path(name).name,
        "method": method,
        "data": [
            *start.card.get("data", []),
            describe_data(examples, looks, credit, bool(start.window_m)),
        ],
        "figures": {"before": verdict.before, "after": verdict.after},
    }
