"""Co-registration: finds the offsets between the two images and the footprints.

The ground is cut into fixed tiles. A small scene has all of its tiles measured. In a large one,
neighbouring tiles form groups, and the fullest tile of each group is measured for all of them.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from ..geometry.affines import centres
from ..geometry.footprints import Footprints
from ..geometry.grids import TILE_M, TileIndex, compact_groups
from ..io.rasters.imagery import Imagery
from ..io.rasters.remote_tiles import limited_to
from ..runtime.remote_file import Download
from ..types import Floats, Indices, Mask
from .edge_matching import REACH_M, Fit, Peak, image_edges, outline_edges

_SMALL_SCENE_TILES, _MIN_SAMPLE, _BUILDINGS_PER_SAMPLE = 100, 32, 250
# The model has learned to bear less than this, and outlines are seldom drawn any closer.
_MIN_DATE_SHIFT_M, _MIN_FOOTPRINT_SHIFT_M = 1.5, 2.0
# The height and the lead of a clear peak. Among more shifts, chance gives higher peaks.
_CLEAR_NEAR, _CLEAR_FAR, _CLEAR_LEAD, _NEAR_M = 5.0, 6.0, 1.35, 25.0
_MIN_OUTLINES = 4  # fewer may fit other houses by chance
_IN_PLACE_M = 1.8
_POOLED_TILES, _SLOPE_TILES = 16, 6
# A smaller offset varies too little within a group to matter.
_MIN_VARYING_M = 10.0
_MAX_SLOPE_ERROR_M, _MAX_SLOPE_ERROR = 3.0, 0.01
_CACHED_TILES, _LOCKS = 128, 61
_DATES, _OUTLINES_TO_PRE, _OUTLINES_TO_POST = range(3)


@dataclass(frozen=True)
class _Evidence:
    """What was measured in one tile."""

    fits: tuple[Fit | None, ...]  # by the pair, such as _DATES
    outlines: int
    has_post: bool

    def clear_shift(self, pair: int) -> Floats | None:
        """Returns the shift of a pair, if this tile alone leaves no doubt of it."""
        if not (fit := self.fits[pair]) or (pair != _DATES and self.outlines < _MIN_OUTLINES):
            return None
        return _if_clear(fit.peak(), _CLEAR_FAR, 0 if pair == _DATES else 0.5 / self.outlines)

    def is_decisive(self, has_pre: bool) -> bool:
        """Returns whether each pair that can be matched is in place, or has a clear shift."""
        pairs = [_DATES] if has_pre else []
        if self.outlines >= _MIN_OUTLINES:
            pairs.append(_OUTLINES_TO_PRE if has_pre else _OUTLINES_TO_POST)
        return self.has_post and all(
            (fit := self.fits[each])
            and (self.clear_shift(each) is not None or np.hypot(*fit.peak().shift_m) < _IN_PLACE_M)
            for each in pairs
        )


class Registration:
    """Finds the offsets of each tile when they are first asked for, and remembers them.

    Threads may share it.
    """

    def __init__(
        self,
        post: Imagery,
        pre: Imagery | None,
        footprints: Footprints,
        crops_download: Callable[[Indices], Download] | None = None,
    ) -> None:
        """Remote images are first matched on the `crops_download` of a tile's buildings alone."""
        self._post, self._pre, self._footprints = post, pre, footprints
        self._crops_download = crops_download
        self._tiles = TileIndex(footprints.lon_lat)
        self._tiles_m = self._on_image_m(self._tiles.centres)
        self._sampled_for = self._sample()
        self._sampled = np.setdiff1d(self._sampled_for, [-1])
        self._locks = [threading.Lock() for _ in range(_LOCKS)]
        self._remembered = lru_cache(_CACHED_TILES)(self._measured)
        self._shifts, self._slopes = cache(self._decided), cache(self._fitted_slopes)

    def shifts(self, indices: Indices) -> tuple[Floats, Floats]:
        """Returns each building's offset from its footprint, on the pre and on the post image."""
        found, tiles = np.zeros((len(indices), 4)), self._tiles.of_point[indices]
        for tile in np.unique(tiles).tolist():
            if (sampled := int(self._sampled_for[tile])) < 0:
                continue
            rows = tiles == tile
            found[rows] = shifts = self._shifts(sampled)
            if np.abs(shifts).max() < _MIN_VARYING_M:
                continue
            if (slopes := self._slopes(sampled)) is not None:
                at_m = self._on_image_m(self._footprints.lon_lat[indices[rows]])
                found[rows] += (at_m - self._middle_m(sampled)) @ slopes
            elif self._tiles.counts[tile] >= 2 * _MIN_OUTLINES:  # as at the seam of two images
                found[rows] = self._shifts(tile)
        return found[:, :2], found[:, :2] + found[:, 2:]

    def measured_for(self, indices: Indices) -> Indices:
        """Returns the buildings of the tiles that are measured for these buildings."""
        sampled = self._sampled_for[self._tiles.of_point[indices]]
        return np.flatnonzero(np.isin(self._tiles.of_point, sampled[sampled >= 0]))

    def are_matched(self, indices: Indices) -> Mask:
        """Returns around which buildings the footprints clearly fit an image, at some offset."""
        pairs = (_OUTLINES_TO_PRE, _OUTLINES_TO_POST)
        return np.array(
            [
                tile >= 0 and any(self._evidence(tile).clear_shift(n) is not None for n in pairs)
                for tile in self._sampled_for[self._tiles.of_point[indices]].tolist()
            ],
            bool,
        )

    def _on_image_m(self, lon_lat: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            return np.asarray(self._post.pixels_at(lon_lat) * self._post.pixel_sides_m)

    def _middle_m(self, tile: int) -> Floats:
        members_m = self._on_image_m(self._footprints.lon_lat[self._tiles.members(tile)])
        return np.asarray(members_m.mean(axis=0))

    def _sample(self) -> Indices:
        """Returns the tile that is measured for each tile, or -1 far from the image."""
        margin_m, size_m = TILE_M + REACH_M, self._post.size_px * self._post.pixel_sides_m
        is_near = (self._tiles_m > -margin_m) & (self._tiles_m < size_m + margin_m)
        near, found = np.flatnonzero(is_near.all(axis=1)), np.full(len(is_near), -1)
        counts, wanted = self._tiles.counts[near], len(near)
        if wanted > _SMALL_SCENE_TILES:
            wanted = _MIN_SAMPLE + int(counts.sum()) // _BUILDINGS_PER_SAMPLE
        for group in compact_groups(self._tiles_m[near], counts, wanted):
            found[near[group]] = near[group[counts[group].argmax()]]
        return found

    def _neighbours(self, tile: int, count: int) -> list[int]:
        """Returns the nearest other tiles of the sample, the nearest first."""
        others = self._sampled[self._sampled != tile]
        distances = np.hypot(*(self._tiles_m[others] - self._tiles_m[tile]).T)
        return list(map(int, others[distances.argsort(kind="stable")[:count]]))

    def _fitted_slopes(self, tile: int) -> Floats | None:
        """Returns how the offsets change with each metre, or None if they change unevenly."""
        others = self._neighbours(tile, _SLOPE_TILES)
        distances = np.hypot(*(self._tiles_m[others] - self._tiles_m[tile]).T)
        if not (others := others[: (distances <= 3 * distances[:1]).sum()]):
            return None
        apart_m = np.array([self._middle_m(each) for each in others]) - self._middle_m(tile)
        changes = np.array([self._shifts(each) for each in others]) - self._shifts(tile)
        distances = np.hypot(*apart_m.T)[:, None].clip(TILE_M / 2)
        # Tiles in a line say nothing of the change across it.
        slopes = np.linalg.lstsq(apart_m / distances, changes / distances, rcond=0.3)[0]
        errors = np.abs(apart_m @ slopes - changes)
        is_even = (errors < _MAX_SLOPE_ERROR_M + _MAX_SLOPE_ERROR * distances).all()
        return np.asarray(slopes) if is_even else None

    def _decided(self, tile: int) -> Floats:
        """Returns the shift from the footprints to the pre image, and then from that to post."""
        dates = on_pre = None
        if self._pre:
            dates, on_pre = self._match(tile, _DATES), self._match(tile, _OUTLINES_TO_PRE)
        is_open = dates is None or on_pre is None
        if is_open and (on_post := self._match(tile, _OUTLINES_TO_POST)) is not None:
            if on_pre is None:
                on_pre = on_post - _if_over(dates, _MIN_DATE_SHIFT_M)
            else:
                dates = on_post - on_pre
        return np.r_[_if_over(on_pre, _MIN_FOOTPRINT_SHIFT_M), _if_over(dates, _MIN_DATE_SHIFT_M)]  # type: ignore[no-any-return]

    def _match(self, tile: int, pair: int) -> Floats | None:
        """Returns a pair's shift, or None if neither this tile nor those around it show one."""
        evidence = self._evidence(tile)
        if not (own := evidence.fits[pair]):
            # Without any data, the tile may still stand for others that have some.
            return None if evidence.has_post else self._expected(tile, pair)
        if (found := evidence.clear_shift(pair)) is not None:
            return found
        best = own.peak()
        if np.hypot(*best.shift_m) < _IN_PLACE_M:  # however faint, that is no chance
            return np.zeros(2)
        expected = self._expected(tile, pair)
        near = own.peak(np.zeros(2) if expected is None else expected, _NEAR_M)
        if np.hypot(*near.shift_m) < _IN_PLACE_M and near.height > _CLEAR_NEAR / 2:
            return np.zeros(2)
        # With nothing to go by, a near house is no likelier than a far one that fits better.
        found = _if_clear(near, max(_CLEAR_NEAR, 0.9 * best.height * (expected is None)))
        return expected if found is None else found

    def _expected(self, tile: int, pair: int) -> Floats | None:
        """Returns the shift of the nearest tile with a clear one, or else of them all together."""
        around = [self._evidence(tile)]
        for other in self._neighbours(tile, _POOLED_TILES):
            around.append(self._evidence(other))
            if (found := around[-1].clear_shift(pair)) is not None:
                return found
        fits = [fit for each in around if (fit := each.fits[pair])]
        outlines = sum(each.outlines for each in around if each.fits[pair])
        if len(fits) < 2 or (pair != _DATES and outlines < 2 * _MIN_OUTLINES):
            return None
        return _if_clear(Fit.pooled(fits).peak(), _CLEAR_FAR)

    def _evidence(self, tile: int) -> _Evidence:
        with self._locks[tile % _LOCKS]:  # so that no two threads measure the same tile
            return self._remembered(tile)

    def _measured(self, tile: int) -> _Evidence:
        centre, members = self._window(tile)
        if self._crops_download and (needed := self._crops_download(members)).ranges:
            with limited_to(needed):
                evidence = self._matched(centre, members)
            if evidence.is_decisive(bool(self._pre)):
                return evidence
        return self._matched(centre, members)

    def _matched(self, centre: Floats, members: Indices) -> _Evidence:
        post = image_edges(self._post, centre)
        pre = image_edges(self._pre, centre) if self._pre else None
        members, outlines = members[~self._footprints.are_points(members)], None
        if len(members):
            polygons = self._footprints.polygons(members)
            frame = self._footprints.projection.frames(centre[None], centres(polygons[:1])[:, 0])
            outlines = outline_edges(polygons, frame)
        fits = Fit.of(pre, post), Fit.of(outlines, pre), Fit.of(outlines, post)
        return _Evidence(fits, len(members), post is not None)

    def _window(self, tile: int) -> tuple[Floats, Indices]:
        """Returns the middle of the ground to match for a tile, and the footprints on it."""
        members, lon_lat = self._tiles.members(tile), self._footprints.lon_lat
        if np.ptp(self._on_image_m(lon_lat[members]), axis=0).max() > TILE_M / 2:
            return self._tiles.centres[tile], members
        # A small group may lie at the tile's border, and its offset lead out of the tile.
        centre = (lon_lat[members].min(axis=0) + lon_lat[members].max(axis=0)) / 2
        centre_m = self._on_image_m(centre[None])
        around = np.flatnonzero((np.abs(self._tiles_m - centre_m) < 1.2 * TILE_M).all(axis=1))
        others = np.concatenate([members[:0], *map(self._tiles.members, around.tolist())])
        is_inside = (np.abs(self._on_image_m(lon_lat[others]) - centre_m) < TILE_M / 2).all(axis=1)
        return centre, others[is_inside]


def _if_clear(peak: Peak, height: float, more_lead: float = 0) -> Floats | None:
    return peak.shift_m if peak.height >= height and peak.lead >= _CLEAR_LEAD + more_lead else None


def _if_over(shift_m: Floats | None, least_m: float) -> Floats:
    return np.zeros(2) if shift_m is None or np.hypot(*shift_m) < least_m else shift_m
