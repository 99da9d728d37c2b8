"""The algorithm `map`."""

from __future__ import annotations

import json
import shutil
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsCoordinateTransformContext,
    QgsFeatureRenderer,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProcessingMultiStepFeedback,
    QgsProcessingUtils,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt import sip

from ...bridge.python import find_engine
from ...spec.errors import UserError
from ...spec.grades import GRADES
from ...spec.jobs.map import MAP
from ...spec.jobs.summarize import SUMMARIZE, Heading
from ...spec.situation import Situation, plain_text
from ...spec.staging import staged
from ...spec.stored_totals import PROPERTY, StoredTotals
from ..destination import LAYOUT_ROLE, ROLE_PROPERTY
from ..job import JobAlgorithm, Values, plain_errors, working_folder
from ..main_thread import on_main_thread
from ..request import RequestReader
from .buildings import BuildingReader, Sample
from .imagery import open_images
from .pages import PagePlanner, ZoneReader
from .pdf import export_pdf
from .sheet import TEMPLATE, Content, Sheet, private_sheet

LAYOUT_NAME = "Damage map"
_SHARED = {each.name for each in SUMMARIZE.parameters} - {"IMAGE", "OUTPUT"}
_CHANGING_TOTALS = {"REVIEWS", "POPULATION", "CLASSES", "MIN_AREA"}


@dataclass(frozen=True)
class _Counted:
    """A run of `summarize`, and the buildings that it counted."""

    totals: StoredTotals
    buildings: BuildingReader
    zones: ZoneReader
    zone_colours: QgsFeatureRenderer

    @staticmethod
    def of(
        buildings: QgsVectorLayer, zones: QgsVectorLayer, context: QgsCoordinateTransformContext
    ) -> _Counted:
        totals = json.loads(zones.customProperty(PROPERTY))
        reader = BuildingReader(buildings, context)
        colours: Any = zones.renderer()
        return _Counted(totals, reader, ZoneReader(zones), colours.clone())


class MapAlgorithm(JobAlgorithm):
    """It runs `summarize`, unless ZONES is a result of that, and draws what was counted."""

    def checkParameterValues(
        self, parameters: Values, context: QgsProcessingContext
    ) -> tuple[bool, str]:
        trial: Any = self.create()  # the toolbox's own instance must not keep layers open
        try:
            trial.read(parameters, context)
            if not trial.counted:
                find_engine()
        except UserError as error:
            return False, str(error)
        return True, ""

    def read(self, parameters: Values, context: QgsProcessingContext) -> None:
        """Opens and checks all the inputs that need the main thread."""
        self._request = RequestReader(self, parameters, context).read(MAP)
        arguments = self._request.arguments
        # INPUT has no name yet where QGIS must copy its features.
        self._heading = MAP.read_arguments(arguments | {"INPUT": "a copy"}).heading
        if arguments["LAYERS"] and Path(arguments["LAYERS"]).exists():
            raise UserError(f"'{arguments['LAYERS']}' exists already. Give a new name as LAYERS.")
        self._template = Path(arguments["TEMPLATE"] or TEMPLATE)
        with private_sheet(self._template) as sheet:
            self._frames = sheet.frames
        self._given = {name: _rasters(parameters.get(name), context) for name in ("IMAGE", "PRE")}
        self._images = {name: open_images(name, each) for name, each in self._given.items()}
        self.counted = self._counted_before(parameters, context)

    def prepareAlgorithm(  # type: ignore[override]
        self, parameters: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        with plain_errors(feedback):
            self.read(parameters, context)
        if not self.counted:
            self._counting = {name: each for name, each in parameters.items() if name in _SHARED}
            for name in ("OUTPUT", "EXPORT"):
                self._counting[name] = QgsProcessingUtils.generateTempFilename(f"{name}.gpkg")
            self._summarize: Any = JobAlgorithm(SUMMARIZE).create()
            self._summarize.prepareAlgorithm(self._counting, context, feedback)
        return True

    def processAlgorithm(  # type: ignore[override]
        self, parameters: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        try:
            return self._draw(context, feedback)
        finally:
            with plain_errors(feedback):
                on_main_thread(self._close, feedback)

    def _close(self) -> None:
        """An error's traceback can keep the images open until QGIS has ended, which crashes it."""
        for layer in chain(*self._images.values()):
            sip.delete(layer)
        self.counted = None

    def _draw(self, context: QgsProcessingContext, feedback: QgsProcessingFeedback) -> Values:
        arguments, transforms = self._request.arguments, context.transformContext()
        steps = QgsProcessingMultiStepFeedback(3, feedback)
        counted = self.counted
        if counted is None:
            files = self._summarize.processAlgorithm(self._counting, context, steps)
            layers = (QgsVectorLayer(files[name], name, "ogr") for name in ("EXPORT", "OUTPUT"))
            counted = _Counted.of(next(layers), next(layers), transforms)
        _retitle(counted.totals["situation"], self._heading)
        with (
            plain_errors(feedback),
            working_folder() as folder,
            staged(Path(arguments["OUTPUT"])) as path,
        ):
            steps.setCurrentStep(1)
            steps.setProgressText("Reading the buildings")
            planner = PagePlanner(
                counted.totals, counted.buildings, counted.zones, transforms, steps
            )
            _check_same_buildings(counted, planner.everything, feedback)
            post, pre = self._images.values()
            zone_pages = arguments["ZONE_PAGES"] == "yes"
            pages = list(planner.plan(self._frames, post, folder, zone_pages=zone_pages))
            self._content = Content(
                counted.totals, planner.crs, pages, post, pre, counted.zone_colours
            )
            steps.setCurrentStep(2)
            export = partial(export_pdf, self._content, self._template, path, planner.dpi)
            on_main_thread(partial(export, transforms, steps), feedback)
            if arguments["LAYERS"]:
                with staged(Path(arguments["LAYERS"])) as copy:
                    shutil.copyfile(pages[0].package, copy)
        self._outputs = {name: arguments[name] for name in ("OUTPUT", "LAYERS") if arguments[name]}
        return self._outputs

    def postProcessAlgorithm(  # type: ignore[override]
        self, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        if (package := self._request.arguments["LAYERS"]) and (project := context.project()):
            name = self._add_layout(Path(package), project)
            feedback.pushInfo(f"To edit the map, choose Project > Layouts > {name}.")
            return {**self._outputs, "LAYOUT": name}
        return {}

    def _counted_before(self, parameters: Values, context: QgsProcessingContext) -> _Counted | None:
        """The run of `summarize` that wrote ZONES, unless a parameter asks for other totals."""
        arguments = self._request.arguments
        asked = (each for each in MAP.parameters if arguments[each.name] != each.default)
        if not parameters.get("ZONES") or any(each.name in _CHANGING_TOTALS for each in asked):
            return None
        buildings, zones = (self._layer(name, parameters, context) for name in ("INPUT", "ZONES"))
        if zones and zones.providerType() == "ogr":  # the file's own style has its newest totals
            zones = QgsVectorLayer(zones.source(), zones.name(), "ogr")
        if not (buildings and zones and zones.customProperty(PROPERTY)):
            return None
        counted = _Counted.of(buildings, zones, context.transformContext())
        if len(counted.totals["situation"]["zones"]) != zones.featureCount():
            raise UserError(
                "ZONES is only a part of the layer that Summarize wrote. Give all of it, or give "
                "a part of your own zones."
            )
        return counted

    def _layer(self, name: str, parameters: Values, context: QgsProcessingContext) -> Any:
        """The layer of a parameter. None for a selection from it, which must be counted anew."""
        given = parameters[name]
        if isinstance(given, QgsProcessingFeatureSourceDefinition):
            if given.selectedFeaturesOnly or given.filterExpression or given.featureLimit >= 0:
                return None
            given = given.source
        return self.parameterAsVectorLayer({name: given}, name, context)

    def _add_layout(self, package: Path, project: QgsProject) -> str:
        """Adds the first page under a new name, with its layers in a group that is switched off."""
        manager = project.layoutManager()
        names = (LAYOUT_NAME + f" {number}" * (number > 1) for number in count(1))
        name = next(each for each in names if not manager.layoutByName(each))
        page = replace(self._content.pages[0], package=package)
        post, pre = (
            given
            if all(n in project.mapLayers().values() for n in given)
            else open_images(key, given)
            for key, given in self._given.items()
        )
        content = replace(self._content, pages=[page], post=post, pre=pre)
        sheet = Sheet(self._template, project)
        layers: list[QgsMapLayer] = sheet.show(content, page, content.post).all
        group = project.layerTreeRoot().addGroup(name)
        for layer in (*layers, *content.post, *content.pre):
            if not project.mapLayer(layer.id()):
                layer.setCustomProperty(ROLE_PROPERTY, LAYOUT_ROLE)
                group.addLayer(project.addMapLayer(layer, addToLegend=False)).setExpanded(False)
        group.setItemVisibilityChecked(False)
        group.setExpanded(False)
        sheet.layout.setName(name)
        sheet.layout.undoStack().stack().clear()
        manager.addLayout(sheet.layout)
        return name


def _rasters(given: object, context: QgsProcessingContext) -> list[Any]:
    """Returns the layers that a parameter names where QGIS has them open, and else their names."""
    values = given if isinstance(given, (list, tuple)) else [given]
    raster: Any = QgsProcessingUtils.LayerHint.Raster
    return [
        each
        if isinstance(each, QgsRasterLayer)
        else QgsProcessingUtils.mapLayerFromString(str(each), context, False, raster) or str(each)
        for each in values
        if each
    ]


def _retitle(situation: Situation, heading: Heading) -> None:
    """What is typed for the map stands above what was typed for `summarize`."""
    situation["title"] = plain_text(heading.title) or situation["title"]
    situation["event_date"] = str(heading.event_date or situation["event_date"])
    situation["post_date"] = str(heading.post_date or situation["post_date"])
    situation["pre_date"] = str(heading.pre_date or situation["pre_date"])
    if heading.credits:
        situation["sources"]["Credits"] = plain_text(heading.credits)


def _check_same_buildings(
    counted: _Counted, drawn: Sample, feedback: QgsProcessingFeedback
) -> None:
    """Refuses buildings that are not the ones whose totals the zones hold."""
    classes = counted.totals["situation"]["whole"]["classes"]
    if all(sum(drawn.counts[n] for n in each["grades"]) == each["count"] for each in classes):
        return
    if [drawn.counts[grade] for grade in range(len(GRADES))] != counted.totals["layer_grades"]:
        raise UserError(
            "The totals in ZONES are not those of INPUT: it is another layer, or its grades have "
            "changed since. Run Summarize again, or give your own zones as ZONES."
        )
    feedback.pushWarning(
        "The totals leave out small buildings, or count verdicts that INPUT does not hold yet. "
        "To draw the buildings just as they were counted, give the exported grades as INPUT."
    )
