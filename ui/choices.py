"""Guesses which layers an assessment needs, and finds what is wrong with them before it runs."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateTransform,
    QgsFeatureRequest,
    QgsMapLayer,
    QgsProject,
    QgsRasterLayer,
    QgsUnitTypes,
    QgsVectorLayer,
)

from ..algorithms.compat import TransformError
from ..algorithms.fetching import metres_per_unit
from ..algorithms.rasters import overrides
from ..spec.cards import damaged, read_description
from ..spec.catalogue import COARSEST_PIXEL_M
from ..spec.dates import date_in
from ..spec.errors import UserError
from .images import Image, day_of
from .inputs import Inputs, MadeFor
from .layers import role_of
from .workspace import Origin

_BEFORE = re.compile(r"(?<![a-z])(pre(?![a-z])|pre.?(event|disaster)|before|avant|antes|vorher)")
_AFTER = re.compile(
    r"(?<![a-z])(post(?![a-z])|post.?(event|disaster)|after|apr[eè]s|despu[eé]s|nachher)"
)
_BUILDINGS = re.compile(r"build|footprint|b[aâ]timent|edifici|geb[aä]ude|osm")
_SAMPLED_POLYGONS, _MAX_BUILDING_M = 5, 200


def layer_date(layer: QgsMapLayer) -> date | None:
    """Returns the day on which an image was taken, from its tags or its name."""
    tagged = re.search(
        r"ACQUISITION\w*=([^<]*)", layer.dataProvider().htmlMetadata(), re.IGNORECASE
    )
    texts = (tagged[1] if tagged else "", layer.name(), Path(layer.source()).name)
    return next(filter(None, map(date_in, texts)), None)


def is_photograph(layer: QgsMapLayer) -> bool:
    """Whether the layer may be one of her images, and not a raster that the panel made."""
    is_own = bool(role_of(layer)) or "heatmap" in layer.name().lower()
    return isinstance(layer, QgsRasterLayer) and layer.isValid() and not is_own


def guess(layers: Sequence[QgsMapLayer], area: QgsVectorLayer | None) -> dict[str, Any]:
    """Returns the likely POST, PRE and FOOTPRINTS, by the layers' names and then their dates."""
    layers = [each for each in layers if each.isValid() and each is not area and not role_of(each)]
    images = list(filter(is_photograph, layers))
    dated = sorted(filter(layer_date, images), key=lambda each: layer_date(each) or date.min)
    before, after = (
        [n for n in images if words.search(n.name().lower())] for words in (_BEFORE, _AFTER)
    )
    files = [each for each in images if each.providerType() == "gdal"]
    post = next((n for n in (*after, *dated[::-1], *files) if n not in before), None)
    earlier = [
        n for n in dated if post and (layer_date(n) or date.max) < (layer_date(post) or date.min)
    ]
    shapes = [
        each
        for each in layers
        if isinstance(each, QgsVectorLayer)
        and each.geometryType() == Qgis.GeometryType.Polygon
        and not Origin.of(each)
        and not _holds_zones(each)
    ]
    named = [each for each in shapes if _BUILDINGS.search(each.name().lower())]
    return {
        "POST": post,
        "PRE": next((each for each in (*before, *earlier) if each is not post), None),
        "FOOTPRINTS": next(iter(named or shapes), None),
    }


def _holds_zones(layer: QgsVectorLayer) -> bool:
    """Whether its first polygons are too large for buildings. A server is not asked."""
    if layer.providerType() not in ("ogr", "memory") or "://" in layer.source():
        return False
    request = QgsFeatureRequest().setNoAttributes().setLimit(_SAMPLED_POLYGONS)
    boxes = [n.geometry().boundingBox() for n in layer.getFeatures(request) if n.hasGeometry()]
    unit_m = QgsUnitTypes.fromUnitToUnitFactor(layer.crs().mapUnits(), Qgis.DistanceUnit.Meters)
    return bool(boxes) and all(each.height() * unit_m > _MAX_BUILDING_M for each in boxes)


def _raster_problem(layer: QgsRasterLayer) -> str:
    if not layer.isValid():
        return "Its file is missing. Repair the layer's data source."
    if not layer.crs().isValid():
        return "It has no CRS. Set one in the layer's properties."
    if layer.providerType() == "gdal":
        unit_m = metres_per_unit(
            layer.crs(), layer.extent().center(), QgsProject.instance().transformContext()
        )
        if (pixel_m := layer.rasterUnitsPerPixelY() * unit_m) > 1.5 * COARSEST_PIXEL_M:
            return f"Its pixels are {pixel_m:,.0f} m wide, too coarse to show buildings."
    return ""


def overlap(vectors: QgsVectorLayer, other: QgsMapLayer) -> bool:
    """Whether the extents of two layers meet. In doubt they do: the run itself will tell."""
    box, is_service = vectors.extent(), other.providerType() == "wms"
    if is_service or box.isNull() or other.extent().isNull() or not vectors.crs().isValid():
        return True
    try:
        to_vectors = QgsCoordinateTransform(other.crs(), vectors.crs(), QgsProject.instance())
        return bool(to_vectors.transformBoundingBox(other.extent()).intersects(box))
    except TransformError:
        return True


def _image_problem(image: Image, inputs: Inputs) -> str:
    """Of several rasters, some may lie beside the buildings."""
    if image.scenes and not inputs.area:
        return "A catalog's image needs an area. Draw one above."
    if inputs.area and not MadeFor(image.searched_area).covers(inputs.area):
        return "It was found for another area. Press Find images again."
    layers = image.layers
    for layer in layers:
        if problem := _raster_problem(layer):
            return f"{layer.name()}: {problem}" if len(layers) > 1 else problem
    if any(overrides("", each) != overrides("", layers[0]) for each in layers[1:]):
        return "Their CRS or bands were set differently in QGIS. Set them alike, or export them."
    for name, place in (("area", inputs.area), ("buildings", inputs.buildings)):
        if place and layers and not any(overlap(place, each) for each in layers):
            return f"It does not cover the {name}. Check the place and the CRS of both."
    return ""


def area_problem(area: QgsVectorLayer | None) -> str:
    """Returns why the area cannot be used, or an empty text."""
    return _layer_problem(area) if area else ""


def post_problem(inputs: Inputs, event: date | None) -> str:
    """Returns why the image from after the disaster cannot be used, or an empty text."""
    image = inputs.images.get("POST")
    if not image:
        return "Press Find images, or add your own image from after the disaster to the project."
    days = [*map(day_of, image.scenes), *filter(None, map(layer_date, image.layers))]
    if event and days and min(days) < event:
        return f"It is of {min(days)}, before the disaster. Choose another, or correct the date."
    return _image_problem(image, inputs)


def detection_problem(inputs: Inputs) -> str:
    """Returns why buildings cannot be detected, or an empty text."""
    if image := inputs.images.get("PRE"):
        return _image_problem(image, replace(inputs, buildings=None))
    return "Choose an image from before. On a later one, destroyed buildings cannot be found."


def assessment_problems(inputs: Inputs, event: date | None) -> dict[str, str]:
    """Returns what is wrong with each input, by its parameter's name."""
    post, pre = (inputs.images.get(role, Image()) for role in ("POST", "PRE"))
    if problem := area_problem(inputs.area):
        return {"AREA": problem, "POST": "", "PRE": "", "FOOTPRINTS": ""}
    found = {"AREA": "", "POST": post_problem(inputs, event), "PRE": _image_problem(pre, inputs)}
    if pre and post and not any(found.values()):
        latest = max((layer_date(each) or date.min for each in pre.layers), default=date.min)
        if {each.source() for each in pre.layers} & {each.source() for each in post.layers}:
            found["PRE"] = "This is the image from after. Choose an earlier one, or none."
        elif latest > min((layer_date(each) or date.max for each in post.layers), default=date.max):
            found["PRE"] = f"It is of {latest}, later than the other. Swap them."
        elif event and any(day_of(each) > event for each in pre.scenes):
            found["PRE"] = "It is from after the disaster. Press Find images, or correct the date."
    return found | {"FOOTPRINTS": _buildings_problem(inputs)}


def _buildings_problem(inputs: Inputs) -> str:
    buildings, area = inputs.buildings, inputs.area
    if buildings is None:
        needs = "Press Download, or add your own layer of building outlines to the project."
        return "" if "PRE" in inputs.images else needs
    if problem := _layer_problem(buildings):
        return problem
    if inputs.selected_only and not buildings.selectedFeatureCount():
        return "No building is selected."
    if area and (made_for := MadeFor.of(buildings)) and not made_for.covers(area):
        return "They are of another area, so some would be missing. Download or detect them again."
    return "None of them is in the area." if area and not overlap(area, buildings) else ""


def _layer_problem(layer: QgsVectorLayer) -> str:
    if not layer.isValid():
        return "Its file is missing. Repair the layer's data source."
    if not layer.crs().isValid():
        return "It has no CRS. Set one in the layer's properties."
    if layer.featureCount() == 0:
        return "It has no features. Choose another, or clear its filter."
    return ""


def folder_problem(folder: Path) -> str:
    """Returns why results cannot be saved in the folder, or an empty text."""
    existing = next(
        each for each in (folder.absolute(), *folder.absolute().parents) if each.exists()
    )
    if existing.is_dir() and os.access(existing, os.W_OK):
        return ""
    return "You cannot write there. Choose another folder."


def card_line(model: str) -> str:
    """Returns what a model learned from. Raises UserError if it cannot grade buildings."""
    try:
        description = read_description(model)
        if description["task"] != "damage":
            raise UserError("This model does not grade buildings. Choose another.")
        first, *later = description["card"]["data"]
        line = "Learned from {:,} buildings.".format(sum(first["events"].values()))
        if later:
            line += " " + "Adapted with {:,} labels.".format(sum(later[-1]["events"].values()))
        return f"{line} {str(first['credit'] or '')[:200]}"
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise damaged(model) from error
