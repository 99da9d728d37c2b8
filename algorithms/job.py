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
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QIcon

from ..bridge.pool import borrowed_worker
from ..bridge.python import find_engine
from ..bridge.text import tr
from ..spec.errors import Cancelled, UserError
from ..spec.fields import Field
from ..spec.parameters import Job
from ..spec.wire import TABLE_SUFFIX
from .appearance import Appearance
from .compat import ProcessingError
from .definitions import definition, help_html
from .features import joined, read_features, send_features
from .icons import icon_path, load_icon
from .request import RequestReader

Values = dict[str, Any]


@dataclass(frozen=True)
class LayerPlan:
    source: str  # the parameter whose features get the engine's columns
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
                features = joined(inputs[plan.source], plan.added, Path(results[name]), feedback)
                results[name], layer = destination.write(
                    features, plan.appearance, context, feedback
                )
                self._load_if_asked(layer, name, parameters, context)
        for label, count in results.get("counts", {}).items():
            feedback.pushInfo(f"{label}: {count:,}")
        return {name: each for name, each in results.items() if isinstance(each, (str, int, float))}

    def layer_plan(self, results: Values) -> LayerPlan:
        """A job that gives a layer says here how it is made."""
        raise NotImplementedError

    def _load_if_asked(
        self, layer: QgsVectorLayer, name: str, parameters: Values, context: QgsProcessingContext
    ) -> None:
        """Have Processing add this very layer, with its style, to the project."""
        asked = parameters.get(name)
        if isinstance(asked, QgsProcessingOutputLayerDefinition) and asked.destinationProject:
            title = asked.destinationName or self.parameterDefinition(name).description()
            details = QgsProcessingContext.LayerDetails(
                title, asked.destinationProject, name, QgsProcessingUtils.LayerHint.Vector
            )
            context.temporaryLayerStore().addMapLayer(layer)
            context.addLayerToLoadOnCompletion(layer.id(), details)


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
