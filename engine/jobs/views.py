"""For the panel: pictures of some buildings, before and after, large enough to judge."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyogrio.raw
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj import CRS

from ...spec.errors import UserError
from ...spec.jobs.panel import ViewsArguments, ViewsResults
from ..geometry.footprints import Footprints
from ..geometry.grids import TILE_M
from ..io.scenes import raster_sources
from ..review.pictures import Framing, OpenImages, cut_pictures
from ..runtime.progress import Progress

_images = OpenImages()


def run(arguments: ViewsArguments, progress: Progress) -> ViewsResults:
    """Returns a view of each building."""
    ids, footprints = _with_neighbours(arguments.input, arguments.ids)
    is_wanted = np.isin(ids, arguments.ids)
    wanted, found = np.flatnonzero(is_wanted & footprints.is_usable if ids else is_wanted), {}
    if len(wanted):
        framing = Framing(arguments.min_width_m, arguments.context, arguments.max_size_px)
        with _images.of(*raster_sources(arguments.images.post, arguments.images.pre)) as images:
            found = cut_pictures(images, footprints, wanted, framing, progress)
    views = {ids[index]: view for index, view in found.items()}
    return ViewsResults({}, [views.get(each, {}) for each in arguments.ids])


def _with_neighbours(source: str, wanted: list[int]) -> tuple[list[int], Footprints]:
    """Co-registration needs the neighbours to put an outline on the roof that the model graded."""
    path, _, name = source.partition("|layername=")

    def read(**choice: Any) -> tuple[list[int], Footprints]:
        meta, ids, wkb, _ = pyogrio.raw.read(path, name, columns=[], return_fids=True, **choice)
        return ids.tolist(), Footprints(wkb, CRS(meta["crs"]), name, keeps_duplicates=True)

    try:
        ids, own = read(where=f"rowid IN ({', '.join(str(int(each)) for each in wanted)})")
        if not (ids and own.is_usable.any()):
            return ids, own
        frames = own.projection.frames(own.lon_lat[own.is_usable])
        shapes = shapely.envelope(shapely.from_wkb(own.wkb[own.is_usable]))
        reach = TILE_M * frames.side_lengths.max(axis=1)
        return read(mask=shapely.union_all(shapely.buffer(shapes, reach, join_style="mitre")))
    except (DataSourceError, DataLayerError) as error:
        raise UserError(f"Cannot read the layer '{name}' ({error}). Run Assess again.") from error
