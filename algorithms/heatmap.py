"""`aftermath:heatmap`: a see-through raster of damage, with its ranked hotspots."""

from ..bridge.text import tr
from ..spec.fields import HOTSPOT_FIELDS
from ..spec.style import hotspot_style
from .appearance import Appearance
from .job import JobAlgorithm, LayerPlan, Values


class HeatmapAlgorithm(JobAlgorithm):
    def layer_plan(self, results: Values) -> LayerPlan:
        appearance = Appearance(hotspot_style(), tr("Hotspots"), results["provenance"])
        return LayerPlan(None, HOTSPOT_FIELDS, appearance)
