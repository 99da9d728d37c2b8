"""`aftermath:evaluate`, which can map a damage layer's errors."""

from ..bridge.text import tr
from ..spec.fields import OUTCOME_FIELDS
from ..spec.style import outcome_style
from .appearance import Appearance
from .job import JobAlgorithm, LayerPlan, Values


class EvaluateAlgorithm(JobAlgorithm):
    def layer_plan(self, results: Values) -> LayerPlan:
        appearance = Appearance(outcome_style(), tr("Errors"), results["provenance"])
        return LayerPlan("INPUT", OUTCOME_FIELDS, appearance)
