"""`aftermath:assess`: the footprints with their grades, as a styled layer."""

from ..bridge.text import tr
from ..spec.fields import DAMAGE_FIELDS
from ..spec.style import damage_style
from .appearance import Appearance
from .job import JobAlgorithm, LayerPlan, Values


class AssessAlgorithm(JobAlgorithm):
    def layer_plan(self, results: Values) -> LayerPlan:
        labels = {int(grade): label for grade, label in results["labels"].items()}
        appearance = Appearance(damage_style(labels), tr("Building damage"), results["provenance"])
        return LayerPlan("FOOTPRINTS", DAMAGE_FIELDS, appearance)
