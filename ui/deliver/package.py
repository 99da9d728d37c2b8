"""Writes all that the analyst sends into one new folder, whole or not at all."""

from __future__ import annotations

import shutil
from pathlib import Path

from qgis.core import QgsProcessingContext, QgsProcessingFeedback, QgsProject
from qgis.PyQt.QtCore import QDate, Qt

from ...algorithms.compat import ProcessingError
from ...algorithms.job import JobAlgorithm, Values, working_folder
from ...algorithms.main_thread import on_main_thread
from ...algorithms.map.algorithm import MapAlgorithm
from ...spec.errors import Cancelled, UserError
from ...spec.jobs.map import MAP
from ...spec.jobs.summarize import SUMMARIZE
from ...spec.staging import staged

MAP_FILE, REPORT_FILE = "map.pdf", "report.html"
BUILDINGS_FILE, ZONES_FILE = "buildings.gpkg", "zones.gpkg"
_DOCUMENTS = {"REPORT": REPORT_FILE, "WORKBOOK": "totals.xlsx", "KMZ": "buildings.kmz"}


def package_name(title: str | None) -> str:
    """Returns the name for today's folder. Names sort by their dates."""
    return f"{QDate.currentDate().toString(Qt.DateFormat.ISODate)} {title or 'damage'}"


def write_package(
    folder: Path, counting: Values, drawing: Values, feedback: QgsProcessingFeedback
) -> Values:
    """Runs `summarize` and `map` with these inputs, on any thread. It counts only once."""
    with staged(folder) as draft, working_folder() as working:
        draft.mkdir()
        outputs = {name: str(draft / file) for name, file in _DOCUMENTS.items()}
        outputs |= {"EXPORT": str(working / BUILDINGS_FILE), "OUTPUT": str(working / ZONES_FILE)}
        _run(JobAlgorithm(SUMMARIZE), counting | outputs, feedback)
        # The map reads other copies, since Windows cannot move a folder that has an open file.
        for file in (BUILDINGS_FILE, ZONES_FILE):
            shutil.copyfile(working / file, draft / file)
        parameters = drawing | counted_in(working) | {"OUTPUT": str(draft / MAP_FILE)}
        _run(MapAlgorithm(MAP), parameters, feedback)
        if feedback.isCanceled():
            raise Cancelled
    return {}


def counted_in(folder: Path) -> Values:
    """Returns the parameters with which `map` draws the layers of a package."""
    return {"INPUT": str(folder / BUILDINGS_FILE), "ZONES": str(folder / ZONES_FILE)}


def _run(algorithm: JobAlgorithm, parameters: Values, feedback: QgsProcessingFeedback) -> None:
    contexts: list[QgsProcessingContext] = []  # a context belongs to the thread that made it

    def prepare() -> None:
        contexts.append(QgsProcessingContext())
        contexts[0].setProject(QgsProject.instance())
        algorithm.initAlgorithm()
        algorithm.prepareAlgorithm(parameters, contexts[0], feedback)

    try:
        on_main_thread(prepare, feedback)
        algorithm.processAlgorithm(parameters, contexts[0], feedback)
    except ProcessingError as error:
        raise UserError(str(error)) from error
    finally:
        on_main_thread(contexts.clear, feedback)
