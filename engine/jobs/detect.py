"""Finds the outlines of the buildings on an image."""

from __future__ import annotations

import shapely

from ...models.checkpoint import load_building_model
from ...spec.jobs.detect import DetectArguments, DetectResults
from ...spec.provenance import FOOTPRINTS, describe_detected
from ...spec.style import outline_style
from ..buildings.detection import detect_buildings
from ..inference.device_choice import choose_device
from ..inference.imagery_checks import accepted, describe_problems, problems_on_ground
from ..io.rasters.imagery import open_imagery
from ..io.scenes import raster_source
from ..io.vectors.areas import read_area
from ..io.vectors.output import NewFeatures, layer_output
from ..runtime.progress import Progress
from .inputs import provenance_of


def run(arguments: DetectArguments, progress: Progress) -> DetectResults:
    with layer_output(arguments.output) as output:
        area = read_area(arguments.area) if arguments.area else None
        checkpoint = load_building_model(arguments.model)
        device = choose_device(arguments.device, progress, checkpoint)
        with open_imagery(raster_source(arguments.image)) as imagery:
            for note in imagery.notes:
                progress.warn(note)
            rule = checkpoint.crop_rule
            imagery.area_download(area, rule.min_m, rule.size_px).announce(progress)
            problems = accepted(
                problems_on_ground(imagery, checkpoint, area), arguments.skipped_checks, progress
            )
            found = detect_buildings(imagery, checkpoint, device, progress.part(0, 0.97), area)
            about = {"Image": imagery.title, "Image date": str(imagery.date or "not recorded")}
        about[FOOTPRINTS] = describe_detected(f"the image {imagery.title}")
        if not len(found.wkb):
            progress.warn(f"No building was found on '{imagery.title}'.")
        provenance = provenance_of(arguments.model, about | describe_problems(problems), area)
        columns = {"score": found.scores.round(3).tolist()}
        features = NewFeatures(shapely.from_wkb(found.wkb), "Polygon", imagery.crs, columns)
        output.create(features, outline_style(), provenance)
    styles = {"OUTPUT": outline_style()}
    return DetectResults(
        {"OUTPUT": arguments.output}, styles, provenance, len(found.wkb), found.searched_km2
    )
