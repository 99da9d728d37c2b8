"""Counts a damage layer's buildings and people by zone, and writes the deliverables."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import shapely

from ...spec.fields import IMAGE_ID, PROBABILITY_FIELDS
from ...spec.grades import GRADES
from ...spec.jobs.summarize import SummarizeArguments, SummarizeResults, describe_verification
from ...spec.provenance import AREA, read_provenance
from ...spec.situation import Situation, describe_dates, key_total
from ...spec.stored_totals import StoredTotals, with_totals
from ...spec.style import zone_style
from ..damage.columns import classes_in, grades_in, probabilities_in
from ..geometry.projections import LON_LAT
from ..geometry.shapes import Shapes
from ..io.rasters.imagery import open_imagery
from ..io.rasters.source import RasterSource
from ..io.vectors.layers import Layer, read_layer
from ..io.vectors.output import LayerOutput, NewFeatures, layer_output
from ..reports.export import Export
from ..reports.situation import describe_situation
from ..review.reviewed_layer import NO_BUILDING, REVIEW_FIELDS, ReviewedLayer
from ..runtime.outputs import staged_files
from ..runtime.progress import Progress
from ..totals.buildings import CountedBuildings
from ..totals.population import share_population
from ..totals.summary import Summary
from ..totals.uses import NAME, USE_FIELDS
from ..totals.zones import Zones, hexagon_zones, members, read_zones
from ..types import Columns

_PROBABILITIES = [each.name for each in PROBABILITY_FIELDS]
_OPTIONAL_FIELDS = (*REVIEW_FIELDS, *_PROBABILITIES, "dmg_image", NAME, *USE_FIELDS)


def run(arguments: SummarizeArguments, progress: Progress) -> SummarizeResults:
    files = [arguments.report, arguments.workbook, arguments.kmz]
    if is_kmz := (arguments.export or "").lower().endswith(".kmz"):
        files.append(arguments.export)
    with ExitStack() as stack:
        report, workbook, *kmz_files = stack.enter_context(staged_files(*files))
        output, exported = stack.enter_context(layer_output(arguments.output)), None
        if arguments.export and not is_kmz:
            exported = stack.enter_context(layer_output(arguments.export))
        imagery = None
        if report and (image := arguments.image):
            source = RasterSource(image.names, image.crs, bands=image.bands)
            imagery = stack.enter_context(open_imagery(source))
        elif report:
            progress.log("The report's map has no imagery. To show it, give IMAGE.")
        summary, zones, situation = _compute(arguments, progress.part(0, 0.6))
        buildings, layer = summary.buildings, summary.buildings.reviewed.layer
        export, provenance = Export(summary, situation, arguments), _provenance(layer, situation)
        styles = {
            "OUTPUT": _zone_style(situation, zones, layer),
            "EXPORT": "" if is_kmz else export.style(layer.footprints().is_layer_of_points),
        }
        # These libraries take a while to load, and a run may need none of them.
        if report:
            from ..reports.situation_page import write_situation_page

            write_situation_page(report, situation, buildings, zones, imagery)
        if workbook:
            from ..reports.workbook import write_workbook

            write_workbook(workbook, situation)
        for path in filter(None, kmz_files):
            from ..reports.kmz import write_kmz

            write_kmz(path, buildings, situation, export.words, progress.part(0.7, 0.9))
        progress.check()
        _write_zones(output, zones, summary, layer.crs, styles["OUTPUT"], provenance)
        if exported:
            exported.write(layer, export.columns(zones), styles["EXPORT"], provenance)
    outputs = {"OUTPUT": arguments.output, "REPORT": arguments.report, "EXPORT": arguments.export}
    totals = summary.whole.totals
    ends = np.dstack([totals.estimate, totals.low, totals.high])[0].tolist() if totals else []
    return SummarizeResults(
        outputs | {"WORKBOOK": arguments.workbook, "KMZ": arguments.kmz},
        styles,
        provenance,
        graded=summary.whole.graded[0].tolist(),
        not_assessed=situation["whole"]["not_assessed"],
        ungraded=summary.ungraded,
        not_buildings=buildings.number_of(NO_BUILDING),
        verification=summary.verification,
        intervals=ends[: len(GRADES)],
        situation=situation,
    )


def _compute(arguments: SummarizeArguments, progress: Progress) -> tuple[Summary, Zones, Situation]:
    """Makes all the figures, and tells the analyst what limits them."""
    counting, zones, population = arguments.counting, None, None
    if arguments.zones:
        zones = read_zones(arguments.zones, arguments.zone_field, arguments.zone_code_field)
    fields = list(filter(None, ["damage", counting.breakdown_field]))
    layer = read_layer(arguments.input, fields, _OPTIONAL_FIELDS)
    if not arguments.export:  # only the export needs the table, which takes much memory
        layer = replace(layer, table=None)
    model_classes, area = classes_in(probabilities_in(layer)), _analysed_area(layer)
    reviewed = ReviewedLayer.read(layer, arguments.reviews, arguments.carry_over, progress)
    progress.check()
    buildings = CountedBuildings.of(reviewed, counting.min_area_m2)
    for name in {IMAGE_ID, *_PROBABILITIES} - set(fields):  # also large, and no longer needed
        layer.columns.pop(name, None)
    zones = zones or hexagon_zones(reviewed.footprints, reviewed.lon_lat)
    inside = members(zones.shapes, reviewed.lon_lat)
    progress.check()
    if arguments.population:
        population = share_population(
            arguments.population, buildings, zones.shapes, area, progress.part(0.4, 0.9)
        )
    summary = Summary(buildings, inside, population)
    situation = describe_situation(summary, zones, area, model_classes, arguments.heading, counting)
    for caution in situation["cautions"]:
        progress.warn(caution)
    tell = progress.log if summary.verification["verified"] else progress.warn
    tell(describe_verification(summary.verification))
    return summary, zones, situation


def _analysed_area(layer: Layer) -> Shapes | None:
    text = read_provenance(layer.description).get(AREA)
    area = shapely.from_wkt(text, on_invalid="ignore")  # a user can edit the metadata
    return Shapes(shapely.to_wkb([area]), LON_LAT, "the area") if area else None


def _provenance(layer: Layer, situation: Situation) -> dict[str, str]:
    """Returns the metadata of the layers that are written."""
    found = {
        **read_provenance(layer.description),
        "Title": situation["title"],
        **describe_dates(situation),
        **situation["sources"],
        "Totals": situation["checking"],
        "Cautions": " ".join(situation["cautions"]),
    }
    return {name: text for name, text in found.items() if text}


def _zone_style(situation: Situation, zones: Zones, layer: Layer) -> str:
    grades = grades_in(layer)
    counts = [int((grades == grade).sum()) for grade in range(len(GRADES))]
    totals = StoredTotals(situation=situation, are_hexagons=not zones.layer, layer_grades=counts)
    return with_totals(zone_style(key_total(situation["whole"])["grades"]), totals)


def _write_zones(
    output: LayerOutput,
    zones: Zones,
    summary: Summary,
    crs: str,
    style: str,
    provenance: dict[str, str],
) -> None:
    codes = [each or None for each in zones.codes]
    columns = Columns(zone_name=zones.names, zone_code=codes) | summary.zones.columns()
    if zones.layer:
        output.write(zones.layer, columns, style, provenance)
    else:
        shapes = shapely.from_wkb(zones.shapes.wkb)
        output.create(NewFeatures(shapes, "Polygon", crs, columns), style, provenance)
