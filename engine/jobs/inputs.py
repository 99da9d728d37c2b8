"""Turns the arguments that several jobs share into the engine's objects."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from ...models.checkpoint import load_damage_model
from ...spec.errors import UserError
from ...spec.provenance import AREA
from ...spec.shared_parameters import ImagePair
from ..crops.extraction import open_extractor
from ..damage.assessment import Assessor
from ..geometry.areas import Area
from ..geometry.footprints import Footprints
from ..inference.device_choice import choose_device
from ..io.scenes import raster_sources
from ..runtime.progress import Progress
from ..types import Mask

REFINED = "Refined"  # the entry in a layer's metadata that counts the known grades


def provenance_of(
    model: str, inputs: Mapping[str, str], area: Area | None = None
) -> dict[str, str]:
    """Returns what a result records of how it was made."""
    now = datetime.now(UTC).isoformat(timespec="seconds")
    made = {**inputs, "Model": Path(model).name, "Assessed": now}
    return made | {AREA: area.wkt} if area else made


def learning_provenance(labels: int) -> dict[str, str]:
    """Returns what a damage layer records of the known grades that refined it."""
    return {REFINED: f"by the known grades of {labels:,} buildings"} if labels else {}


@contextmanager
def open_assessor(
    model: str,
    images: ImagePair,
    footprints: Footprints,
    device_name: str,
    progress: Progress,
    wanted: Mask | None = None,
) -> Iterator[Assessor]:
    """Loads the model and opens the imagery, to grade the `wanted` buildings, or all."""
    checkpoint, (post, pre) = load_damage_model(model), raster_sources(images.post, images.pre)
    architecture = checkpoint.network.architecture
    device = choose_device(device_name, progress, checkpoint)
    if pre and not architecture.uses_pre:
        progress.log("This model reads the post-event image alone, so PRE is not used.")
        pre = None
    if not pre and architecture.needs_pre:
        raise UserError(
            f"The model '{model}' needs a pre-event image. Give PRE, or choose a model that can "
            "do without, such as satellite."
        )
    with open_extractor(post, pre, footprints, checkpoint.crop_rule, device) as extractor:
        for note in (*extractor.post.notes, *(extractor.pre.notes if extractor.pre else ())):
            progress.warn(note)
        wanted = np.ones(len(footprints), bool) if wanted is None else wanted
        extractor.download(np.flatnonzero(wanted)).announce(progress)
        yield Assessor(extractor, checkpoint, device, wanted)
