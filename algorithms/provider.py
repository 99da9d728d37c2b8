"""The provider `aftermath`, with an algorithm for each job."""

from qgis.core import QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from ..bridge.pool import stop_workers
from ..spec.jobs import JOBS
from .assess import AssessAlgorithm
from .evaluate import EvaluateAlgorithm
from .heatmap import HeatmapAlgorithm
from .icons import icon_path, load_icon
from .job import JobAlgorithm
from .triage import TriageAlgorithm

# Only a job that makes a layer needs a class of its own.
_ALGORITHMS = {
    "assess": AssessAlgorithm,
    "evaluate": EvaluateAlgorithm,
    "heatmap": HeatmapAlgorithm,
    "triage": TriageAlgorithm,
}


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "aftermath"

    def name(self) -> str:
        return "Aftermath"

    def icon(self) -> QIcon:
        return load_icon()

    def svgIconPath(self) -> str:
        return icon_path()

    def loadAlgorithms(self) -> None:
        for name, job in JOBS.items():
            self.addAlgorithm(_ALGORITHMS.get(name, JobAlgorithm)(job))

    def unload(self) -> None:
        stop_workers()
