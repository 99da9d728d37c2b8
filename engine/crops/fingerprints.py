"""Fingerprints that tell whether two images show a building in the same acquisition.

A fingerprint holds the brightness of a few squares of ground around the building. The squares lie
on one grid for the whole world, so they do not depend on the image's extent, CRS or pixel size,
nor on the exact footprint. Copies of one acquisition have the same pattern of light and dark.
Another day has other shadows, another viewing angle and other plants.

The fingerprints are stored in damage layers and review files, so their form must never change.
"""

from __future__ import annotations

import hashlib
import string
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..geometry.affines import Affines
from ..types import Floats, Indices

if TYPE_CHECKING:  # comparing fingerprints needs no rasterio, which is slow to load
    from ..io.rasters.imagery import Imagery

_SQUARES, _SQUARE_M, _SAMPLES_PER_SQUARE = 6, 4.0, 4
FINGERPRINT_PX = _SQUARES * _SAMPLES_PER_SQUARE
# One character each: the grid's column and row, the contrast, and each square's brightness.
FINGERPRINT = np.dtype(f"S{3 + _SQUARES**2}")
_ALPHABET = np.frombuffer(f"_{string.digits}{string.ascii_letters}.".encode(), np.uint8)
_LEVELS, _UNSEEN = len(_ALPHABET), 0
_CONTRAST_STEP = 4  # grey levels
_METRES_PER_DEGREE = 111_200
_GREEN = 1
_MIN_SHARED_SQUARES, _MIN_CONTRAST, _MAX_CONTRAST_RATIO = 15, 10, 6


def _grid(lon_lat: Floats) -> tuple[Floats, Floats]:
    """Returns the grid's nearest corner to each point, and the way there in metres."""
    lon, lat = lon_lat.T
    metres = np.c_[lon * np.cos(np.radians(lat.round())), lat] * _METRES_PER_DEGREE
    corners = (metres / _SQUARE_M).round()
    return corners, corners * _SQUARE_M - metres


def fingerprint_windows(lon_lat: Floats) -> Affines:
    """Returns the window to sample for each building, in metres east and north of it."""
    side = _SQUARES * _SQUARE_M
    square = Affines.of((side, 0, -side / 2, 0, side, -side / 2, 0, 0, 1))
    return Affines.moving(_grid(lon_lat)[1]) @ square


def fingerprints_of(pixels: NDArray[np.uint8], lon_lat: Floats) -> NDArray[np.bytes_]:
    """Returns the fingerprints of `fingerprint_windows` that were sampled at FINGERPRINT_PX."""
    shape = (len(pixels), _SQUARES, _SAMPLES_PER_SQUARE, _SQUARES, _SAMPLES_PER_SQUARE)

    def by_square(values: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(values.reshape(shape).sum(2, np.float32).sum(3).reshape(len(pixels), -1))

    is_seen = by_square(pixels.max(axis=1) == 0) <= 1
    brightness = by_square(pixels[:, _GREEN]) / _SAMPLES_PER_SQUARE**2
    darkest = brightness.min(axis=1, where=is_seen, initial=255, keepdims=True)
    contrast = (brightness.max(axis=1, where=is_seen, initial=0, keepdims=True) - darkest).clip(0)
    levels = 1 + (brightness - darkest) / contrast.clip(1) * (_LEVELS - 2)
    numbers = np.c_[
        _grid(lon_lat)[0] % _LEVELS,
        (contrast / _CONTRAST_STEP).clip(max=_LEVELS - 1),
        np.where(is_seen, levels, _UNSEEN),
    ]
    return np.ascontiguousarray(_ALPHABET[numbers.round().astype(int)]).view(FINGERPRINT)[:, 0]


def image_key(imagery: Imagery) -> str:
    """Returns a short name for this form of an image, with its date if that is known."""
    digest = hashlib.sha256(imagery.sample.tobytes() + imagery.size_px.astype("<i8").tobytes())
    return f"{digest.hexdigest()[:8]}:{imagery.date or ''}"


def image_ids(key: str, fingerprints: NDArray[np.bytes_]) -> list[str]:
    """Returns the values of the field `dmg_img_id`."""
    return [f"{key}:{each.decode()}" for each in fingerprints.tolist()]


@dataclass(frozen=True)
class Fingerprints:
    """Decoded fingerprints. A missing or damaged one shows no square."""

    corners: Indices  # (building, column or row)
    contrast: Floats
    levels: Floats  # (building, row, column), with NaN where a square is not seen

    @staticmethod
    def of(ids: Sequence[str | None]) -> Fingerprints:
        """Decodes values of `dmg_img_id`."""
        texts = (str(each).rpartition(":")[2].encode() for each in ids)
        whole = [each if len(each) == FINGERPRINT.itemsize else b"" for each in texts]
        number_of = np.zeros(256, np.intp)
        number_of[_ALPHABET] = np.arange(_LEVELS)
        numbers = number_of[np.array(whole, FINGERPRINT).view(np.uint8)]
        numbers = numbers.reshape(len(ids), FINGERPRINT.itemsize)
        levels = np.where(numbers[:, 3:] == _UNSEEN, np.nan, numbers[:, 3:])
        contrast = numbers[:, 2].astype(np.float64) * _CONTRAST_STEP
        return Fingerprints(numbers[:, :2], contrast, levels.reshape(-1, _SQUARES, _SQUARES))

    @property
    def seen_share(self) -> Floats:
        return np.asarray(np.isfinite(self.levels).mean(axis=(1, 2)))

    def similarity(self, other: Fingerprints) -> Floats:
        """Returns the correlation of each pair, or NaN where they share too little to tell."""
        offsets = (self.corners - other.corners + _LEVELS // 2) % _LEVELS - _LEVELS // 2
        columns, rows = (offsets.T[..., None] + np.arange(_SQUARES)).clip(-1, _SQUARES)
        padded = np.pad(other._inner_levels(), ((0, 0), (0, 1), (0, 1)), constant_values=np.nan)
        aligned = padded[np.arange(len(rows))[:, None, None], rows[..., None], columns[:, None]]
        pair = np.stack([self._inner_levels(), aligned]).reshape(2, len(rows), _SQUARES**2)
        is_shared = np.isfinite(pair).all(axis=0)
        shared = is_shared.sum(axis=1)
        means = pair.sum(axis=2, where=is_shared) / shared.clip(1)
        first, second = np.where(is_shared, pair - means[..., None], 0)
        norms = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
        correlation = (first * second).sum(axis=1) / norms.clip(1e-9)
        low, high = np.sort([self.contrast, other.contrast], axis=0)
        correlation[high > _MAX_CONTRAST_RATIO * low.clip(_CONTRAST_STEP)] = 0  # as under cloud
        can_tell = (shared >= _MIN_SHARED_SQUARES) & (high >= _MIN_CONTRAST)
        return np.where(can_tell, correlation, np.nan)

    def _inner_levels(self) -> Floats:
        """Leaves out the squares beside unseen ones, which an image's edge may have darkened."""
        padded = np.pad(self.levels, ((0, 0), (1, 1), (1, 1)))
        beside = (
            padded[:, :-2, 1:-1] + padded[:, 2:, 1:-1] + padded[:, 1:-1, :-2] + padded[:, 1:-1, 2:]
        )
        return np.where(np.isnan(beside), np.nan, self.levels)
