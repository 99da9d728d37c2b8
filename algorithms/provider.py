"""The provider `aftermath`, with an algorithm for each job, and two chains of them."""

from pathlib import Path

from qgis.core import QgsProcessingModelAlgorithm, QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from ..bridge.pool import stop_workers
from ..spec.jobs import JOBS
from .icons import icon_path, load_icon
from .job import JobAlgorithm

CHAINS = Path(__file__).with_name("chains")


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
        for job in JOBS.values():
            self.addAlgorithm(JobAlgorithm(job))
        for path in sorted(CHAINS.glob("*.model3")):
            chain = QgsProcessingModelAlgorithm()
            chain.fromFile(str(path))
            self.addAlgorithm(chain)

    def unload(self) -> None:
        stop_workers()
