"""Notices that a damage layer could be graded from another image."""

from __future__ import annotations

from datetime import date

from qgis.core import QgsFeatureRequest, QgsRasterLayer, QgsVectorLayer

from ...spec.dates import date_in
from ...spec.fields import Status
from ...spec.provenance import POST_DATE, read_provenance
from ..choices import is_photograph, layer_date, overlap
from ..images import Image
from ..inputs import Inputs
from ..layers import project_layers
from ..workspace import Origin

_CLEARER_IMAGE_HELPS = (Status.OUTSIDE, Status.NO_DATA, Status.OBSCURED, Status.UNCLEAR)


def is_graded_again(earlier: QgsVectorLayer, inputs: Inputs) -> bool:
    """Whether a new assessment would replace grades that came from another image."""
    is_filled = bool(Origin.of(earlier).earlier) and _is_same_place(earlier, inputs)
    return is_filled or is_another_image(earlier, inputs)


def is_another_image(earlier: QgsVectorLayer, inputs: Inputs) -> bool:
    """Whether the chosen image shows the layer's place, and is not the one that it came from."""
    is_same_place = _is_same_place(earlier, inputs)
    return is_same_place and not _is_origin(inputs.images["POST"], earlier)


def _is_same_place(earlier: QgsVectorLayer, inputs: Inputs) -> bool:
    image = inputs.images.get("POST", Image())
    is_in_area = not inputs.area or overlap(earlier, inputs.area)
    return is_in_area and (bool(image.scenes) or any(overlap(earlier, n) for n in image.layers))


def _is_origin(image: Image, layer: QgsVectorLayer) -> bool:
    """A tile service is known by its layer, because the engine got a copy of it."""
    names = image.web_files if image.scenes else [each.source() for each in image.layers]
    ids, origin = [each.id() for each in image.layers], Origin.of(layer)
    return set(names) == set(origin.imagery["POST"]) or (
        bool(ids) and ids == origin.layer_ids.get("POST")
    )


def gap_count(layer: QgsVectorLayer) -> int:
    """Returns the number of buildings that a clearer image could give a grade."""
    statuses = ", ".join(f"'{each.value}'" for each in _CLEARER_IMAGE_HELPS)
    request = QgsFeatureRequest().setFilterExpression(f'"dmg_status" IN ({statuses})')
    return sum(1 for _ in layer.getFeatures(request.setNoAttributes()))


def offer_text(gaps: int) -> str:
    """Returns what she can do with the other image."""
    again = "grade every building from this image. You will see what changed."
    if not gaps:
        return f"Your map is from another image. You can {again}"
    return f"Your map is from another image. Keep its grades and fill its gaps, or {again}"


def later_raster(earlier: QgsVectorLayer) -> QgsRasterLayer | None:
    """Returns the project's newest raster of the layer's place, if that is later than its image."""
    graded_on = date_in(read_provenance(earlier.metadata().abstract()).get(POST_DATE, ""))
    used = Origin.of(earlier).imagery["POST"]  # its strips may have several dates
    others = [each for each in project_layers() if each.source() not in used]
    days = {each: layer_date(each) or date.min for each in filter(is_photograph, others)}
    later = [n for n, day in days.items() if graded_on and day > graded_on and overlap(earlier, n)]
    return max(later, key=days.__getitem__, default=None)
