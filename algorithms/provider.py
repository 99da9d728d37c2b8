"""The provider `aftermath`, with an algorithm for each job, the map, and chains of them."""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsProcessingModelAlgorithm, QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from ..bridge.pool import stop_workers
from ..spec.formats import VECTOR_FORMATS
from ..spec.jobs import JOBS
from ..spec.jobs.map import MAP
from .icons import icon_path, load_icon
from .job import JobAlgorithm
from .map.algorithm import MapAlgorithm

CHAINS = Path(__file__).with_name("chains")


class Provider(QgsProcessingProvider):
    """Aftermath's section of the Processing toolbox."""

    def id(self) -> str:
        return "aftermath"

    def name(self) -> str:
        return "Aftermath"

    def icon(self) -> QIcon:
        return load_icon()

    def svgIconPath(self) -> str:
        return icon_path()

    def supportedOutputVectorLayerExtensions(self) -> list[str]:
        return [suffix[1:] for suffix in VECTOR_FORMATS]

    def loadAlgorithms(self) -> None:
        for job in JOBS.values():
            self.addAlgorithm(JobAlgorithm(job))
        self.addAlgorithm(MapAlgorithm(MAP))
        for path in sorted(CHAINS.glob("*.model3")):
            self.addAlgorithm(_Chain(path))

    def unload(self) -> None:
        stop_workers()


class _Chain(QgsProcessingModelAlgorithm):
    """A model whose id is the name of its file. QGIS would make the id of its title."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        self.fromFile(str(path))

    def name(self) -> str:
        return self._path.stem

    def createInstance(self) -> _Chain:
        return _Chain(self._path)
