"""For the panel: counts how much imagery a job will download. It reads only headers and samples."""

from __future__ import annotations

from contextlib import ExitStack

import numpy as np

from ...models.checkpoint import load_checkpoint
from ...models.damage.network import DamageNetwork
from ...spec.catalogue import BUILDING_MODELS
from ...spec.jobs.downloads import EstimateArguments, EstimateResults
from ..crops.extraction import CropExtractor
from ..crops.resampling import reduction
from ..geometry.areas import Area
from ..geometry.footprints import Footprints
from ..inference.sliding_window import window_download
from ..io.rasters.imagery import open_imagery
from ..io.vectors.areas import read_area, rows_in
from ..io.vectors.layers import read_layer
from ..runtime.progress import Progress
from .inputs import raster_sources


def run(arguments: EstimateArguments, progress: Progress) -> EstimateResults:
    model = load_checkpoint(arguments.model)
    area, rule = read_area(arguments.area) if arguments.area else None, model.crop_rule
    with ExitStack() as stack:
        after, before = raster_sources(arguments.images.post, arguments.images.pre)
        post = stack.enter_context(open_imagery(after))
        pre = stack.enter_context(open_imagery(before)) if before else None
        progress.check()
        if not isinstance(model.network, DamageNetwork):
            download = window_download(post, rule, area)
        elif arguments.footprints:
            footprints = _footprints(arguments.footprints, area)
            compared = pre if model.network.architecture.uses_pre else None
            extractor = CropExtractor(post, compared, footprints, rule)
            download = extractor.download(np.flatnonzero(footprints.is_usable))
        else:  # the buildings may be anywhere, and are detected first
            step = reduction(np.array(rule.min_m / rule.size_px / post.pixel_m))
            download = post.area_download(area, rule.min_m / 2, float(step))
            if pre:
                detector = load_checkpoint(BUILDING_MODELS[0])
                download += window_download(pre, detector.crop_rule, area)
        return EstimateResults({}, download.missing_bytes, download.total_bytes)


def _footprints(source: str, area: Area | None) -> Footprints:
    layer = read_layer(source)
    return (layer.take(rows_in(area, layer)) if area else layer).footprints()
