"""Runs the jobs of the page Assess, and adds their layers to the project."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from qgis.core import QgsProject, QgsVectorLayer

from ...algorithms.destination import apply_style
from ...algorithms.job import Values
from ...spec.catalogue import BUILDING_MODELS
from ...spec.fields import IMAGE_ID
from ...spec.image_keys import key_in
from ...spec.jobs.assess import ASSESS
from ...spec.jobs.detect import DETECT
from ...spec.jobs.footprints import DOWNLOAD_FOOTPRINTS
from ...spec.style import change_style
from ...spec.tally import Tally
from ..backdrops import Backdrops, LayerIds
from ..downloads import Download
from ..inputs import Inputs, MadeFor, area_parameter, as_image
from ..layers import CHANGES_ROLE, add_on_top, own_layers, result_layer, set_role, switch_off
from ..run_bar import RunBar
from ..workspace import Origin, Workspace, file_name
from .changes import Comparison
from .later_image import is_graded_again
from .outcome import Outcome


class Jobs:
    """Each method starts work in the background. It raises OSError if it cannot use the folder."""

    def __init__(self, bar: RunBar, workspace: Workspace, outcome: Outcome) -> None:
        self._bar, self._workspace, self._outcome = bar, workspace, outcome

    def download_buildings(self, source: str) -> None:
        """Downloads the outlines in the area, as they were mapped before the event."""
        workspace = self._workspace
        parameters = {
            "AREA": area_parameter(workspace.area),
            "SOURCE": source,
            "EVENT_DATE": workspace.event_date.isoformat(),
            "OUTPUT": str(workspace.new_path(f"buildings-{source}", ".gpkg")),
        }
        done = partial(self._take_buildings, MadeFor.area(workspace.area))
        self._bar.runner.algorithm(DOWNLOAD_FOOTPRINTS, parameters, done)

    def detect_buildings(self, given: Inputs) -> None:
        """Finds the outlines on the image from before."""
        inputs = Inputs({"PRE": given.images["PRE"]}, given.area, BUILDING_MODELS[0])
        download, backdrops = self._preparations(inputs)
        made_for = MadeFor.area(inputs.area)
        parameters = inputs.parameters() | as_image(download.imagery, "PRE")
        parameters["DEVICE"] = self._workspace.device
        parameters["OUTPUT"] = str(self._workspace.new_path("buildings-detected", ".gpkg"))

        def show(results: Values) -> None:
            self._take_buildings(made_for, results)
            backdrops.show(download.has_downloaded, lambda _: None)

        download.start(partial(self._bar.runner.algorithm, DETECT, parameters, show))

    def assess(self, inputs: Inputs, told_bytes: int | None) -> None:
        """Grades every building. After an earlier map from another image, it shows what changed."""
        earlier = self._workspace.layer
        is_compared = earlier and is_graded_again(earlier, inputs)
        self._grade(inputs, {}, earlier.id() if is_compared else "", {}, told_bytes)

    def fill_gaps(self, given: Inputs, told_bytes: int | None) -> None:
        """Keeps the grades of the damage layer, and grades its other buildings."""
        earlier, origin = self._workspace.layer, self._workspace.origin
        ids = earlier.uniqueValues(earlier.fields().lookupField(IMAGE_ID))
        keys = {key_in(each) for each in ids if isinstance(each, str)}
        kept = dict.fromkeys(keys, origin.imagery) | origin.earlier
        inputs = replace(given, buildings=earlier, selected_only=False, adds_detected=False)
        whole_layer = self._workspace.arguments()["INPUT"]
        filling = {"FOOTPRINTS": whole_layer, "BUILDINGS": "unassessed"}
        self._grade(inputs, filling, earlier.id(), kept, told_bytes)

    def _preparations(self, inputs: Inputs) -> tuple[Download, Backdrops]:
        parts = self._bar, self._workspace, inputs
        return Download(*parts), Backdrops(*parts)

    def _take_buildings(self, made_for: MadeFor, results: Values) -> None:
        layer = result_layer(Path(results["OUTPUT"]))
        made_for.attach(layer)
        switch_off(self._workspace.recall_layer("FOOTPRINTS"))
        add_on_top(layer)
        self._workspace.remember("FOOTPRINTS", layer.id())

    def _grade(
        self,
        inputs: Inputs,
        options: Values,
        compared_id: str,
        kept: dict[str, Values],
        told_bytes: int | None,
    ) -> None:
        workspace, title = self._workspace, inputs.images["POST"].title
        download, backdrops = self._preparations(inputs)
        output = workspace.new_path(f"{title}-damage", ".gpkg")
        if not workspace.reviews:
            name = f"{file_name(title)}-reviews.gpkg"
            workspace.remember("reviews", str(workspace.folder / name))
        reviews = workspace.recall_path("reviews")
        origin = Origin(download.imagery, inputs.model, backdrops.layer_ids, kept)
        is_partial = inputs.selected_only or bool(kept)  # so no outline counts as missing
        parameters = {
            **inputs.parameters(),
            **inputs.credits(),
            **download.imagery,
            "ADD_DETECTED": "yes" if inputs.adds_detected else "no",
            "REVIEWS": str(reviews) if reviews.exists() else None,
            "CARRY_OVER": "no",  # the page Review follows her answer, or asks for it
            "DEVICE": workspace.device,
            "OUTPUT": str(output),
            **options,
        }

        def show(results: Values) -> None:
            self._show_layer(later := result_layer(output), origin, results["tally"])
            layer_id = later.id()
            if results["missing_share"] and not is_partial:
                self._outcome.show_missing(
                    results["missing_share"], can_add="PRE" in origin.imagery
                )

            def name_images(image_ids: LayerIds) -> None:
                if layer := QgsProject.instance().mapLayer(layer_id):
                    replace(origin, layer_ids=image_ids).attach(layer)

            show_images = partial(backdrops.show, download.has_downloaded, name_images)
            if isinstance(earlier := QgsProject.instance().mapLayer(compared_id), QgsVectorLayer):
                self._compare(earlier, later, show_images)
            else:
                show_images()

        download.start(partial(self._bar.runner.algorithm, ASSESS, parameters, show), told_bytes)

    def _show_layer(self, layer: QgsVectorLayer, origin: Origin, tally: Tally) -> None:
        workspace = self._workspace
        self._outcome.only_changes.setChecked(False)
        QgsProject.instance().removeMapLayers([each.id() for each in own_layers(CHANGES_ROLE)])
        origin.attach(layer)
        add_on_top(layer)
        switch_off(workspace.recall_layer("FOOTPRINTS"))
        switch_off(workspace.layer)
        workspace.work_on(layer)
        self._outcome.show_result(layer, tally)

    def _compare(
        self, earlier: QgsVectorLayer, later: QgsVectorLayer, done: Callable[[], None]
    ) -> None:
        path = self._workspace.new_path(f"{later.name()}-changes", ".gpkg")
        provenance = {"Earlier result": earlier.name(), "Later result": later.name()}

        def show(results: Values) -> None:
            if results["counts"]:
                layer = set_role(result_layer(path, "What changed"), CHANGES_ROLE)
                apply_style(layer, change_style(), layer.name(), provenance)
                add_on_top(layer)
                switch_off(layer)
            self._outcome.show_changes(results["counts"])
            done()

        self._bar.runner.work(partial(Comparison(earlier, later).write, path), show)
