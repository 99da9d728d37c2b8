"""Cuts each building's crops from the imagery, for training, evaluation and inference alike."""

from __future__ import annotations

import copy
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import shapely
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...models.crops import Crops
from ...models.screening.network import footprint_weights
from ...models.settings import CropRule
from ...spec.errors import UserError
from ...spec.fields import Status
from ..geometry.affines import Affines
from ..geometry.footprints import MAX_FOOTPRINT_M, Footprints
from ..geometry.windows import crop_windows
from ..io.rasters.imagery import Imagery, open_imagery, require_pair
from ..io.rasters.source import RasterSource
from ..runtime.devices import CPU, upload
from ..runtime.memory import return_freed_memory
from ..runtime.progress import Progress
from ..runtime.remote_file import Download
from ..runtime.threads import ordered_map, shared_cores
from ..types import Floats, Geometries, Indices, Mask
from .domain_shift import image_stats
from .edge_matching import REACH_M
from .fingerprints import FINGERPRINT_PX, fingerprint_windows, fingerprints_of
from .masks import rasterise
from .observations import OBSERVATION, STATUS_CODES, Observations
from .registration import Registration
from .resampling import RasterBlock, read_boxes, reduction, same_blocks
from .roofs import empty_footprints
from .visibility import SCREENING_RULE, screen

MAX_UNSEEN = 0.1
_SLACK_M = 5.0
# With the crops that overhang it, a block fills a read of 1024 px.
_BLOCK_PX = 864
# Two rows of a panel this many blocks wide fit GDAL's cache, so no tile is decoded twice.
_PANEL_BLOCKS = 7
_BLOCKS_PER_TRIM = 60
_PIXELS_PER_BLOCK = 2_400_000
# Blocks with few buildings are cut together, up to this many buildings.
_SMALL_BLOCK = 24
_COLLAR_LEVEL = 8
_PLANNED_AT_ONCE = 20_000
_FOOTPRINT_BOX = CropRule(size_px=32, min_m=0.1, shape="box")


@dataclass(frozen=True)
class CropBlock:
    """The crops of the buildings in one block that can be seen."""

    indices: Indices  # of the footprints that have crops
    crops: Crops
    outlines: Geometries  # in each crop's unit square
    observed: Indices  # all the footprints of the block
    records: NDArray[Any]  # an OBSERVATION for each of those


@dataclass(frozen=True)
class _Frame:
    """A window on each building, in metres, with its footprint drawn in it."""

    windows: Affines
    outlines: Geometries  # in the window's unit square
    masks: Tensor  # 255 on the footprint


@dataclass(frozen=True)
class _Buildings:
    """What both dates share of the buildings that are being cut."""

    outlines_m: Geometries
    reads: Indices  # those with the same number are read together
    crop: _Frame
    context: _Frame  # for the screening; the same as `crop` under the usual rule
    cell_weights: Tensor | None  # None where nothing is screened


@dataclass(frozen=True)
class _View:
    """One date's crops, and what keeps a building from being seen on it."""

    crops: Tensor
    context: Tensor  # the crops by SCREENING_RULE
    is_missing: Tensor
    is_obscured: Tensor
    is_photograph: Tensor
    ground: Tensor  # the pixels of the fingerprints, if those were asked for

    @property
    def is_seen(self) -> Tensor:
        return ~(self.is_missing | self.is_obscured)


class CropExtractor:
    """Cuts the crops of footprints from a post-event and perhaps a pre-event image."""

    def __init__(
        self,
        post: Imagery,
        pre: Imagery | None,
        footprints: Footprints,
        rule: CropRule,
        device: torch.device = CPU,
    ) -> None:
        self.post, self.pre, self.footprints, self._rule = post, pre, footprints, rule
        self._device = device if device.type == "cuda" else CPU  # threads cannot share MPS
        self.registration = Registration(
            post, pre, footprints, partial(self._download_by, SCREENING_RULE)
        )

    def with_rule(self, rule: CropRule) -> CropExtractor:
        """Returns an extractor that cuts by another rule, and shares this one's offsets."""
        other = copy.copy(self)
        other._rule = rule  # noqa: SLF001
        return other

    def identity(self) -> bytes:
        """Returns bytes that change whenever any crop may have changed."""
        images = [each.identity() for each in (self.post, self.pre) if each]
        return b"\0".join([*images, repr(self._rule).encode(), self.footprints.digest()])

    def stream(self, indices: Indices, progress: Progress, activity: str) -> Generator[CropBlock]:
        """Cuts these buildings block by block, a little ahead of the reader."""
        blocks = self.blocks(indices)
        if any(each.remote_tiles for each in (self.post, self.pre) if each):
            progress = self.download(
                np.union1d(indices, self.registration.measured_for(indices))
            ).run(progress)
        advance = progress.counter(activity, sum(map(len, blocks)))
        with shared_cores(), closing(ordered_map(self.cut, blocks)) as results:
            for number, block in enumerate(results, start=1):
                yield block
                advance(len(block.observed))
                if number % _BLOCKS_PER_TRIM == 0:
                    return_freed_memory()

    def download(self, indices: Indices) -> Download:
        """Returns what must be on disk to cut these buildings, if they need not be moved."""
        return self._download_by(self._rule, indices)

    def _download_by(self, rule: CropRule, indices: Indices) -> Download:
        images = [each for each in (self.post, self.pre) if each and each.remote_tiles]
        if not images:
            return Download()
        usable, needed = indices[self.footprints.is_usable[indices]], Download()
        for start in range(0, len(usable), _PLANNED_AT_ONCE):
            rows = usable[start : start + _PLANNED_AT_ONCE]
            outlines_m = self.footprints.outlines_m(rows)
            in_metres = [crop_windows(outlines_m, each) for each in (rule, SCREENING_RULE)]
            for imagery in images:
                frames = imagery.frames(self.footprints.lon_lat[rows])
                windows, wider = (frames @ each for each in in_metres)
                corners = np.concatenate([windows.corners, wider.corners], axis=-1)
                steps = _steps(windows, wider, rule)
                needed += imagery.download(read_boxes(corners, steps), steps)
        return needed

    def describe_images(self) -> dict[str, str]:
        """Returns the names and dates of the images, for a result's metadata."""
        found = {}
        for date, imagery in (("Post-event", self.post), ("Pre-event", self.pre)):
            if imagery:
                found[f"{date} image"] = imagery.title
                found[f"{date} date"] = str(imagery.date or "not recorded in the image")
        return found

    def blocks(self, among: Indices) -> list[Indices]:
        """Groups the buildings near the imagery into blocks, in an order that is fast to read."""
        reach_px = (MAX_FOOTPRINT_M / 2 + REACH_M) / self.post.pixel_m
        with np.errstate(invalid="ignore"):
            xy = self.post.pixels_at(self.footprints.lon_lat[among])
        near = np.flatnonzero(((xy > -reach_px) & (xy < self.post.size_px + reach_px)).all(axis=1))
        column, row = self._block_of(xy[near]).T
        panel = np.zeros_like(column) if self.post.is_striped else column // _PANEL_BLOCKS
        order = np.lexsort((xy[near, 1], column, row, panel))
        borders = np.flatnonzero((np.diff(column[order]) != 0) | (np.diff(row[order]) != 0)) + 1
        most = max(_PIXELS_PER_BLOCK // self._rule.size_px**2, 1)
        blocks: list[Indices] = []
        for block in np.split(among[near[order]], borders):
            if blocks and len(blocks[-1]) + len(block) <= min(_SMALL_BLOCK, most):
                blocks[-1] = np.concatenate([blocks[-1], block])
            else:
                blocks += [block[start : start + most] for start in range(0, len(block), most)]
        return blocks

    def _block_of(self, post_px: Floats) -> Floats:
        finest_m = min(self._finest_read_m(each) for each in (self.post, self.pre) if each)
        return np.asarray(post_px // (_BLOCK_PX * finest_m / self.post.pixel_m))

    def _finest_read_m(self, imagery: Imagery) -> float:
        smallest_window_px = np.array([self._rule.min_m / imagery.pixel_m])
        return imagery.pixel_m * int(reduction(smallest_window_px / self._rule.size_px)[0])

    def cut(self, indices: Indices, *, even_unseen: bool = False) -> CropBlock:
        """Cuts one of the groups from `blocks`. Threads may cut several at once.

        With `even_unseen`, nothing is screened, and every building gets what there is of it.
        """
        lon_lat, outlines_m = self.footprints.lon_lat[indices], self.footprints.outlines_m(indices)
        frames = self.post.frames(lon_lat)
        crop = context = self._frame(outlines_m, self._rule)
        if self._rule != SCREENING_RULE and not even_unseen:
            context = self._frame(outlines_m, SCREENING_RULE)
        reads = np.unique(self._block_of(frames.matrices[:, :2, 2]) @ (1, 1j), return_inverse=True)[
            1
        ]
        weights = None if even_unseen else footprint_weights(context.masks)
        buildings = _Buildings(outlines_m, reads, crop, context, weights)

        on_pre, on_post = self.registration.shifts(indices)
        ground = frames @ fingerprint_windows(lon_lat)
        post = self._view(self.post, frames, on_post, buildings, ground)
        if not self.pre:
            pre_crops, has_pre = torch.zeros_like(post.crops), torch.zeros_like(post.is_seen)
        else:
            pre = self._view(self.pre, self.pre.frames(lon_lat), on_pre, buildings)
            # A user who insists on two radar images, say, gets them compared.
            pre_crops, has_pre = pre.crops, pre.is_seen & (pre.is_photograph | ~post.is_photograph)
            pre_crops.index_fill_(0, (~(has_pre | even_unseen)).nonzero()[:, 0], 0)

        is_seen, is_missing = post.is_seen.cpu().numpy(), post.is_missing.cpu().numpy()
        is_outside = ~is_seen
        if is_outside.any():
            is_outside &= self._overhangs(frames @ _beyond_slack(on_post), outlines_m)
        reasons = {
            Status.OK: is_seen & has_pre.cpu().numpy(),
            Status.POST_ONLY: is_seen,
            Status.OUTSIDE: is_outside,
            Status.NO_DATA: is_missing,
        }
        found = np.empty(len(indices), OBSERVATION)
        codes = [STATUS_CODES[each] for each in reasons]
        found["status"] = np.select(list(reasons.values()), codes, STATUS_CODES[Status.OBSCURED])
        found["post_is_photograph"] = post.is_photograph.cpu().numpy()
        found["pre_is_photograph"] = pre.is_photograph.cpu().numpy() if self.pre else True
        found["footprint_shift_m"] = np.hypot(*on_pre.T)
        found["date_shift_m"] = np.hypot(*(on_post - on_pre).T)
        found["image_stats"] = image_stats(post.crops)
        found["fingerprint"] = fingerprints_of(post.ground.numpy(), lon_lat)
        # A point says where a building is, but not what shape it has.
        is_point = self.footprints.are_points(indices)
        found["is_empty"] = is_paired = is_seen & has_pre.cpu().numpy() & ~(is_point | even_unseen)
        if is_paired.any():
            found["is_empty"] = empty_footprints(
                pre.context, context.masks, context.outlines, is_paired
            )
        masks = crop.masks.index_fill(0, self._rows(np.flatnonzero(is_point)), 0)
        crops = Crops(post.crops, pre_crops, masks, has_pre)
        outlines = np.where(is_point, np.array(None), crop.outlines)
        if even_unseen or is_seen.all():
            return CropBlock(indices, crops, outlines, indices, found)
        return CropBlock(indices[is_seen], crops[post.is_seen], outlines[is_seen], indices, found)

    def _rows(self, rows: Indices) -> Tensor:
        return upload(torch.from_numpy(rows), self._device)

    def _frame(self, outlines_m: Geometries, rule: CropRule) -> _Frame:
        windows = crop_windows(outlines_m, rule)
        outlines = windows.inverse().apply(outlines_m)
        masks = rasterise(outlines, rule.size_px)[:, None].view(torch.uint8) * 255
        return _Frame(windows, outlines, upload(masks, self._device))

    def _overhangs(self, frames: Affines, outlines_m: Geometries) -> Mask:
        outlines = frames.apply(outlines_m)
        within = shapely.area(shapely.clip_by_rect(outlines, 0, 0, *self.post.size_px))
        return np.asarray(within < (1 - MAX_UNSEEN) * shapely.area(outlines))

    def _view(
        self,
        imagery: Imagery,
        frames: Affines,
        shifts: Floats,
        buildings: _Buildings,
        ground: Affines | None = None,
    ) -> _View:
        size_px, count, moved = self._rule.size_px, len(frames), frames @ Affines.moving(shifts)
        windows, wider = (moved @ each.windows for each in (buildings.crop, buildings.context))
        crops = context = self._black(count, size_px)
        if buildings.context is not buildings.crop:
            context = self._black(count, SCREENING_RULE.size_px)
        is_missing = torch.ones(count, dtype=torch.bool, device=self._device)
        pixels = torch.zeros((count, 3, FINGERPRINT_PX, FINGERPRINT_PX), dtype=torch.uint8)
        corners = np.concatenate([n.corners for n in (windows, wider, ground) if n], axis=-1)
        touches = ((corners.max(-1) > 0) & (corners.min(-1) < imagery.size_px)).all(axis=1)
        steps, reads = _steps(windows, wider, self._rule), buildings.reads
        if imagery.remote_tiles:
            reads = same_blocks(corners, steps)
        for read, step in sorted(set(zip(reads[touches], steps[touches]))):
            rows = np.flatnonzero(touches & (steps == step) & (reads == read))
            block, at = (
                RasterBlock.read(imagery, corners[rows], step, self._device),
                self._rows(rows),
            )
            crops[at] = around = block.sample(windows[rows], size_px)
            if context is not crops:
                context[at] = around = block.sample(wider[rows], SCREENING_RULE.size_px)
            if ground:
                pixels[rows] = block.sample(ground[rows], FINGERPRINT_PX).cpu()
            is_missing[at] = False
            # Only a crop with something black in it needs a closer look.
            if len(rows := rows[(around.amax(dim=1).amin((1, 2)) == 0).cpu().numpy()]):
                seen_at = frames[rows] @ _beyond_slack(shifts[rows])
                is_missing[self._rows(rows)] = self._is_black(
                    block, seen_at, buildings.outlines_m[rows]
                )
        if buildings.cell_weights is None:
            return _View(crops, context, is_missing, is_missing, ~is_missing, pixels)
        found = screen(context, buildings.cell_weights)
        if (is_hidden := found.is_obscured & ~is_missing).any():
            masks = buildings.context.masks[is_hidden] > 0
            levels = (context[is_hidden] * masks).sum((1, 2, 3)) / (3 * masks.sum((1, 2, 3)))
            is_missing[is_hidden] = levels < _COLLAR_LEVEL
        is_photograph = found.is_photograph | is_missing
        return _View(crops, context, is_missing, found.is_obscured, is_photograph, pixels)

    def _black(self, count: int, size_px: int) -> Tensor:
        return torch.zeros((count, 3, size_px, size_px), dtype=torch.uint8, device=self._device)

    def _is_black(self, block: RasterBlock, frames: Affines, outlines_m: Geometries) -> Tensor:
        """Returns whether too much of each footprint has no data."""
        box = self._frame(outlines_m, _FOOTPRINT_BOX)
        pixels = block.sample(frames @ box.windows, _FOOTPRINT_BOX.size_px, "nearest")
        weights = box.masks[:, 0] + 1e-4  # a sliver may cover no pixel centre
        unseen = ((pixels.amax(dim=1) == 0) * weights).sum((1, 2))
        return unseen > MAX_UNSEEN * weights.sum((1, 2))

    def require_seen(self, observations: Observations, wanted: Mask) -> None:
        """Refuses, with the likely cause, if none of the wanted buildings could be seen."""
        if observations.is_seen.any():
            return
        footprints, image = self.footprints.title, self.post.title
        if not self.footprints.is_usable.any():
            raise UserError(
                f"'{footprints}' has no buildings: its features are neither polygons nor points, "
                "or their coordinates do not fit its CRS. Give a polygon layer with the right CRS."
            )
        if observations.has_status(Status.NO_DATA, Status.OBSCURED).any():
            raise UserError(
                f"The image '{image}' has no data, or only cloud or deep shadow, where the "
                f"footprints in '{footprints}' are. Choose an image that shows these buildings."
            )
        lon, lat = np.median(self.footprints.lon_lat[self.footprints.is_usable & wanted], 0)
        raise UserError(
            f"The footprints in '{footprints}' (around latitude {lat:.3f}, longitude {lon:.3f}) "
            f"miss the image '{image}' (around {self.post.lon_lat[1]:.3f}, "
            f"{self.post.lon_lat[0]:.3f}). Choose layers of the same place, and check their CRS."
        )


def _steps(windows: Affines, wider: Affines, rule: CropRule) -> Indices:
    """Returns how many times the image is reduced to read each crop, and the wider context."""
    crop_px, context_px = windows.side_lengths.min(1), wider.side_lengths.max(1)
    return reduction(np.maximum(crop_px / rule.size_px, context_px / _BLOCK_PX))


def _beyond_slack(shifts: Floats) -> Affines:
    """Where a footprint must be seen. A slight shift doesn't push it off the image's edge."""
    lengths = np.hypot(*shifts.T)[:, None]
    return Affines.moving(shifts * (1 - _SLACK_M / lengths.clip(min=_SLACK_M)))


@contextmanager
def open_extractor(
    post: RasterSource,
    pre: RasterSource | None,
    footprints: Footprints,
    rule: CropRule,
    device: torch.device = CPU,
) -> Iterator[CropExtractor]:
    """Opens the images, and refuses two that cannot be a before and an after."""
    with ExitStack() as stack:
        post_imagery = stack.enter_context(open_imagery(post))
        pre_imagery = stack.enter_context(open_imagery(pre)) if pre else None
        if pre_imagery:
            require_pair(post_imagery, pre_imagery)
        yield CropExtractor(post_imagery, pre_imagery, footprints, rule, device)
