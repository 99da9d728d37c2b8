"""The examples of the task of finding buildings: windows on which the buildings are outlined."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np
import rasterio
import shapely
import torch
from rasterio import features

from ...models.buildings.network import CORE_VALUE, FOOTPRINT, FOOTPRINT_VALUE, GROUND_VALUE, RIM_M
from ...models.buildings.task import OUTLINED
from ...spec.errors import UserError
from ...spec.vocabularies import Vocabulary
from ..crops.roofs import PIXEL_M, roof_maps
from ..geometry.grids import spatial_blocks
from ..geometry.shapes import repaired
from ..io.rasters.imagery import open_imagery
from ..io.rasters.source import RasterSource
from ..types import Floats, Geometries
from .examples import Example
from .imagery import ImagerySource
from .splits import TEST, VAL
from .windows import (
    LocalMap,
    WindowSource,
    covered_parts,
    to_unit_squares,
    windows_around,
    windows_inside,
)
from .xbd import XbdTile

# A user outlines only some buildings, so only the ground this near to them is known to be bare.
_KNOWN_AROUND_M = 4.0
# Training keeps a window with this many buildings always, and others in proportion.
_FULL_COUNT, _EMPTY_WORTH, _POST_SHARE = 7, 0.6, 0.4
_STANDING_GRADES, _RUIN_REACH_M = (0, 1), 3.0
# Fitted outlines must cover this share of the roofs, and so many times more than by chance.
_REACH_PX, _MIN_OUTLINED, _MIN_GAIN = 40, 0.5, 1.15


@dataclass(eq=False, kw_only=True)
class OutlinedWindows(WindowSource):
    """Windows whose masks show buildings. They keep the outlines too, to be measured against."""

    windows: Geometries
    outlines: shapely.STRtree

    def truth(self, key: int) -> Geometries:
        """Returns a window's known ground and then its outlines, in its unit square."""
        near = self.outlines.geometries[self.outlines.query(self.windows[key], "intersects")]
        outlines = to_unit_squares(self.windows[[key]]).apply(near)
        return np.array([self.areas[key, 0], *outlines], object)


@dataclass(frozen=True)
class BuildingDataset:
    """Makes an example of each window of imagery that has outlines."""

    width_m: float  # of a window
    overlapping: bool  # windows to train on overlap, so that there are more of them

    needs_footprints = False  # `evaluate` has no FOOTPRINTS, and takes the outlines as LABELS
    needs_labels = False
    vocabulary = Vocabulary()

    def from_crop_set(self, folder: Path, *_: object) -> Iterable[Example]:
        raise self.nothing_found(folder)

    from_class_folders = from_crop_set

    def from_xbd(self, tile: XbdTile, split: str | None) -> Iterable[Example]:
        """Uses the pre-event image, on which the outlines were drawn.

        Training also uses a tile without one: its outlines are fitted to the post-event image,
        and the ground near badly damaged buildings counts as not known.
        """
        is_training = self.overlapping and split not in (VAL, TEST)
        if not (tile.pre or is_training):
            return []
        local = LocalMap.of(tile.footprints, tile.extent)
        step_m = self.width_m / (2 if is_training else 1)
        windows = windows_inside(cast(shapely.Polygon, local.extent), self.width_m, step_m)
        ruins: shapely.Geometry = shapely.Polygon()
        if not tile.pre:
            if (shift := _shift_on_post(tile)) is None:
                return []
            shapes = shapely.transform(local.shapes, lambda xy: xy + shift)
            stands = np.array([grade in _STANDING_GRADES for grade in tile.grades], bool)
            local = replace(local, shapes=shapes[stands])
            ruins = shapely.union_all(shapely.buffer(shapes[~stands], _RUIN_REACH_M, quad_segs=2))
        if is_training:
            # A window with many buildings teaches more, and one with fitted outlines less.
            touched = shapely.STRtree(local.shapes).query(windows, "intersects")[0]
            chances = (np.bincount(touched, minlength=len(windows)) + _EMPTY_WORTH) / _FULL_COUNT
            chances = chances.clip(max=1) * (1 if tile.pre else _POST_SHARE)
            windows = windows[np.diff(np.floor(chances.cumsum() + 0.5), prepend=0) > 0]
        source = _source(tile.pre or tile.post, local, windows, shapely.difference(windows, ruins))
        return [
            Example(
                source,
                key,
                f"{tile.name}/{key + 1}",
                OUTLINED,
                tile.event,
                split,
                tile.name,
                False,
                tile.attributes,
            )
            for key in range(len(windows))
        ]

    def from_imagery(
        self,
        source: ImagerySource,
        grades: Sequence[int | None],
        event: str,
    ) -> list[Example]:
        """Uses the pre-event image if there is one, since it shows every building whole."""
        local, title = LocalMap.of(source.footprints, None), source.footprints.title
        outlines = local.shapes[shapely.area(local.shapes) > 0]
        if not len(outlines):
            raise UserError(f"'{title}' has no polygons. Give the outlines of some buildings.")
        windows = windows_around(outlines, self.width_m, self.overlapping)
        known = covered_parts(windows, shapely.buffer(outlines, _KNOWN_AROUND_M, quad_segs=2))
        windows, known = (each[~shapely.is_empty(known)] for each in (windows, known))
        cut = _source(source.pre or source.post, local, windows, known)
        return [
            Example(cut, key, f"{title}/{key + 1}", OUTLINED, event, None, group, False, {})
            for key, group in enumerate(spatial_blocks(local.lon_lat(known)))
        ]

    def nothing_found(self, folder: Path) -> UserError:
        return UserError(
            f"'{folder}' holds no outlines that fit its images. Give an xBD folder, or an image "
            "as POST with the outlines as LABELS."
        )


def _source(
    image: RasterSource, local: LocalMap, windows: Geometries, known: Geometries
) -> OutlinedWindows:
    outlines = local.shapes[shapely.area(local.shapes) > 0]
    # A shed keeps a core too.
    rims_m = np.minimum(RIM_M, np.sqrt(shapely.area(outlines)) / 4)
    cores = repaired(shapely.buffer(outlines, -rims_m, join_style="mitre"))
    layers = {
        GROUND_VALUE: known,
        FOOTPRINT_VALUE: covered_parts(windows, outlines),
        CORE_VALUE: covered_parts(windows, cores),
    }
    plain = vars(local.source(image, windows, layers))
    return OutlinedWindows(**plain, windows=windows, outlines=shapely.STRtree(outlines))


def _shift_on_post(tile: XbdTile) -> Floats | None:
    """Returns the metres east and north that put the outlines on the roofs, if any do."""
    with open_imagery(tile.post) as imagery:
        size = np.round(imagery.size_px * imagery.pixel_sides_m / PIXEL_M / 16).astype(int) * 16
        picture = torch.from_numpy(imagery.resampled(np.zeros(2), imagery.size_px, size))
        scale, to_metres = imagery.size_px / size, imagery.frames(imagery.lon_lat[None]).inverse()
    roofs = roof_maps(picture[None])[0, FOOTPRINT]
    outlines = shapely.from_wkb(tile.footprints.wkb)
    if not len(outlines):
        return None
    grid = imagery.transform * rasterio.Affine.scale(*scale)
    drawn = torch.from_numpy(features.rasterize(outlines, roofs.shape, transform=grid)).float()
    overlaps = torch.fft.irfft2(torch.fft.rfft2(roofs) * torch.fft.rfft2(drawn).conj())
    near = overlaps.roll((_REACH_PX,) * 2, (0, 1))[: 2 * _REACH_PX, : 2 * _REACH_PX]
    shift_px = np.array(divmod(int(near.argmax()), len(near))[::-1]) - _REACH_PX
    least = max(_MIN_OUTLINED * roofs.sum(), _MIN_GAIN * near.median())
    if near.max() <= least or np.abs(shift_px).max() >= _REACH_PX - 2:
        return None
    return np.asarray(to_metres.matrices[0, :2, :2] @ (shift_px * scale))
