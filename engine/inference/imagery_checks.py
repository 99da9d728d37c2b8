"""Judges on a sample whether a model can be trusted on some imagery, before the long work.

Each check can refuse. The user can skip it, and the problem then stays in the result as a doubt.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import shapely
import torch

from ...models.checkpoint import Checkpoint, load_damage_model
from ...models.crops import Crops
from ...spec.catalogue import COARSEST_PIXEL_M, DAMAGE_MODELS
from ...spec.checks import Check, QualityFlag, Refusal
from ...spec.fields import NEEDS_REVIEW
from ..crops.domain_shift import DomainShift
from ..crops.extraction import CropExtractor
from ..crops.visibility import screen_ground
from ..geometry.areas import Area
from ..io.rasters.imagery import Imagery
from ..runtime.progress import Progress
from ..types import Floats, Indices, Mask
from .predictor import Predictor

# Damage comes in patches, so the sample is many short runs of neighbours.
_RUNS, _RUN_LENGTH = 48, 5
_MAX_COARSENING, _USUAL_COARSENING = 2.0, 1.2
_MAX_NON_PHOTOGRAPHS = 0.35
# By how much the mean grade rises when the dates are reversed. New buildings raise it a little.
_SWAPPED_RISE, _DOUBTFUL_RISE, _SWAPPED_RATIO, _MIN_REVERSED = 0.2, 0.1, 2.0, 4
_SEVERE, _MAX_SEVERE_BEFORE = 2, 0.04
_MAX_EXTRA_DAMAGE = 0.3
_PROBES, _PROBE_PX, _PROBE_PIXEL_M = 6, 96, 0.5


@dataclass(frozen=True)
class ImageryProblem:
    """Something that is wrong with the imagery. Without a `check`, it only casts doubt."""

    doubt: QualityFlag
    cause: str
    remedy: str
    check: Check | None = None


def accepted(
    problems: Iterable[ImageryProblem], skipped: Collection[Check], progress: Progress
) -> list[ImageryProblem]:
    """Refuses at the first problem whose check is not skipped, and warns of the others."""
    kept = []
    for each in problems:
        if each.check and each.check not in skipped:
            raise Refusal(f"{each.cause} {each.remedy}", each.check)
        progress.warn(f"{NEEDS_REVIEW}: {each.cause} {each.remedy}")
        kept.append(each)
    return kept


def describe_problems(problems: Sequence[ImageryProblem]) -> dict[str, str]:
    """Returns what a result's metadata records of them."""
    return {NEEDS_REVIEW: " ".join(each.cause for each in problems)} if problems else {}


def unfamiliar(shift: DomainShift) -> ImageryProblem:
    return ImageryProblem(
        QualityFlag.UNFAMILIAR,
        f"The image is {' and '.join(shift.reasons)} than any that the model learned from, so its "
        "grades may be far off, and their confidence is lowered.",
        "Review some buildings.",
    )


def problems_on_buildings(
    extractor: CropExtractor,
    model: Checkpoint,
    wanted: Mask,
    device: torch.device,
    progress: Progress,
) -> Iterator[ImageryProblem]:
    """Yields what speaks against grading these buildings, the cheapest check first."""
    post, pre = extractor.post, extractor.pre
    too_coarse = [each for n in (post, pre) if n for each in _coarse_pixels(n, model)]
    yield from too_coarse[:1]
    reference = load_damage_model(DAMAGE_MODELS[0])
    crops, records = _sample(extractor.with_rule(reference.crop_rule), wanted, progress)
    if not crops:
        return
    shown = np.array([len(crops), int(crops.has_pre.sum())])
    others = (~records["post_is_photograph"]).sum(), (~records["pre_is_photograph"]).sum()
    if others[0] > _MAX_NON_PHOTOGRAPHS * shown[0]:
        yield _no_photograph(post)
        return
    if pre and others[1] > _MAX_NON_PHOTOGRAPHS * (shown[1] + others[1]):
        yield _no_photograph(pre)
        return
    is_stretched = not too_coarse and post.pixel_m > _USUAL_COARSENING * _coarsest_m(model)
    if not (crops.has_pre.any() or is_stretched):
        return
    predictor = Predictor(reference, device, progress)
    if crops.has_pre.any():
        is_empty = records["is_empty"][crops.has_pre.cpu().numpy()]
        yield from _order_of_dates(crops[crops.has_pre], is_empty, predictor)
    if is_stretched:
        own, _ = _sample(extractor, wanted, progress)
        found = Predictor(model, device, progress).probabilities([own or crops])
        yield _beyond_resolution(post, model, found, predictor.probabilities([crops]))


def problems_on_ground(
    imagery: Imagery, model: Checkpoint, area: Area | None
) -> Iterator[ImageryProblem]:
    """Yields what speaks against running a model over an area of an image, or all of it."""
    yield from _coarse_pixels(imagery, model)
    side_px = np.minimum(_PROBE_PX * _PROBE_PIXEL_M / imagery.pixel_sides_m, imagery.size_px)
    shares = (np.array(list(np.ndindex(_PROBES, _PROBES))) + 0.5) / _PROBES
    size = np.full(2, _PROBE_PX)
    inside = imagery.part_in(area)
    low, high = np.reshape(inside.bounds, (2, 2))
    corners = np.floor(low + shares * (high - low - side_px)).clip(0, imagery.size_px - side_px)
    is_inside = shapely.intersects(inside, shapely.box(*corners.T, *(corners + side_px).T))
    if not len(corners := corners[is_inside]):
        return
    boxes = np.stack([corners, corners + side_px], axis=1)
    imagery.download(boxes, side_px.min() / _PROBE_PX).fetch()
    pictures = torch.from_numpy(
        np.stack([imagery.resampled(n, n + side_px, size) for n in corners])
    )
    found = screen_ground(pictures, _PROBE_PIXEL_M)
    has_data = pictures.amax(dim=1) > 0
    # Fields, forest and sea can be as plain as a map, so it takes most of the ground.
    if (has_data & ~found.is_photograph).sum() > has_data.sum() / 2:
        yield _no_photograph(imagery)


def _sample(extractor: CropExtractor, wanted: Mask, progress: Progress) -> tuple[Crops | None, Any]:
    """Returns the crops of some buildings that can be seen, and what was observed of them."""
    blocks = extractor.blocks(np.flatnonzero(wanted))
    rows = np.concatenate([np.empty(0, np.intp), *blocks])
    if len(rows) > _RUNS * _RUN_LENGTH:
        starts = np.linspace(0, len(rows) - _RUN_LENGTH, _RUNS).astype(int)
        rows = np.unique(rows[starts[:, None] + np.arange(_RUN_LENGTH)])
    with closing(extractor.stream(rows, progress, "Checking the images")) as stream:
        cut = [each for each in stream if len(each.crops)]
    if not cut:
        return None, None
    records = [each.records[np.isin(each.observed, each.indices)] for each in cut]
    return Crops.join([each.crops for each in cut]), np.concatenate(records)


def _coarsest_m(model: Checkpoint) -> float:
    """Returns the size of the coarsest pixels that a model learned from, or infinity."""
    known = [each["pixel_m"][1] for each in model.card.get("data", ()) if each.get("pixel_m")]
    return float(max(known, default=np.inf))


def _coarse_pixels(imagery: Imagery, model: Checkpoint) -> Iterator[ImageryProblem]:
    coarsest_m = _coarsest_m(model)
    limit_m = _MAX_COARSENING * coarsest_m if np.isfinite(coarsest_m) else COARSEST_PIXEL_M
    if imagery.pixel_m > 1.01 * limit_m:
        yield ImageryProblem(
            QualityFlag.COARSE,
            f"The pixels of '{imagery.title}' are {imagery.pixel_m:.2g} m wide, too coarse for "
            f"this model, which needs {limit_m:.2g} m or finer.",
            "Choose a finer image, or another model.",
            Check.RESOLUTION,
        )


def _beyond_resolution(
    imagery: Imagery, model: Checkpoint, found: Floats, reference: Floats
) -> ImageryProblem:
    """Blur can look like damage to a model that knows only sharp images. `satellite` knows both."""
    cause = (
        f"The pixels of '{imagery.title}' are {imagery.pixel_m:.2g} m wide, and this model "
        f"learned from pixels of at most {_coarsest_m(model):.2g} m."
    )
    own = (found.argmax(axis=1) > 0).mean()
    other = (reference.argmax(axis=1) > max(model.classes[0])).mean()
    if own - other <= _MAX_EXTRA_DAMAGE:
        return ImageryProblem(QualityFlag.COARSE, cause, "Review a sample of the grades.")
    return ImageryProblem(
        QualityFlag.COARSE,
        f"{cause} It calls {own:.0%} of a sample damaged, where the model satellite finds "
        f"{other:.0%}.",
        "Choose the model satellite.",
        Check.RESOLUTION,
    )


def _no_photograph(imagery: Imagery) -> ImageryProblem:
    return ImageryProblem(
        QualityFlag.NO_PHOTOGRAPH,
        f"'{imagery.title}' does not look like a photograph of the ground. It may be a map, a "
        "hillshade, radar or noise.",
        "Give a satellite, aerial or drone image in natural colour or grey.",
        Check.PHOTOGRAPH,
    )


def _order_of_dates(pairs: Crops, is_empty: Mask, predictor: Predictor) -> Iterator[ImageryProblem]:
    """A disaster turns buildings into ruins. Ruins on the pre-event image mean wrong dates."""

    def grades(crops: Crops) -> Indices:
        return np.asarray(predictor.probabilities([crops]).argmax(axis=1))

    # As a pair, two images of the same ruins show no change, so each is judged alone.
    alone = replace(pairs, has_pre=torch.zeros_like(pairs.has_pre))
    # Open ground under an outdated footprint looks like a ruin on both dates too.
    ruins = alone[torch.from_numpy((grades(alone) >= _SEVERE) & ~is_empty)]
    in_both = int((grades(replace(ruins, post=ruins.pre)) >= _SEVERE).sum())
    if in_both >= max(_MIN_REVERSED, _MAX_SEVERE_BEFORE * len(pairs), len(ruins) / 2):
        yield ImageryProblem(
            QualityFlag.SAME_DAMAGE,
            f"Both images seem to be from after the disaster: {in_both} of a sample of "
            f"{len(pairs)} buildings look badly damaged on the pre-event image too.",
            "Choose an earlier image as PRE, or leave PRE empty.",
            Check.DATES,
        )
        return
    given, reverse = grades(pairs), grades(replace(pairs, post=pairs.pre, pre=pairs.post))
    rise, worse = reverse.mean() - given.mean(), int((reverse > given).sum())
    if rise > _DOUBTFUL_RISE and worse >= max(
        _MIN_REVERSED, _SWAPPED_RATIO * (given > reverse).sum()
    ):
        is_clear = rise > _SWAPPED_RISE
        yield ImageryProblem(
            QualityFlag.SWAPPED,
            f"The images {'seem to' if is_clear else 'may'} be swapped: {worse} of a sample of "
            f"{len(pairs)} buildings look more damaged on the pre-event image.",
            "Check that POST is the image from after the disaster.",
            Check.DATES if is_clear else None,
        )
