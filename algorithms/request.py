"""The values that a user gave an algorithm, turned into what the engine takes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsMapLayer,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeatureSource,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsProperty,
)

from ..bridge.proxy import without_passwords
from ..bridge.text import tr
from ..spec.errors import UserError
from ..spec.jobs import BUNDLED_MODELS
from ..spec.parameters import Job, Kind, Parameter, as_number
from .definitions import FOLDER_SEPARATOR
from .destination import Destination, parse_destination
from .features import crs_wkt
from .places import Place, layer_place


@dataclass
class Request:
    arguments: dict[str, Any] = field(default_factory=dict)  # all but the tables' paths
    sources: dict[str, QgsProcessingFeatureSource] = field(default_factory=dict)
    columns: dict[str, list[str]] = field(default_factory=dict)  # to send, of each source
    destinations: dict[str, Destination] = field(default_factory=dict)


class RequestReader:
    """Reads and checks the parameters. It touches layers, so use it on the main thread."""

    def __init__(
        self,
        algorithm: QgsProcessingAlgorithm,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
    ) -> None:
        self._algorithm, self._parameters, self._context = algorithm, parameters, context
        self._request = Request()
        self._inputs: dict[str, Place] = {}
        self._outputs: dict[str, Place] = {}

    def read(self, job: Job) -> Request:
        for parameter in job.parameters:
            value = parameter.checked(self._given(parameter))
            if value is not None:
                value = self._convert(parameter, value)
            self._request.arguments[parameter.name] = value
        self._refuse_overwriting_inputs()
        return self._request

    def _given(self, parameter: Parameter) -> Any:
        """The value without Processing's wrappers, and a number where one is meant."""
        value = self._parameters.get(parameter.name)
        if isinstance(value, QgsProcessingFeatureSourceDefinition):
            value = value.source
        if isinstance(value, QgsProcessingOutputLayerDefinition):
            value = value.sink
        if isinstance(value, QgsProperty):
            value = value.value(self._context.expressionContext())[0]
        if parameter.kind not in (Kind.INTEGER, Kind.NUMBER) or value in (None, ""):
            return value
        if (number := as_number(value)) is None:
            raise UserError(tr("{} cannot be '{}'. Give a number.").format(parameter.name, value))
        return number

    def _convert(self, parameter: Parameter, value: Any) -> object:
        readers: dict[Kind, Callable[[Parameter, Any], object]] = {
            Kind.RASTER: self._raster,
            Kind.FEATURES: self._features,
            Kind.LAYER: self._layer,
            Kind.FIELD: self._field,
            Kind.MODEL: lambda _, name: name if name in BUNDLED_MODELS else _absolute(str(name)),
            Kind.DATA: lambda _, folders: _folder_list(folders),
            Kind.FOLDER: lambda _, folder: _absolute(str(folder)),
            Kind.CHOICE: lambda _, choice: choice,
            Kind.INTEGER: lambda _, number: round(number),
            Kind.NUMBER: lambda _, number: number,
            Kind.TEXT: self._text,
            Kind.OUTPUT_LAYER: self._output_layer,
            Kind.OUTPUT_RASTER: self._output_path,
            Kind.OUTPUT_FILE: self._output_path,
            Kind.OUTPUT_FOLDER: self._output_path,
        }
        return readers[parameter.kind](parameter, value)

    def _raster(self, parameter: Parameter, value: Any) -> str:
        name = parameter.name
        layer = value
        if not isinstance(value, QgsMapLayer):
            # Opening a file here would have QGIS compute statistics, and store them beside it.
            raster = QgsProcessingUtils.LayerHint.Raster
            layer = QgsProcessingUtils.mapLayerFromString(str(value), self._context, False, raster)
        if layer is None:
            self._inputs[name] = Place(Path(str(value)))
            return _absolute(str(value))
        if not layer.isValid():
            raise _unreadable(parameter, value, tr("a raster, such as a GeoTIFF"))
        if layer.providerType() != "gdal":
            raise UserError(
                tr(
                    "{}: the layer '{}' is not a raster file. Save the area that you need with "
                    "Export > Save As, and use that GeoTIFF."
                ).format(name, layer.name())
            )
        if layer.crs().isValid() and layer.crs() != layer.dataProvider().crs():
            self._request.arguments[f"{name}_CRS"] = crs_wkt(layer.crs())
        self._inputs[name] = layer_place(layer)
        return _absolute(layer.source())

    def _layer(self, parameter: Parameter, value: Any) -> str | None:
        if as_number(value) is not None:
            return str(value)
        name = parameter.name
        if self._algorithm.parameterAsVectorLayer({name: value}, name, self._context):
            self._features(parameter, value)
            return None
        return self._raster(parameter, value)

    def _features(self, parameter: Parameter, value: Any) -> None:
        name = parameter.name
        source = self._algorithm.parameterAsSource(self._parameters, name, self._context)
        layer = self._algorithm.parameterAsVectorLayer({name: value}, name, self._context)
        if source is None or layer is None or not layer.isValid():
            raise _unreadable(parameter, value, tr("a vector layer, such as a GeoPackage"))
        self._inputs[name] = layer_place(layer)
        self._request.sources[name], self._request.columns[name] = source, []
        for wanted in parameter.fields:
            self._send_column(name, wanted)

    def _field(self, parameter: Parameter, value: Any) -> str | None:
        parent = self._parent(parameter)
        if parent is None:
            return None
        name = self._send_column(parent, str(value))
        if name is None:
            names = ", ".join(self._request.sources[parent].fields().names())
            message = tr("{} has no field '{}'. Choose one of: {}.")
            raise UserError(message.format(parent, value, names))
        return name

    def _text(self, parameter: Parameter, value: Any) -> str:
        parent = self._parent(parameter)
        return (parent and self._send_column(parent, str(value))) or str(value)

    def _parent(self, parameter: Parameter) -> str | None:
        return next((name for name in parameter.parents if name in self._request.sources), None)

    def _send_column(self, source: str, wanted: str) -> str | None:
        """Have the field sent with the features. Gives its exact name, or None if there is none."""
        fields, columns = self._request.sources[source].fields(), self._request.columns[source]
        index = fields.lookupField(wanted)
        if index < 0:
            return None
        name = fields.at(index).name()
        if name not in columns:
            columns.append(name)
        return name

    def _output_layer(self, parameter: Parameter, value: Any) -> None:
        destination = parse_destination(str(value), self._context)
        self._request.destinations[parameter.name] = destination
        if destination.place:
            self._outputs[parameter.name] = destination.place

    def _output_path(self, parameter: Parameter, value: Any) -> str:
        name = parameter.name
        path = Path(self._algorithm.parameterAsFileOutput({name: str(value)}, name, self._context))
        self._outputs[name] = Place(path)
        return str(path.absolute())

    def _refuse_overwriting_inputs(self) -> None:
        for output, place in self._outputs.items():
            for name, source in self._inputs.items():
                if place.overlaps(source):
                    message = tr("{} would overwrite the input {}. Choose another output.")
                    raise UserError(message.format(output, name))


def _folder_list(value: object) -> list[str]:
    folders = value if isinstance(value, list) else str(value).split(FOLDER_SEPARATOR)
    return [_absolute(str(folder).strip()) for folder in folders if folder]


def _absolute(name: str) -> str:
    """A warm worker's working folder may not be QGIS's. Other names are GDAL's to resolve."""
    return str(Path(name).absolute()) if Path(name).exists() else name


def _unreadable(parameter: Parameter, value: object, expected: str) -> UserError:
    message = tr("{}: '{}' cannot be opened. Check that it exists, is whole, and is {}.")
    return UserError(message.format(parameter.name, without_passwords(str(value)), expected))
