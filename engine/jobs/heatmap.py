"""Maps how unusual the ground of a raster looks, and ranks the hotspots."""

from __future__ import annotations

from contextlib import closing
from itertools import starmap
from pathlib import Path

import shapely
from pyproj import CRS

from ...models.checkpoint import load_anomaly_model
from ...spec.errors import UserError
from ...spec.jobs.anomaly import HeatmapArguments, HeatmapResults
from ...spec.style import heat_style, hotspot_style
from ..anomaly.hazard import open_hazard, ranking
from ..anomaly.heat_raster import heat_raster
from ..anomaly.heatmap import heatmap_of
from ..geometry.affines import Affines
from ..inference.device_choice import choose_device
from ..inference.imagery_checks import accepted, describe_problems, problems_on_ground
from ..inference.predictor import Predictor
from ..inference.regions import Regions, regions_of
from ..io.rasters.imagery import open_imagery
from ..io.scenes import raster_source
from ..io.vectors.areas import read_area
from ..io.vectors.output import NewFeatures, layer_output
from ..runtime.outputs import staged_files
from ..runtime.progress import Progress
from .inputs import provenance_of

# Shares of the image's area that can be seen.
_MIN_SEEN, _MIN_SEEN_WITHOUT_WARNING = 0.02, 0.99


def run(arguments: HeatmapArguments, progress: Progress) -> HeatmapResults:
    destination = Path(arguments.output)
    layer_path = arguments.hotspots or destination.with_name(f"{destination.stem}_hotspots.gpkg")
    source = raster_source(arguments.image)
    area = read_area(arguments.area) if arguments.area else None
    with (
        staged_files(destination) as (raster_path,),
        layer_output(Path(layer_path)) as layer,
        open_hazard(arguments.hazard, progress) as hazard,
        open_imagery(source) as imagery,
    ):
        checkpoint = load_anomaly_model(arguments.model)
        thresholds = checkpoint.network.thresholds
        if checkpoint.network.architecture.score == "mean":
            progress.warn(
                "This model learned from whole pictures, so its heat marks damage only roughly. "
                f"It takes each to be {checkpoint.crop_rule.min_m:g} m wide."
            )
        for note in imagery.notes:
            progress.warn(note)
        rule = checkpoint.crop_rule
        imagery.area_download(area, rule.min_m, rule.size_px).announce(progress)
        problems = accepted(
            problems_on_ground(imagery, checkpoint, area), arguments.skipped_checks, progress
        )
        predictor = Predictor(
            checkpoint, choose_device(arguments.device, progress, checkpoint), progress
        )
        heatmap = heatmap_of(imagery, rule, predictor, area)
        provenance = provenance_of(
            arguments.model,
            {"Image": imagery.title, "Image date": str(imagery.date or "not recorded")}
            | describe_problems(problems),
            area,
        )
        style = heat_style(thresholds.display_low, thresholds.display_high)
        with (
            heat_raster(raster_path, heatmap, imagery.crs, style, provenance) as write,
            closing(heatmap.blocks(progress.part(0, 0.9))) as blocks,
        ):
            hotspots = Regions.join(regions_of(starmap(write, blocks), thresholds.heat))
            _report_hidden(imagery.title, heatmap.seen_m2, heatmap.hidden_m2, progress)
        shapes = Affines.of(heatmap.transform).apply(shapely.simplify(hotspots.shapes, 1))
        columns = ranking(
            hotspots.sums * heatmap.pixel_m2, shapes, CRS(imagery.crs), hazard, progress
        )
        columns["peak"] = hotspots.peaks.round(2).tolist()
        columns["area_m2"] = (shapely.area(hotspots.shapes) * heatmap.pixel_m2).round().tolist()
        progress.check()
        found = NewFeatures(shapes, "Polygon", imagery.crs, columns).sorted_by("rank")
        layer.create(found, hotspot_style(), provenance)
    return HeatmapResults(
        outputs={"OUTPUT": arguments.output, "HOTSPOTS": str(layer_path)},
        styles={"HOTSPOTS": hotspot_style()},
        provenance=provenance,
        searched_km2=heatmap.seen_m2 / 1e6,
        obscured_km2=heatmap.hidden_m2 / 1e6,
        hotspot_count=len(shapes),
    )


def _report_hidden(title: str, searched_m2: float, hidden_m2: float, progress: Progress) -> None:
    """Refuses an image that shows no ground. On the map, hidden ground looks like quiet ground."""
    if not searched_m2 + hidden_m2:
        raise UserError(f"The image '{title}' is all no-data in this area. Choose another.")
    share = searched_m2 / (searched_m2 + hidden_m2)
    if share < _MIN_SEEN:
        raise UserError(
            f"The image '{title}' shows almost no ground: cloud, smoke or shadow hides it, or it "
            "is blank. Choose a clearer image."
        )
    if share < _MIN_SEEN_WITHOUT_WARNING:
        progress.warn(
            f"Cloud, smoke or shadow hides {1 - share:.0%} of '{title}'. That ground was not "
            "searched, and may be damaged too."
        )
