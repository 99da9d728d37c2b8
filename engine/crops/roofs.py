"""Looks for roofs with the bundled `buildings` network, whichever model grades them."""

from __future__ import annotations

import threading
from functools import cache

import numpy as np
import shapely
import torch
from torch import Tensor

from ...models.buildings.network import FOOTPRINT, BuildingNetwork
from ...models.checkpoint import load_building_model
from ...models.crops import Crops
from ...models.folding import folded
from ...models.fusion import fuse_convolutions
from ...spec.cards import BUNDLED_FOLDER
from ..runtime.devices import has_fast_bfloat16
from ..types import Floats, Geometries, Mask

PIXEL_M = 0.5  # what the network learned from
_OUTLINE_POINTS, _FAINT_EDGE = 40, 40.0
_BESIDE_PX = np.array([-1.5, 0, 1.5])  # an outline is seldom drawn exactly on the roof's edge
# About one real building in twenty shows less of its outline. Only those need the network.
_CLEAR_OUTLINE = 0.032
# The highest probability inside a footprint, so that any visible part of a roof counts.
MIN_ROOF = 0.05
_BATCH = 16
_loading = threading.Lock()


def empty_footprints(pictures: Tensor, masks: Tensor, outlines: Geometries, among: Mask) -> Mask:
    """Returns the footprints of `among` on which neither the outline nor any roof shows.

    The pictures are crops of about 0.5 m, and the outlines lie in their unit squares.
    """
    is_empty = among & (_outline_contrast(pictures.cpu(), outlines) < _CLEAR_OUTLINE)
    for rows in torch.from_numpy(np.flatnonzero(is_empty)).split(_BATCH) if is_empty.any() else ():
        inside = masks[rows].cpu()[:, 0] > 0
        peaks = (roof_maps(pictures[rows].cpu())[:, FOOTPRINT] * inside).amax((1, 2))
        is_empty[rows.numpy()] = ((peaks < MIN_ROOF) & inside.flatten(1).any(dim=1)).numpy()
    return np.asarray(is_empty)


@torch.no_grad()
def roof_maps(pictures: Tensor) -> Tensor:
    """Returns the network's maps of pictures whose sides are multiples of 16 px."""
    with _loading:
        network = _network()
    return network.logits(pictures).sigmoid()


@cache
def _network() -> BuildingNetwork:
    network = load_building_model(str(BUNDLED_FOLDER / "buildings.safetensors")).network
    network = folded(network, Crops.noise(1, 32))
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    if has_fast_bfloat16():
        network.use_bfloat16()
    fuse_convolutions(network, Crops.noise(1, 96))
    return network


def _outline_contrast(pictures: Tensor, outlines: Geometries) -> Floats:
    """Returns from -1 to 1 how much more each picture changes across its outline than along it."""
    size_px, pixels = pictures.shape[-1], pictures.numpy()
    xy, owner = shapely.get_coordinates(outlines, return_index=True)
    corners = xy @ (size_px, 1j * size_px)
    walls = np.diff(corners) * (np.diff(owner) == 0)
    ends = np.abs(walls).cumsum()
    lengths = np.bincount(owner[:-1], np.abs(walls), len(outlines))
    at = lengths.cumsum()[:, None] - lengths[:, None] * np.linspace(0.01, 0.99, _OUTLINE_POINTS)
    wall = ends.searchsorted(at).clip(max=len(walls) - 1)
    along = walls[wall] / (np.abs(walls[wall]) + 1e-9)
    points = corners[wall + 1] - along * (ends[wall] - at)
    steps_px = np.array([1j, -1j, 1, -1])[:, None] + 1j * _BESIDE_PX
    probes = points + along * steps_px[..., None, None]
    rows, columns = (each.astype(int).clip(0, size_px - 1) for each in (probes.imag, probes.real))
    colours = pixels[np.arange(len(outlines))[:, None], :, rows, columns].astype(np.float32)
    steps = colours[::2] - colours[1::2]
    across, lengthwise = np.einsum("...c,...c", steps, steps)
    contrasts = (across - lengthwise) / (across + lengthwise + _FAINT_EDGE**2)
    return np.asarray(contrasts.mean(axis=(0, 2)))
