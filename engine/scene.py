"""Cuts each building's crops from the imagery, for training, evaluation and inference alike."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

import numpy as np
import shapely
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..models.crops import Crops
from ..models.settings import CropRule
from ..spec.errors import UserError
from ..spec.fields import Status
from .devices import CPU, upload
from .footprints import LONGEST_FOOTPRINT_M, Footprints, Indices
from .imagery import Imagery, RasterSource
from .outlines import rasterise
from .parallel import ordered_map, shared_cores
from .patch import Patch
from .progress import Progress
from .windows import Affines, Floats, Geometries, crop_windows

MOST_UNSEEN = 0.1
# With the crops that overhang it, a cell fills a patch of 1024 px.
_CELL_PX = 864
# Two rows of a panel this many cells wide fit GDAL's cache, so their shared blocks are read once.
_PANEL_CELLS = 12
_PIXELS_PER_BLOCK = 2_400_000
_FOOTPRINT_BOX = CropRule(size_px=32, min_m=0.1, shape="box")


@dataclass(frozen=True)
class Cut:
    """The crops of those buildings of a block that can be seen."""

    indices: Indices
    crops: Crops
    outlines: Geometries  # in each crop's unit square


class Scene:
    """Footprints on imagery. `status` tells of a building once its block has been cut."""

    def __init__(
        self,
        post: Imagery,
        pre: Imagery | None,
        footprints: Footprints,
        rule: CropRule,
        device: torch.device = CPU,
    ) -> None:
        self.post, self.pre, self.footprints = post, pre, footprints
        self._rule, self._device = rule, device
        self.status = np.full(len(footprints), Status.OUTSIDE.value, dtype=object)
        self.status[~footprints.is_usable] = Status.BAD_GEOMETRY.value

    def cuts(self, progress: Progress, activity: str) -> Generator[Cut]:
        """Cuts every block, a little ahead of the reader. Refuses a scene with nothing to see."""
        blocks = self.blocks()
        advance = progress.counter(activity, sum(map(len, blocks)))
        with shared_cores(), closing(ordered_map(self.cut, blocks)) as cuts:
            for block, cut in zip(blocks, cuts):
                yield cut
                advance(len(block))
        self._require_seen()

    def provenance(self) -> dict[str, str]:
        found = {}
        for date, imagery in (("Post-event", self.post), ("Pre-event", self.pre)):
            if imagery:
                found[f"{date} image"] = imagery.title
                found[f"{date} date"] = imagery.date or "not recorded in the image"
        return found

    def blocks(self) -> list[Indices]:
        """The buildings near the imagery, in groups of neighbours, in an order that reads well."""
        reach_px = LONGEST_FOOTPRINT_M / 2 / self.post.pixel_m
        with np.errstate(invalid="ignore"):
            xy = self.post.pixels_at(self.footprints.lon_lat)
        near = np.flatnonzero(((xy > -reach_px) & (xy < self.post.size_px + reach_px)).all(axis=1))
        finest_m = min(self._finest_read_m(each) for each in (self.post, self.pre) if each)
        column, row = (xy[near] // (_CELL_PX * finest_m / self.post.pixel_m)).T
        panel = np.zeros_like(column) if self.post.is_striped else column // _PANEL_CELLS
        order = np.lexsort((xy[near, 1], column, row, panel))
        borders = np.flatnonzero((np.diff(column[order]) != 0) | (np.diff(row[order]) != 0)) + 1
        most = max(_PIXELS_PER_BLOCK // self._rule.size_px**2, 1)
        return [
            cell[start : start + most]
            for cell in np.split(near[order], borders)
            for start in range(0, len(cell), most)
        ]

    def _finest_read_m(self, imagery: Imagery) -> float:
        smallest_window_px = np.array([self._rule.min_m / imagery.pixel_m])
        return imagery.pixel_m * int(_reduction(smallest_window_px / self._rule.size_px)[0])

    def cut(self, indices: Indices) -> Cut:
        """Reads one of `blocks`. Threads may cut several at once."""
        lon_lat, outlines_m = self.footprints.lon_lat[indices], self.footprints.outlines_m(indices)
        windows, boxes = (crop_windows(outlines_m, rule) for rule in (self._rule, _FOOTPRINT_BOX))
        inside = rasterise(boxes.inverse().apply(outlines_m), _FOOTPRINT_BOX.size_px)
        weights = inside + 1e-6  # a sliver may cover no pixel centre
        weights = upload(weights / weights.sum((1, 2), keepdim=True), self._device)

        post_frames = self.post.frames(lon_lat)
        post, seen = self._view(self.post, post_frames @ windows, post_frames @ boxes, weights)
        pre, has_pre = torch.zeros_like(post), torch.zeros_like(seen)
        if self.pre:
            frames = self.pre.frames(lon_lat)
            pre, has_pre = self._view(self.pre, frames @ windows, frames @ boxes, weights)
            pre *= has_pre.view(-1, 1, 1, 1)
        outlines = windows.inverse().apply(outlines_m)
        masks = upload(rasterise(outlines, self._rule.size_px)[:, None].byte() * 255, self._device)

        is_seen = seen.cpu().numpy()
        self.status[indices] = np.select(
            [is_seen & has_pre.cpu().numpy(), is_seen, self._overhangs(post_frames, outlines_m)],
            [Status.OK.value, Status.POST_ONLY.value, Status.OUTSIDE.value],
            Status.NO_DATA.value,
        )
        return Cut(indices[is_seen], Crops(post, pre, masks, has_pre)[seen], outlines[is_seen])

    def _overhangs(self, frames: Affines, outlines_m: Geometries) -> NDArray[np.bool_]:
        outlines = frames.apply(outlines_m)
        within = shapely.area(shapely.clip_by_rect(outlines, 0, 0, *self.post.size_px))
        return np.asarray(within < (1 - MOST_UNSEEN) * shapely.area(outlines))

    def _view(
        self, imagery: Imagery, windows: Affines, boxes: Affines, weights: Tensor
    ) -> tuple[Tensor, Tensor]:
        """One date's crops, and whether enough of each footprint is seen on it."""
        size_px = self._rule.size_px
        shape = (len(windows), 3, size_px, size_px)
        crops = torch.zeros(shape, dtype=torch.uint8, device=self._device)
        unseen = torch.ones(len(windows), device=self._device)
        corners = np.concatenate([windows.corners, boxes.corners], axis=-1)
        touches = ((corners.max(-1) > 0) & (corners.min(-1) < imagery.size_px)).all(axis=1)
        steps = _reduction(
            np.maximum(windows.side_lengths.min(1) / size_px, boxes.side_lengths.max(1) / _CELL_PX)
        )
        for step in np.unique(steps[touches]):
            rows = np.flatnonzero(touches & (steps == step))
            limit = imagery.size_px // step
            low = (np.floor(corners[rows].min((0, 2)) / step) - 1).clip(0, limit).astype(int)
            high = (np.ceil(corners[rows].max((0, 2)) / step) + 1).clip(0, limit).astype(int)
            colours = torch.from_numpy(imagery.read(low, high, step))
            patch = Patch.of(colours, low[0], low[1], self._device)
            reduce = Affines(np.diag([1 / step, 1 / step, 1])[None])
            at = upload(torch.from_numpy(rows), self._device)
            crops[at] = patch.sample(reduce @ windows[rows], size_px)
            probes = patch.sample(reduce @ boxes[rows], _FOOTPRINT_BOX.size_px, "nearest")
            unseen[at] = ((probes.amax(dim=1) == 0) * weights[at]).sum((1, 2))
        return crops, unseen <= MOST_UNSEEN

    def _require_seen(self) -> None:
        found = set(self.status)
        footprints, image = self.footprints.title, self.post.title
        if found & {Status.OK.value, Status.POST_ONLY.value}:
            return
        if not self.footprints.is_usable.any():
            raise UserError(
                f"'{footprints}' has no building outlines: its features are not polygons, or "
                "their coordinates do not fit its CRS. Give a polygon layer with the right CRS."
            )
        if Status.NO_DATA.value in found:
            raise UserError(
                f"The image '{image}' has no data where the footprints in '{footprints}' are. "
                "Choose an image that shows these buildings."
            )
        lon, lat = np.median(self.footprints.lon_lat[self.footprints.is_usable], axis=0)
        raise UserError(
            f"The footprints in '{footprints}' (around latitude {lat:.3f}, longitude {lon:.3f}) "
            f"miss the image '{image}' (around {self.post.lon_lat[1]:.3f}, "
            f"{self.post.lon_lat[0]:.3f}). Choose layers of the same place, and check their CRS."
        )


def _reduction(pixels_per_sample: Floats) -> Indices:
    """The power of two to reduce a raster by, so that sampling it skips no pixels."""
    exponents = np.floor(np.log2(np.nan_to_num(pixels_per_sample * 4 / 3, posinf=1).clip(min=1)))
    return np.asarray(2**exponents, dtype=np.intp)


@contextmanager
def open_scene(
    post: RasterSource,
    pre: RasterSource | None,
    footprints: Footprints,
    rule: CropRule,
    device: torch.device = CPU,
) -> Iterator[Scene]:
    if post == pre:
        raise UserError(
            f"'{post.title}' is given as both the pre-event and the post-event image. "
            "Choose an earlier image as PRE, or leave PRE empty."
        )
    with ExitStack() as stack:
        post_imagery = stack.enter_context(post.open())
        pre_imagery = stack.enter_context(pre.open()) if pre else None
        yield Scene(post_imagery, pre_imagery, footprints, rule, device)
