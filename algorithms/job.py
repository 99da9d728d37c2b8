"""A Processing algorithm that runs a job in the engine."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingUtils,
    QgsRasterLayer,
)
from qgis.PyQt.QtGui import QIcon

from ..bridge.pool import borrowed_worker
from ..bridge.python import find_engine
from ..bridge.worker import ResultsFeedback
from ..spec.checks import Refusal
from ..spec.declaration import AnyJob, Results
from ..spec.errors import Cancelled, UserError
from ..spec.parameters import Kind, Parameter
from ..spec.shared_parameters import MAX_TILES
from ..spec.wire import WORKING_FILE
from .compat import ProcessingError
from .definitions import definition, help_html
from .destination import apply_style, fill_sink, layer_uri, layers_showing, open_result
from .features import FeatureReader
from .icons import icon_path, load_icon
from .request import RequestReader

Values = dict[str, Any]

_LAYER_OUTPUTS = (Kind.OUTPUT_LAYER, Kind.OUTPUT_RASTER)


class JobAlgorithm(QgsProcessingAlgorithm):
    """The algorithm of one declared job."""

    def __init__(self, job: AnyJob) -> None:
        super().__init__()
        self.job = job

    def createInstance(self) -> JobAlgorithm:
        return type(self)(self.job)

    def name(self) -> str:
        return self.job.name

    def displayName(self) -> str:
        return self.job.title

    def shortDescription(self) -> str:
        return self.job.help.partition("\n")[0]

    def shortHelpString(self) -> str:
        paragraphs = escape(self.job.help, quote=False).split("\n\n")
        for parameter in self.job.parameters:
            paragraphs.append(f"<b>{escape(parameter.label)}</b>: {help_html(parameter)}")
        return "\n".join(paragraphs)

    def icon(self) -> QIcon:
        return load_icon(self.job.name)

    def svgIconPath(self) -> str:
        return icon_path(self.job.name)

    def initAlgorithm(self, configuration: Values | None = None) -> None:
        for parameter in self.job.parameters:
            self.addParameter(definition(parameter))

    def checkParameterValues(
        self, parameters: Values, context: QgsProcessingContext
    ) -> tuple[bool, str]:
        try:
            RequestReader(self, parameters, context).read(self.job)
            find_engine()
        except UserError as error:
            return False, str(error)
        return True, ""

    def prepareAlgorithm(  # type: ignore[override]
        self, parameters: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        with plain_errors(feedback):
            self._request = RequestReader(self, parameters, context).read(self.job)
            self._python = find_engine()
        request = self._request
        self._readers = {
            name: FeatureReader(each.features, each.description, each.count)
            for name, each in request.sources.items()
        }
        self._buildings = request.buildings and FeatureReader(request.buildings)
        return True

    def processAlgorithm(  # type: ignore[override]
        self, parameters: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        with plain_errors(feedback), working_folder() as folder:
            # A new worker starts up while the features are read.
            with borrowed_worker(self._python) as worker:
                arguments = self._arguments(folder, feedback)
                originals = self._request.originals
                results = worker.run(self.job, arguments, feedback, str(folder), originals)
            for output in self.job.parameters:
                if arguments[output.name] and output.kind in _LAYER_OUTPUTS:
                    asked = parameters.get(output.name)
                    results[output.name] = self._deliver(output, asked, results, context, feedback)
        if isinstance(feedback, ResultsFeedback):
            feedback.results = results
        return _reported(self.job.read_results(results), results, feedback)

    def postProcessAlgorithm(  # type: ignore[override]
        self, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        for output in self.job.parameters:
            if output.kind is Kind.OUTPUT_LAYER and (file := self._request.arguments[output.name]):
                for layer in layers_showing(file, context.project()):
                    layer.reload()
                    layer.triggerRepaint()
        return {}

    def _arguments(self, folder: Path, feedback: QgsProcessingFeedback) -> Values:
        """The engine's arguments, once what only QGIS can read is in working files."""
        request, arguments = self._request, dict(self._request.arguments)
        for name in (*self._readers, *request.copiers, *request.sinks):
            (folder / name).mkdir()
        for name, reader in self._readers.items():
            arguments[name] = reader.copy(folder / name, feedback)
        buildings = list(self._buildings.read(feedback)) if self._buildings else []
        for name, copier in request.copiers.items():
            boxes = copier.around(buildings, self._buildings.crs) if self._buildings else None
            if (area := request.area) is not None:
                boxes = copier.covering(area) if boxes is None else copier.within(boxes, area)
            arguments[name] = copier.copy(
                boxes, folder / name, feedback, arguments.get("MODEL"), arguments[MAX_TILES.name]
            )
        return arguments | {name: str(folder / name / WORKING_FILE) for name in request.sinks}

    def _deliver(
        self,
        output: Parameter,
        asked: object,
        results: Values,
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback,
    ) -> str:
        """Returns the name by which Processing finds a result layer, and loads it if asked."""
        name, project = str(results[output.name]), getattr(asked, "destinationProject", None)
        sink, is_vector = self._request.sinks.get(output.name), output.kind is Kind.OUTPUT_LAYER
        layer: Any = None
        if sink:
            name, layer = fill_sink(sink, name, context, feedback)
        elif is_vector:
            name = layer_uri(name)
            layer = project and open_result(name)
        elif project:
            layer = QgsRasterLayer(name, output.label, "gdal")
        if is_vector and layer is not None:
            apply_style(layer, results["styles"][output.name], output.label, results["provenance"])
        if project:  # Processing adds this very layer: one that it opened would lose the style
            title = getattr(asked, "destinationName", "") or output.label
            details = QgsProcessingContext.LayerDetails(title, project, output.name)
            details.layerSortKey = int(is_vector)  # vectors on top
            context.temporaryLayerStore().addMapLayer(layer)
            context.addLayerToLoadOnCompletion(layer.id(), details)
        return name


def _reported(results: Results, values: Values, feedback: QgsProcessingFeedback) -> Values:
    """Logs the tables of a job's summary, and returns what a script or a model receives."""
    returned = {name: values[name] for name, path in results.outputs.items() if path}
    for name, value in results.summary().items():
        if isinstance(value, dict):
            returned[name.upper()] = value
            for label, each in value.items():
                feedback.pushInfo(f"{label}: {format(each, ',') if type(each) is int else each}")
        elif value is not None:
            returned[name] = value
    return returned


@contextmanager
def working_folder() -> Iterator[Path]:
    """Windows keeps a file that QGIS still has open. QGIS removes it, with its own, on exit."""
    folder = tempfile.mkdtemp(prefix="aftermath-", dir=QgsProcessingUtils.tempFolder())
    try:
        yield Path(folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def plain_errors(feedback: QgsProcessingFeedback) -> Iterator[None]:
    """Processing shows a traceback for any exception but its own."""
    try:
        yield
    except UserError as error:
        if isinstance(error, Refusal) and isinstance(feedback, ResultsFeedback):
            feedback.refusal = error
        raise ProcessingError(str(error)) from error
    except Cancelled as error:
        raise ProcessingError("Cancelled. Nothing was written.") from error
    except OSError as error:
        message = "QGIS cannot write its working files in '{}': {}. Free some space there."
        raise ProcessingError(message.format(QgsProcessingUtils.tempFolder(), error)) from error
