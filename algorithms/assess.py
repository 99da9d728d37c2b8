"""`aftermath:assess`: the footprints with their grades, as a styled layer."""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsProcessingContext, QgsProcessingFeedback

from ..bridge.text import tr
from ..spec.fields import DAMAGE_FIELDS
from ..spec.style import damage_style
from .appearance import Appearance
from .features import Features, joined
from .job import JobAlgorithm, Values


class AssessAlgorithm(JobAlgorithm):
    def outputs(
        self,
        results: Values,
        inputs: dict[str, Features],
        parameters: Values,
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback,
    ) -> Values:
        feedback.setProgressText(tr("Writing the layer"))
        graded = joined(inputs["FOOTPRINTS"], DAMAGE_FIELDS, Path(results["OUTPUT"]), feedback)
        labels = {int(grade): label for grade, label in results["labels"].items()}
        appearance = Appearance(damage_style(labels), tr("Building damage"), results["provenance"])
        destination = self.request.destinations["OUTPUT"]
        name, layer = destination.write(graded, appearance, context, feedback)
        for label, count in results["counts"].items():
            feedback.pushInfo(f"{label}: {count:,}")
        self.load_if_asked(layer, "OUTPUT", parameters, context)
        return {"OUTPUT": name}
