"""A Processing algorithm that runs a job in the engine."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsMapLayer,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputLayerDefinition,
    QgsRasterLayer,
)
from qgis.PyQt.QtGui import QIcon

from ..bridge.pool import borrowed_worker
from ..bridge.python import find_engine
from ..bridge.text import tr
from ..spec.errors import Cancelled, UserError
from ..spec.fields import FORMATS_WITHOUT_PICTURES, PICTURE_FIELD, Field
from ..spec.parameters import Job, Kind
from ..spec.wire import TABLE_SUFFIX
from .appearance import Appearance
from .compat import ProcessingError
from .definitions import definition, help_html
from .destination import Destination
from .features import created, joined, read_features, send_features
from .icons import icon_path, load_icon
from .request import RequestReader

Values = dict[str, Any]


@dataclass(frozen=True)
class LayerPlan:
    source: str | None  # the parameter whose features get the engine's columns; None for new ones
    added: Sequence[Field]
    appearance: Appearance


class JobAlgorithm(QgsProcessingAlgorithm):
    def __init__(self, job: Job) -> None:
        super().__init__()
        self.job = job

    def createInstance(self) -> JobAlgorithm:
        return type(self)(self.job)

    def name(self) -> str:
        return self.job.name

    def displayName(self) -> str:
        return tr(self.job.title)

    def shortDescription(self) -> str:
        return tr(self.job.help).partition("\n")[0]

    def shortHelpString(self) -> str:
        paragraphs = escape(tr(self.job.help), quote=False).split("\n\n")
        for parameter in self.job.parameters:
            paragraphs.append(f"<b>{escape(tr(parameter.label))}</b>: {help_html(parameter)}")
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
        with _plain_errors():
            self._request = RequestReader(self, parameters, context).read(self.job)
            self._python = find_engine()
        return True

    def processAlgorithm(  # type: ignore[override]
        self, parameters: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        arguments, inputs = dict(self._request.arguments), {}
        with _plain_errors(), tempfile.TemporaryDirectory(prefix="aftermath-") as folder:
            for name in (*self._request.sources, *self._request.destinations):
                arguments[name] = str(Path(folder, name + TABLE_SUFFIX))
            # A new worker starts up while the features are read.
            with borrowed_worker(self._python) as worker:
                for name, source in self._request.sources.items():
                    inputs[name] = read_features(source, feedback)
                    columns = self._request.columns[name]
                    send_features(inputs[name], columns, Path(arguments[name]), feedback)
                results = worker.run(self.job, arguments, feedback)
            for name, destination in self._request.destinations.items():
                feedback.setProgressText(tr("Writing the layer"))
                plan = self.layer_plan(results)
                table, added = Path(results[name]), _storable(plan.added, destination)
                if plan.source:
                    features = joined(inputs[plan.source], added, table, feedback)
                else:
                    features = created(added, table, feedback)
                results[name], layer = destination.write(
                    features, plan.appearance, context, feedback
                )
                self._load_if_asked(layer, name, parameters, context)
        for parameter in self.job.parameters:
            if parameter.kind is Kind.OUTPUT_RASTER:
                self._load_raster(results[parameter.name], parameter.name, parameters, context)
        for label, count in results.get("counts", {}).items():
            feedback.pushInfo(f"{label}: {count:,}")
        return {name: each for name, each in results.items() if isinstance(each, (str, int, float))}

    def layer_plan(self, results: Values) -> LayerPlan:
        """A job that gives a layer says here how it is made."""
        raise NotImplementedError

    def _load_raster(
        self, path: str, name: str, parameters: Values, context: QgsProcessingContext
    ) -> None:
        # Opened by Processing, it would lose the style that lies beside it.
        if getattr(parameters.get(name), "destinationProject", None):
            self._load_if_asked(QgsRasterLayer(path, name, "gdal"), name, parameters, context)

    def _load_if_asked(
        self, layer: QgsMapLayer, name: str, parameters: Values, context: QgsProcessingContext
    ) -> None:
        """Have Processing add this very layer, with its style, to the project."""
        asked = parameters.get(name)
        if isinstance(asked, QgsProcessingOutputLayerDefinition) and asked.destinationProject:
            title = asked.destinationName or self.parameterDefinition(name).description()
            details = QgsProcessingContext.LayerDetails(title, asked.destinationProject, name)
            details.layerSortKey = int(not isinstance(layer, QgsRasterLayer))  # vectors on top
            context.temporaryLayerStore().addMapLayer(layer)
            context.addLayerToLoadOnCompletion(layer.id(), details)


def _storable(fields: Sequence[Field], destination: Destination) -> list[Field]:
    suffix = destination.place.container.suffix.lower() if destination.place else ""
    unfit = [PICTURE_FIELD] if suffix in FORMATS_WITHOUT_PICTURES else []
    return [each for each in fields if each not in unfit]


@contextmanager
def _plain_errors() -> Iterator[None]:
    """Processing shows a traceback for any exception but its own."""
    try:
        yield
    except UserError as error:
        raise ProcessingError(str(error)) from None
    except Cancelled:
        raise ProcessingError(tr("Cancelled. Nothing was written.")) from None
    except OSError as error:
        message = tr("A working file cannot be written: {}. Free some disk space and run again.")
        raise ProcessingError(message.format(error)) from None
