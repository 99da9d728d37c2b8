"""For the panel: counts how much imagery a job will download. It reads only headers and samples."""

from __future__ import annotations

from contextlib import ExitStack

import numpy as np

from ...spec.cards import read_description
from ...spec.jobs.downloads import EstimateArguments, EstimateResults
from ..geometry.areas import Area
from ..io.rasters.imagery import Imagery, open_imagery
from ..io.scenes import raster_sources
from ..io.vectors.areas import read_area, rows_in
from ..io.vectors.layers import read_layer
from ..runtime.progress import Progress
from ..runtime.remote_file import Download


def run(arguments: EstimateArguments, progress: Progress) -> EstimateResults:
    area = read_area(arguments.area) if arguments.area else None
    with ExitStack() as stack:
        after, before = raster_sources(arguments.images.post, arguments.images.pre)
        post = stack.enter_context(open_imagery(after))
        pre = stack.enter_context(open_imagery(before)) if before else None
        progress.check()
        if arguments.footprints:
            download = _for_crops(arguments.model, arguments.footprints, area, post, pre)
        else:
            description = read_description(arguments.model)
            window_m, size_px = (description["crop_rule"][each] for each in ("min_m", "size_px"))
            # Crops take an overview that is up to a third coarser. PRE is searched for buildings.
            is_cropped = description["task"] == "damage"
            download = post.area_download(
                area, window_m, size_px * 3 // 4 if is_cropped else size_px
            )
            download += pre.area_download(area, window_m, size_px) if pre else Download()
        return EstimateResults({}, download.missing_bytes, download.total_bytes)


def _for_crops(
    model: str, source: str, area: Area | None, post: Imagery, pre: Imagery | None
) -> Download:
    # These load torch, which the list of a catalog's scenes should not wait for.
    from ...models.checkpoint import load_damage_model
    from ..crops.extraction import CropExtractor

    checkpoint, layer = load_damage_model(model), read_layer(source)
    footprints = (layer.take(rows_in(area, layer)) if area else layer).footprints()
    compared = pre if checkpoint.network.architecture.uses_pre else None
    extractor = CropExtractor(post, compared, footprints, checkpoint.crop_rule)
    return extractor.download(np.arange(len(footprints)))
