"""`aftermath:triage`: ranked photos, as points with their heatmaps in the map tip."""

from ..bridge.text import tr
from ..spec.fields import PHOTO_FIELDS
from ..spec.style import photo_style
from .appearance import Appearance
from .job import JobAlgorithm, LayerPlan, Values


class TriageAlgorithm(JobAlgorithm):
    def layer_plan(self, results: Values) -> LayerPlan:
        appearance = Appearance(photo_style(), tr("Ranked photos"), results["provenance"])
        return LayerPlan(None, PHOTO_FIELDS, appearance)
