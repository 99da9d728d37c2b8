"""Joins tiles on one grid. Each place shows the best tile that has ground to show there."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio import Affine
from rasterio.enums import Resampling
from rasterio.warp import reproject

from ....spec.errors import UserError
from ...runtime.remote_file import Download
from ...runtime.web_errors import WebError
from ...types import Floats, Mask
from .georeferencing import PixelGrid
from .radiometry import Rendering, is_photograph, seen_pixels
from .remote_tiles import RemoteTile
from .source import gdal_options
from .tiles import PROBE_PX, Pixels, Tile, spread_shares

Colours = NDArray[np.uint8]  # (colour, row, column), with black where there is no data

MAX_SPAN_M = 2_000_000
_PROBE_PIXEL_M, _MAX_PROBE_STEP = 0.5, 4
_PROBES, _PROBES_TO_STRETCH, _REMOTE_PROBES, _MAX_PROBES = 48, 192, 12, 4000
_MAX_THUMBNAILS = 3
_WARP_MARGIN_PX = 3
# A cloud is bright, and over 20 m wide. The ground around it is hazy.
_CLOUD_CELL_M, _CLOUD_LEVEL, _CLOUD_CELLS, _HAZE_CELLS = 4.0, 175, 5, 3


@dataclass(frozen=True)
class Sample:
    """Pixels from all over the tiles of one kind, and what they tell."""

    pixels: NDArray[Any]  # (band, pixel), as they are stored
    rendering: Rendering | None  # None if the tiles are blank, or are not photographs


class Mosaic:
    """Tiles of any CRS, resolution and bands, read as one raster. Threads may share it."""

    def __init__(self, tiles: list[Tile]) -> None:
        """Where the tiles overlap, the earlier one shows."""
        self.tiles, self._samples = tiles, dict[Hashable, Sample]()
        best = [each.grid for each in tiles if each.is_grey == tiles[0].is_grey]
        crs = Counter(each.crs for each in best).most_common(1)[0][0]
        # Of grids that are about as fine, the first: its tiles then need no resampling.
        base = min((n for n in best if n.crs == crs), key=lambda n: round(np.log2(n.pixel_m) * 4))
        boxes = np.stack([n.grid.box_on(base, np.zeros(2), n.grid.size_px) for n in tiles])
        low, high = np.floor(boxes.min((0, 1))), np.ceil(boxes.max((0, 1)))
        if not (high - low).max() * base.pixel_m < MAX_SPAN_M:
            raise UserError(
                f"The rasters given with '{tiles[0].title}' lie over {MAX_SPAN_M // 1000:,} km "
                "apart. Give those of one area, and check their CRS."
            )
        moved = _moved(base.transform, low, np.ones(2))
        self.grid = PixelGrid(crs, moved, (high - low).astype(int)) if tiles[1:] else base
        self.boxes = boxes - low  # (tile, low or high, column or row)
        self.outlines = np.asarray(shapely.box(*self.boxes.reshape(-1, 4).T))
        self._index = shapely.STRtree(self.outlines)

    def tiles_in(self, low: NDArray[Any], high: NDArray[Any]) -> list[int]:
        """Returns the numbers of the tiles that reach into a window, the best first."""
        return sorted(self._index.query(shapely.box(*low, *high)).tolist())

    def download(self, boxes: Floats, steps: Floats) -> Download:
        """Returns the download for boxes (box, low or high, x or y), reduced `steps` times.

        A box that lies inside a tile is taken to need none of the worse tiles.
        """
        box, tile = self._index.query(shapely.box(*boxes.reshape(-1, 4).T))
        is_inside = (
            (boxes[box, 0] >= self.boxes[tile, 0]) & (boxes[box, 1] <= self.boxes[tile, 1])
        ).all(axis=1)
        best = np.full(len(boxes), len(self.tiles))
        np.minimum.at(best, box[is_inside], tile[is_inside])
        needed = Download()
        for number in np.unique(tile).tolist():
            if not isinstance(remote := self.tiles[number], RemoteTile):
                continue
            rows, grid = box[(tile == number) & (tile <= best[box])], remote.grid
            corners = boxes[rows][:, [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1]].reshape(-1, 2)
            corners = grid.pixels_at(self.grid.lon_lat_at(corners)).reshape(-1, 4, 2)
            own = np.stack([corners.min(axis=1), corners.max(axis=1)], axis=1)
            needed += remote.download(own, steps[rows] * self.grid.pixel_m / grid.pixel_m)
        return needed

    def read(
        self, low: NDArray[Any], high: NDArray[Any], size: Pixels, resampling: Resampling
    ) -> Colours:
        """Returns the pixels from `low` up to `high` (column, row), at this width and height."""
        numbers = self.tiles_in(low, high) if size.all() else []
        if len(numbers) == 1:
            return self.read_tile(numbers[0], low, high, size, resampling)
        colours, scale = np.zeros((3, *size[::-1]), np.uint8), (high - low) / size.clip(min=1)
        is_empty = np.ones(size[::-1], bool)
        pixel_m = self.grid.pixel_m * scale.mean()
        for number in numbers:
            first, end = _covered(self.boxes[number], low, scale, size, 1)
            part = slice(first[1], end[1]), slice(first[0], end[0])
            shown, is_open = colours[:, *part], is_empty[part]
            # A cloud in colour gives way to the ground in another colour tile.
            is_cloud = np.zeros_like(is_open)
            if not self.tiles[number].is_grey and not is_open.all():
                is_cloud = _clouds(shown, pixel_m)
            if not (is_open.any() or is_cloud.any()):
                continue
            window = (low + first * scale, low + end * scale, end - first)
            found = self.read_tile(number, *window, resampling)
            if is_cloud.any():
                is_cloud &= ~_clouds(found, pixel_m)
            is_taken = found.any(axis=0) & (is_open | is_cloud)
            np.copyto(shown, found, where=is_taken)
            is_open &= ~is_taken
        return colours

    def read_tile(
        self,
        number: int,
        low: NDArray[Any],
        high: NDArray[Any],
        size: Pixels,
        resampling: Resampling,
    ) -> Colours:
        """Returns what one tile shows of a window of the mosaic."""
        tile, scale = self.tiles[number], (high - low) / size
        first, end = _covered(self.boxes[number], low, scale, size, 0)
        if not ((end > first).all() and (rendering := self.sample_of(tile).rendering)):
            return np.zeros((3, *size[::-1]), np.uint8)
        if not _are_parallel(tile.grid, self.grid):
            return self._warped(tile, rendering, low, high, size)
        corner, far = self.boxes[number]
        window = (low + np.stack([first, end]) * scale - corner) * (
            tile.grid.size_px / (far - corner)
        )
        start, stop = window.round(6).clip(0, tile.grid.size_px)
        if resampling is Resampling.average and (stop - start < end - first).any():
            resampling = Resampling.bilinear  # the average would enlarge it into blocks
        colours = rendering(*tile.read(start, stop, end - first, resampling))
        if (end - first == size).all():
            return colours
        return np.pad(colours, [(0, 0), *np.stack([first, size - end], axis=1)[::-1]])

    def _warped(
        self, tile: Tile, rendering: Rendering, low: NDArray[Any], high: NDArray[Any], size: Pixels
    ) -> Colours:
        """Reads a tile that has another CRS or rotation. Its collar goes before it is warped."""
        colours, scale = np.zeros((3, *size[::-1]), np.uint8), (high - low) / size
        step = max(int(scale.min() * self.grid.pixel_m / tile.grid.pixel_m + 0.01), 1)
        box = self.grid.box_on(tile.grid, low, high) // step + [
            [-_WARP_MARGIN_PX],
            [_WARP_MARGIN_PX],
        ]
        start, stop = (box * step).clip(0, tile.grid.size_px).astype(int)
        if not (reduced := (stop - start + step - 1) // step).all():
            return colours
        found = rendering(*tile.read(start, stop, reduced, Resampling.average))
        with gdal_options(tile.name):
            reproject(
                found,
                colours,
                src_transform=_moved(tile.grid.transform, start, (stop - start) / reduced),
                src_crs=tile.grid.crs,
                src_nodata=0,
                dst_transform=_moved(self.grid.transform, low, scale),
                dst_crs=self.grid.crs,
                resampling=Resampling.cubic,
            )
        return colours

    def sample_of(self, tile: Tile) -> Sample:
        """Returns the sample of all the tiles that are stored as this one is."""
        if (kind := _kind(tile)) not in self._samples:
            self._samples[kind] = self._sampled(
                np.flatnonzero([_kind(n) == kind for n in self.tiles])
            )
        return self._samples[kind]

    def _sampled(self, numbers: NDArray[np.intp]) -> Sample:
        """Reads small patches all over these tiles, wherever the buildings are."""
        first = self.tiles[numbers[0]]
        if natural := self._natural_thumbnails(numbers):
            return natural
        step = int(np.clip(_PROBE_PIXEL_M // first.grid.pixel_m, 1, _MAX_PROBE_STEP))
        enough = _PROBES if first.dtype == np.uint8 else _PROBES_TO_STRETCH
        pixels, patches = [], []
        for number, low in self._fetched_early(self._probe_places(numbers, PROBE_PX * step), step):
            values, declared = self.tiles[number].probe(low, step)
            seen = seen_pixels(values, declared)
            if seen.any() and np.ptp(values[:, seen], axis=1).any():
                pixels.append(values[:, ::2, ::2][:, seen[::2, ::2]])
                patches += [values[0]] if seen.all() else []
            if len(pixels) == (_REMOTE_PROBES if first.is_remote else enough):
                break
        sample = np.concatenate([values[:, 0, :0], *pixels], axis=1)
        if first.is_grey:
            is_picture = is_photograph(sample, patches)
        else:  # blank 8-bit colour may be a cloud, which is for the screening of crops to say
            is_picture = bool(pixels) or first.dtype == np.uint8
        return Sample(sample, Rendering.of(sample, first.is_ordered) if is_picture else None)

    def _natural_thumbnails(self, numbers: NDArray[np.intp]) -> Sample | None:
        """Returns the sample of remote tiles whose coarsest overviews show natural 8-bit colour.

        That costs one block. Averaging narrows the range, so only finer pixels can set a stretch.
        """
        pixels = []
        for tile in (self.tiles[each] for each in numbers[:_MAX_THUMBNAILS]):
            is_colour = tile.dtype == np.uint8 and not tile.is_grey
            if not (isinstance(tile, RemoteTile) and is_colour and tile.thumbnail):
                return None
            pixels.append(tile.thumbnail[0][:, tile.thumbnail[1]])
            sample = np.concatenate(pixels, axis=1)
            rendering = Rendering.of(sample, tile.is_ordered)
            if sample.shape[1] >= PROBE_PX**2 and tile.is_ordered and not rendering.stretch:
                return Sample(sample, rendering)
        return None

    def _fetched_early(
        self, places: list[tuple[int, Pixels]], step: int
    ) -> Iterator[tuple[int, Pixels]]:
        """Yields the places of probes. Those of remote tiles are downloaded several at once."""
        batch, needed = [], Download()
        for number, low in places:
            if isinstance(tile := self.tiles[number], RemoteTile):
                if not tile.may_have_data(low + PROBE_PX * step // 2):
                    continue
                needed += tile.probe_download(low, step)
            batch.append((number, low))
            if len(batch) == _REMOTE_PROBES:
                with suppress(WebError):  # the probe itself raises it, or does without
                    needed.fetch()
                yield from batch
                batch, needed = [], Download()
        yield from batch

    def _probe_places(self, numbers: NDArray[np.intp], side_px: int) -> list[tuple[int, Pixels]]:
        """Returns tiles and corners in them, much the same however the scene is cut into tiles."""
        boxes, sizes = self.boxes[numbers], np.stack([self.tiles[n].grid.size_px for n in numbers])
        low, extent = boxes.min((0, 1)), np.ptp(boxes.reshape(-1, 2), axis=0)
        side = np.minimum(side_px * (boxes[0, 1] - boxes[0, 0]) / sizes[0], extent)
        shares = spread_shares(int(np.clip(extent.prod() // side.prod(), 1, _MAX_PROBES)))
        points = low + shares * (extent - side)
        # Tiles that lie far apart get few of those points, or none.
        points = np.concatenate([points, boxes.mean(axis=1)[: _MAX_PROBES * (len(boxes) > 1)]])
        point, tile = shapely.STRtree(self.outlines[numbers]).query(shapely.points(points))
        order = np.lexsort((tile, point))
        firsts = order[np.unique(point[order], return_index=True)[1]]
        points, tile = points[point[firsts]], tile[firsts]
        corners = (points - boxes[tile, 0]) * (sizes[tile] / (boxes[tile, 1] - boxes[tile, 0]))
        return list(zip(numbers[tile].tolist(), corners.astype(int)))


def _kind(tile: Tile) -> Hashable:
    """Tiles of one kind get one stretch. Raw scenes of two dates have different exposures."""
    return tile.dtype, tile.is_grey, tile.is_ordered, tile.dtype == np.uint8 or tile.date


def _covered(
    box: NDArray[Any], low: NDArray[Any], scale: NDArray[Any], size: Pixels, margin: int
) -> Pixels:
    """Returns the first pixel of a window whose centre is in the box, and the end of those."""
    pixels = np.floor((box - low) / scale + 0.5) + np.array([[-margin], [margin]])
    return np.asarray(pixels.clip(0, size), int)


def _moved(transform: Affine, corner: NDArray[Any], scale: NDArray[Any]) -> Affine:
    """Returns the transform of a window from `corner`, with pixels `scale` times as big."""
    window = [[scale[0], 0, corner[0]], [0, scale[1], corner[1]], [0, 0, 1]]
    return Affine(*(np.reshape(tuple(transform), (3, 3)) @ window)[:2].ravel())


def _are_parallel(first: PixelGrid, second: PixelGrid) -> bool:
    """Returns whether the rows and columns of two grids run the same way in the same CRS."""
    one, other = (np.reshape(tuple(each.transform), (3, 3))[:2, :2] for each in (first, second))
    (across, shear), (turn, down) = np.linalg.solve(other, one)
    return first.crs == second.crs and min(across, down) > 0 and abs(shear) + abs(turn) < 1e-7


def _clouds(colours: Colours, pixel_m: float) -> Mask:
    """Returns where there seems to be cloud. This only chooses between tiles, and hides nothing."""
    cell = max(round(_CLOUD_CELL_M / pixel_m), 1)
    is_bright = colours[:, ::cell, ::cell].min(axis=0) > _CLOUD_LEVEL
    if is_bright.sum() < _CLOUD_CELLS**2:
        return np.zeros(colours.shape[1:], bool)
    from scipy import ndimage

    cores = ndimage.minimum_filter(is_bright, _CLOUD_CELLS)
    cells = ndimage.maximum_filter(cores, _CLOUD_CELLS + 2 * _HAZE_CELLS)
    return np.asarray(cells.repeat(cell, 0).repeat(cell, 1)[: colours.shape[1], : colours.shape[2]])
