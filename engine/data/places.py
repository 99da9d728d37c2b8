"""Groups neighbouring buildings, so that a split by place keeps them together."""

from __future__ import annotations

import numpy as np

from ..windows import Floats

BLOCK_M = 200
_METRES_PER_DEGREE = 111_200


def place_names(lon_lat: Floats) -> list[str]:
    """The name of the square block that holds each point."""
    degrees = BLOCK_M / _METRES_PER_DEGREE
    rows = lon_lat[:, 1] // degrees
    columns = lon_lat[:, 0] * np.cos(np.radians(rows * degrees)) // degrees
    return [f"{row:.0f}/{column:.0f}" for row, column in zip(rows, columns)]
