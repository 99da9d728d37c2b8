"""Turns the values that a user gave an algorithm into what the engine takes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFeatureRequest,
    QgsGeometry,
    QgsMapLayer,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeatureSource,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsProperty,
    QgsRasterLayer,
    QgsRectangle,
    QgsReferencedGeometry,
    QgsVectorLayer,
)

from ..spec.catalogue import BUNDLED_MODELS
from ..spec.declaration import AnyJob
from ..spec.errors import UserError
from ..spec.formats import LAYER_SEPARATOR, require_format, split_source
from ..spec.parameters import Kind, Parameter, as_extent, as_number
from ..spec.shared_parameters import AREA
from ..spec.staging import draft_folder
from ..spec.urls import is_web_address, without_secrets
from .compat import NULL, SKIP_VALIDITY_CHECKS
from .definitions import FOLDER_SEPARATOR
from .destination import file_of, is_table_of, refuse_if_open
from .fetching import LayerCopier
from .rasters import is_plain_raster, overrides
from .sources import is_as_stored, is_local, source_of

# Imagery is fetched around the first of these that is given. Labels count only without an area.
_BUILDINGS, _LABELS = ("FOOTPRINTS", "INPUT"), "LABELS"


@dataclass(frozen=True)
class Source:
    """Features that QGIS must copy for the engine, such as a selection or a database's table."""

    features: QgsProcessingFeatureSource
    description: str  # the abstract in the layer's metadata
    count: int  # how many there must be; -1 if that is not known


@dataclass
class Request:
    """One run of a job. The dictionaries are by the name of the parameter."""

    arguments: dict[str, Any] = field(default_factory=dict)  # all but the working files' paths
    sources: dict[str, Source] = field(default_factory=dict)
    copiers: dict[str, LayerCopier] = field(default_factory=dict)
    buildings: QgsProcessingFeatureSource | None = None  # where the copiers must fetch
    area: QgsReferencedGeometry | None = None  # they fetch nothing outside it
    originals: dict[str, str] = field(default_factory=dict)  # the files behind what QGIS copies
    sinks: dict[str, str] = field(default_factory=dict)  # outputs that are not files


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
        self._overrides: dict[str, dict[str, str]] = {}  # of each raster
        self._layers: dict[str, QgsMapLayer] = {}

    def read(self, job: AnyJob) -> Request:
        """Raises UserError for a value that the job cannot run with."""
        request = self._request
        for parameter in job.parameters:
            value = parameter.checked(self._given(parameter))
            if value is not None:
                value = self._convert(parameter, value)
            request.arguments[parameter.name] = value
        for chosen in self._overrides.values():
            request.arguments |= {key: request.arguments.get(key) or chosen[key] for key in chosen}
        for output, destination in request.sinks.items():
            for name, layer in self._layers.items():
                if is_table_of(destination, layer):
                    raise UserError(f"{output} would overwrite the input {name}. Choose another.")
        if request.copiers:
            request.area = self._outline_of_area()
            names = _BUILDINGS if request.area is not None else (*_BUILDINGS, _LABELS)
            request.buildings = next(
                (each for each in map(self._placed, names) if each is not None), None
            )
        return request

    def _given(self, parameter: Parameter) -> Any:
        """The value without Processing's wrappers, and a number where one is meant."""
        value = self._parameters.get(parameter.name)
        if isinstance(value, QgsProcessingFeatureSourceDefinition):
            value = value.source
        if isinstance(value, QgsProcessingOutputLayerDefinition):
            value = value.sink
        if isinstance(value, QgsProperty):
            value = value.value(self._context.expressionContext())[0]
        if value == NULL:  # from an empty widget
            return None
        if parameter.kind not in (Kind.INTEGER, Kind.NUMBER) or value in (None, ""):
            return value
        if (number := as_number(value)) is None:
            raise UserError(f"{parameter.name} cannot be '{value}'. Give a number.")
        return number

    def _convert(self, parameter: Parameter, value: Any) -> object:
        readers: dict[Kind, Callable[[Parameter, Any], object]] = {
            Kind.RASTER: self._raster,
            Kind.RASTERS: self._rasters,
            Kind.FEATURES: self._features,
            Kind.LAYER: self._layer,
            Kind.AREA: self._area,
            Kind.FIELD: lambda _, name: str(name),
            Kind.MODEL: lambda _, name: name if name in BUNDLED_MODELS else _absolute(str(name)),
            Kind.DATA: lambda _, folders: _folder_list(folders),
            Kind.FILE: lambda _, file: _absolute(str(file)),
            Kind.FOLDER: lambda _, folder: _absolute(str(folder)),
            Kind.CHOICE: lambda _, choice: choice,
            Kind.INTEGER: lambda _, number: round(number),
            Kind.NUMBER: lambda _, number: number,
            Kind.TEXT: lambda _, text: str(text),
            Kind.OUTPUT_LAYER: self._output_layer,
            Kind.OUTPUT_RASTER: self._output_path,
            Kind.OUTPUT_FILE: self._output_path,
            Kind.OUTPUT_FOLDER: self._output_path,
        }
        return readers[parameter.kind](parameter, value)

    def _loaded(self, value: Any, kind: Any = QgsProcessingUtils.LayerHint.UnknownType) -> Any:
        """The layer that a value is or names, if QGIS has it open already.

        Opening a file here would have QGIS compute statistics, and store them beside it.
        """
        if isinstance(value, QgsMapLayer):
            return value
        return QgsProcessingUtils.mapLayerFromString(str(value), self._context, False, kind)

    def _rasters(self, parameter: Parameter, values: list[Any]) -> list[str] | None:
        name, names, choices = parameter.name, [], []
        if len(values) == 1 and (scenes := self._scenes(values[0])) is not None:
            self._request.sources[name] = Source(scenes, "", -1)
            return None
        for value in values:
            self._overrides[name] = {}
            names.append(self._raster(parameter, value))
            choices.append(self._overrides[name])
        if len(names) > 1 and name in self._request.copiers:
            raise UserError(
                f"{name}: the layer '{self._request.copiers[name].title}' is not a file, so it "
                "cannot be combined with others. Choose it alone, or save it with Export > Save As."
            )
        for key in {key for each in choices for key in each}:
            is_given = self._parameters.get(key) not in (None, NULL, "")
            if len({each.get(key) for each in choices}) > 1 and not is_given:
                raise UserError(
                    f"The layers of {name} differ in the bands or the CRS that are set in QGIS. "
                    f"Set the same for each, or give {key}."
                )
        return names

    def _scenes(self, value: Any) -> QgsProcessingFeatureSource | None:
        """Returns the rows of a layer of scenes: the selected ones, or else all."""
        layer = None if is_web_address(str(value)) else self._loaded(value)
        if not (isinstance(layer, QgsVectorLayer) and layer.fields().lookupField("url") >= 0):
            return None
        rows: Any = layer
        if layer.selectedFeatureCount():
            rows = QgsProcessingFeatureSourceDefinition(layer.id(), selectedFeaturesOnly=True)
        return QgsProcessingUtils.variantToSource(rows, self._context)

    def _raster(self, parameter: Parameter, value: Any) -> str:
        if is_web_address(str(value)):  # it may come from a catalog, so QGIS must not open it
            return str(value)
        name, layer = parameter.name, self._loaded(value, QgsProcessingUtils.LayerHint.Raster)
        if layer is None and "url=" in str(value).partition("?")[0]:  # a service, as QGIS names one
            layer = QgsRasterLayer(str(value).removeprefix("wms://"), name, "wms")
        if layer is None:
            return _absolute(str(value))
        if not layer.isValid():
            raise _unreadable(parameter, value, "a raster, such as a GeoTIFF")
        if not is_plain_raster(layer):
            if parameter.kind is Kind.LAYER:
                message = "{}: the layer '{}' is not a file. Save it with Export > Save As."
                raise UserError(message.format(name, layer.name()))
            self._request.copiers[name] = LayerCopier(layer, self._context.transformContext())
            self._note_original(name, layer)
            return str(layer.name())
        self._overrides[name] = overrides(name, layer)
        return _absolute(layer.source())

    def _layer(self, parameter: Parameter, value: Any) -> str | None:
        if as_number(value) is not None:
            return str(value)
        name, layer = parameter.name, self._loaded(value)
        if layer is None and is_local(str(value)):
            return _absolute(str(value))
        if self._algorithm.parameterAsVectorLayer({name: value}, name, self._context):
            return self._features(parameter, value)
        return self._raster(parameter, value)

    def _area(self, parameter: Parameter, value: Any) -> str | None:
        return str(value) if as_extent(str(value)) else self._features(parameter, value)

    def _features(self, parameter: Parameter, value: Any) -> str | None:
        """The name for the engine to read, or None where QGIS must copy the features for it."""
        name, given = parameter.name, self._parameters[parameter.name]
        is_whole = not isinstance(given, QgsProcessingFeatureSourceDefinition) or not (
            given.selectedFeaturesOnly or given.filterExpression or given.featureLimit >= 0
        )
        loaded = self._loaded(value, QgsProcessingUtils.LayerHint.Vector)
        # Processing may have opened a path by itself, and taken the first of its layers.
        is_users = loaded and not self._context.temporaryLayerStore().mapLayer(loaded.id())
        if is_whole and not is_users and is_local(str(value)):
            return _absolute(str(value))
        source = self._algorithm.parameterAsSource(self._parameters, name, self._context)
        layer = self._algorithm.parameterAsVectorLayer({name: value}, name, self._context)
        if source is None or layer is None or not layer.isValid():
            raise _unreadable(parameter, value, "a vector layer, such as a GeoPackage")
        if is_whole and is_as_stored(layer):
            return _absolute(str(source_of(layer)))
        if layer.isSpatial() and not layer.crs().isValid():
            raise UserError(
                f"The layer '{without_secrets(layer.name())}' has no CRS, so it cannot be placed "
                "on the imagery. Assign its CRS, and try again."
            )
        is_counted = is_whole and layer.providerType() == "ogr"  # a server's count is a guess
        count = layer.featureCount() if is_counted else -1
        self._request.sources[name] = Source(source, layer.metadata().abstract(), count)
        self._note_original(name, layer)
        return None

    def _note_original(self, name: str, layer: QgsMapLayer) -> None:
        self._layers[name] = layer
        if source := source_of(layer):
            self._request.originals[name] = source

    def _outline_of_area(self) -> QgsReferencedGeometry | None:
        if extent := as_extent(self._request.arguments.get(AREA.name) or ""):
            west, east, south, north, crs_name = extent
            outline = QgsGeometry.fromRect(QgsRectangle(west, south, east, north))
            crs = QgsCoordinateReferenceSystem(crs_name or "EPSG:4326")
            return QgsReferencedGeometry(outline, crs)
        if (source := self._placed(AREA.name)) is None:
            return None
        features = source.getFeatures(QgsFeatureRequest().setNoAttributes(), SKIP_VALIDITY_CHECKS)
        outline = QgsGeometry.unaryUnion([each.geometry().makeValid() for each in features])
        return QgsReferencedGeometry(outline, source.sourceCrs())

    def _placed(self, name: str) -> QgsProcessingFeatureSource | None:
        """Returns the features of a parameter, if it is given, to fetch the imagery around them."""
        if not (name in self._request.sources or self._request.arguments.get(name)):
            return None
        source = self._algorithm.parameterAsSource(self._parameters, name, self._context)
        if source is None or not source.sourceCrs().isValid():
            raise UserError(
                f"QGIS must know where the buildings are, to fetch the imagery. Add {name} to the "
                "project, or export it as a GeoPackage, and choose that layer."
            )
        return source

    def _output_layer(self, parameter: Parameter, value: Any) -> str | None:
        if file := file_of(str(value), self._context):
            return self._checked_output(parameter, file)
        self._request.sinks[parameter.name] = str(value)
        return None

    def _output_path(self, parameter: Parameter, value: Any) -> str:
        name = parameter.name
        path = Path(self._algorithm.parameterAsFileOutput({name: str(value)}, name, self._context))
        return self._checked_output(parameter, str(path.absolute()))

    def _checked_output(self, parameter: Parameter, destination: str) -> str:
        require_format(parameter, destination)
        refuse_if_open(destination, self._context.project())
        with draft_folder(split_source(destination)[0]):  # a trial, before imagery is fetched
            return destination


def _folder_list(value: object) -> list[str]:
    folders = value if isinstance(value, list) else str(value).split(FOLDER_SEPARATOR)
    return [_absolute(str(folder).strip()) for folder in folders if folder]


def _absolute(source: str) -> str:
    """A warm worker's working folder may not be QGIS's. Other names are GDAL's to resolve."""
    if not is_local(source):
        return source
    path, layer = split_source(source)
    return str(path.absolute()) + (LAYER_SEPARATOR + layer if layer else "")


def _unreadable(parameter: Parameter, value: object, expected: str) -> UserError:
    message = "{}: '{}' cannot be opened. Check that it exists, is whole, and is {}."
    return UserError(message.format(parameter.name, without_secrets(str(value)), expected))
