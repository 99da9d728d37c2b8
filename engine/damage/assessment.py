"""Grades the buildings of a scene.

Each building's probabilities and features are computed once and cached, so an interrupted run goes
on from there, and learning from new labels needs no imagery.
"""

from __future__ import annotations

import hashlib
import json
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...models.checkpoint import Checkpoint
from ...models.crops import Crops
from ...models.damage.features import features_in
from ...models.damage.network import DamageNetwork
from ...spec.checks import Check, QualityFlag
from ...spec.fields import Status
from ...spec.grades import Classes
from ..crops.domain_shift import DomainShift
from ..crops.extraction import CropBlock, CropExtractor
from ..crops.fingerprints import image_key
from ..crops.observations import OBSERVATION, Observations, blank_records
from ..inference.imagery_checks import (
    ImageryProblem,
    accepted,
    describe_problems,
    problems_on_buildings,
    unfamiliar,
)
from ..inference.predictor import Predictor
from ..runtime.cache import open_journal, source_files
from ..runtime.progress import Progress
from ..types import Floats, Mask
from .packing import PACKED_WIDTH, packed


@dataclass(frozen=True)
class Assessment:
    """A model's result for every footprint of a scene."""

    probabilities: Floats  # (building, class), with NaN where a building is not graded
    classes: Classes
    observations: Observations
    domain_shift: DomainShift
    doubts: tuple[QualityFlag, ...]  # of all the grades
    image: str  # the title of the post-event image
    provenance: dict[str, str]  # what the layer's metadata should record
    image_key: str  # names the post-event image in `dmg_img_id`
    features: Tensor  # packed, for the learner; without rows unless they were asked for


@dataclass(frozen=True)
class Assessor:
    """Runs one model over the wanted buildings of one scene."""

    extractor: CropExtractor
    checkpoint: Checkpoint[DamageNetwork]
    device: torch.device
    wanted: Mask

    def check_imagery(self, skipped: Collection[Check], progress: Progress) -> list[ImageryProblem]:
        """Refuses imagery on which the model cannot be trusted, and returns what casts doubt."""
        found = problems_on_buildings(
            self.extractor, self.checkpoint, self.wanted, self.device, progress
        )
        return accepted(found, skipped, progress)

    def assess(
        self,
        progress: Progress,
        problems: Sequence[ImageryProblem] = (),
        *,
        with_features: bool = False,
        finds_empty: bool = True,
    ) -> Assessment:
        """Grades the buildings. Their features take memory, so they are kept only on request.

        Without `finds_empty`, a footprint on which no building was seen is graded too.
        """
        grader = self.checkpoint
        found = np.full((len(self.wanted), len(grader.classes)), np.nan)
        features = np.zeros((len(self.wanted) * with_features, PACKED_WIDTH), np.int8)

        def keep(entries: NDArray[Any]) -> None:
            found[entries["index"]] = entries["probabilities"]
            if with_features:
                features[entries["index"]] = entries["features"]

        observations = self._visit(keep, progress)
        if grader.network.architecture.needs_pre:
            unpaired = observations.has_status(Status.POST_ONLY)
            found[unpaired] = np.nan
            observations = observations.with_status(unpaired, Status.NO_DATA)
        stray = observations.stray_non_photographs
        found[stray], observations = np.nan, observations.with_status(stray, Status.OBSCURED)
        # Where the dates seem wrong, a ruin on the pre-event image may look like open ground.
        finds_empty &= not any(each.check is Check.DATES for each in problems)
        empty = observations.is_seen & observations.records["is_empty"] & finds_empty
        found[empty], observations = np.nan, observations.with_status(empty, Status.NO_BUILDING)
        stats = observations.records["image_stats"][np.isfinite(found[:, 0])]
        shift = DomainShift.of(grader.card, stats)
        if shift.reasons:
            problems = [*problems, *accepted([unfamiliar(shift)], (), progress)]
        provenance = self._report(observations, progress) | describe_problems(problems)
        title, key = self.extractor.post.title, image_key(self.extractor.post)
        return Assessment(
            shift.flattened(found),
            grader.classes,
            observations,
            shift,
            tuple(each.doubt for each in problems),
            title,
            provenance,
            key,
            torch.from_numpy(features),
        )

    def _visit(self, visit: Callable[[NDArray[Any]], None], progress: Progress) -> Observations:
        """Passes the cache's entries of all the buildings that can be seen to `visit`."""
        entry = np.dtype(
            [
                ("index", "<i4"),
                ("record", OBSERVATION),
                ("probabilities", "<f4", len(self.checkpoint.classes)),
                ("features", "i1", PACKED_WIDTH),
            ]
        )
        records, is_left = blank_records(self.extractor.footprints), self.wanted.copy()
        with open_journal(self._key, entry, int(is_left.sum())) as journal:
            for entries in journal.records():
                is_left[entries["index"]] = False
                records[entries["index"]] = entries["record"]
                visit(entries)
            if len(summary := journal.summary()) == records.nbytes:
                progress.log("These buildings were seen before, so they are read from the cache.")
                return Observations(np.frombuffer(summary, OBSERVATION))
            if done := int((self.wanted & ~is_left).sum()):
                progress.log(f"Resuming after {done:,} buildings.")
            with closing(self._computed(is_left, records, entry, progress)) as computed:
                for entries in computed:
                    journal.append(entries)
                    visit(entries)
            self.extractor.require_seen(Observations(records), self.wanted)
            journal.finish(records.tobytes())
        return Observations(records)

    def _computed(
        self, is_left: Mask, records: NDArray[Any], entry: np.dtype[Any], progress: Progress
    ) -> Generator[NDArray[Any]]:
        """Yields entries for the cache, and fills in the `records` of the buildings cut."""
        waiting: deque[int] = deque()

        def crops(blocks: Iterator[CropBlock]) -> Iterator[Crops]:
            for block in blocks:
                records[block.observed] = block.records
                waiting.extend(block.indices.tolist())
                yield block.crops

        predictor = Predictor(self.checkpoint, self.device, progress)
        cutting = self.extractor.stream(np.flatnonzero(is_left), progress, "Assessing")
        with closing(cutting) as blocks:
            for batch in predictor.embeddings(crops(blocks)):
                entries = np.empty(len(batch), entry)
                entries["index"] = [waiting.popleft() for _ in batch]
                entries["record"] = records[entries["index"]]
                entries["probabilities"] = self.checkpoint.probabilities(batch)
                entries["features"] = packed(features_in(batch))
                yield entries

    def _report(self, observations: Observations, progress: Progress) -> dict[str, str]:
        """Tells the user what was found out about the imagery, and returns it for the layer."""
        pre, moved = self.extractor.pre, observations.describe_shifts()
        if pre and not observations.has_status(Status.OK, Status.NO_BUILDING).any():
            progress.warn(
                f"The pre-event image '{pre.title}' shows none of these buildings. Check that it "
                "is of the same place."
            )
        for name, text in moved.items():
            progress.log(f"{name} {text}.")
        return self.extractor.describe_images() | moved

    @cached_property
    def _key(self) -> str:
        """A hash of all that an entry depends on, the engine's own code included."""
        network, digest = self.checkpoint.network, hashlib.sha256(self.extractor.identity())
        digest.update(np.packbits(self.wanted).tobytes())
        digest.update(repr((network.architecture, self.device.type)).encode())
        digest.update(json.dumps([self.checkpoint.temperature, network.extra_metadata()]).encode())
        for weights in network.state_dict().values():
            digest.update(weights.contiguous().numpy().tobytes())
        for source in source_files():
            digest.update(source.read_bytes())
        return digest.hexdigest()[:32]
