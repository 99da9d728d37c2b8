"""The page that makes a heatmap or ranks photos, and steps through the result."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import QgsFieldProxyModel, QgsProject, QgsRasterLayer, QgsVectorLayer
from qgis.gui import QgsCollapsibleGroupBoxBasic, QgsFieldComboBox, QgsFileWidget, QgsMapCanvas
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtWidgets import QVBoxLayout, QWidget

from ...algorithms.job import Values
from ...spec.jobs.anomaly import HEATMAP, TRIAGE
from .. import choices
from ..backdrops import Backdrops, LayerIds
from ..downloads import Download, DownloadNote
from ..event_fields import EventFields
from ..image_choice import ImageChoice
from ..inputs import Inputs, area_parameter, as_image
from ..layers import add_on_top, project_layers
from ..run_bar import RunBar
from ..widgets import Form, PageButton, button, layer_box, narrow, row, text_label
from ..workspace import HEATMAP_LAYER, Workspace
from .browser import Browser
from .tours import hotspot_tour, photo_tour

# The keys under which the project remembers each tour's layers.
_HOTSPOT_LAYERS, _PHOTO_LAYER = ("hotspots", "heated", HEATMAP_LAYER), "photos"
_HEATMAP_MODEL = next(str(n.default) for n in HEATMAP.parameters if n.name == "MODEL")


class QuickLookPage(QWidget):
    """It needs neither footprints nor an earlier image."""

    def __init__(self, workspace: Workspace, canvas: QgsMapCanvas) -> None:
        super().__init__()
        self._workspace = workspace
        self.form, self.download_note = EventFields(workspace, canvas), DownloadNote(workspace)
        self.image, self.photos = ImageChoice(workspace, "POST", "Choose…"), QgsFileWidget()
        self.photos.setStorageMode(QgsFileWidget.StorageMode.GetDirectory)
        self.hazard, self.hazard_field = layer_box("hazard", "None"), narrow(QgsFieldComboBox())
        self.hazard.setToolTip("For example population, or shaking. High values rank higher.")
        self.hazard_field.setFilters(QgsFieldProxyModel.Filter.Numeric)
        self.heatmap, self.triage = (
            button("Find hotspots", self._map),
            button("Rank photos", self._rank),
        )
        self.see_hotspots = button("Step through hotspots", self._tour_hotspots)
        self.see_photos = button("Step through photos", self._tour_photos)
        self.run, self.outcome, self.browser = RunBar(), text_label(), Browser(canvas)
        self.page = PageButton("Open the page of all photos")
        self._lay_out()

        # A picker changes while its layer is being deleted.
        self._soon = QTimer(self, singleShot=True, interval=0, timeout=self._refresh)
        self.hazard.layerChanged.connect(self.hazard_field.setLayer)
        project = QgsProject.instance()
        project.layersWillBeRemoved.connect(self._end_tour)
        for signal in (
            *(self.hazard.layerChanged, self.photos.fileChanged),
            *(project.layersAdded, project.layersRemoved, project.readProject),
            *(workspace.area_changed, workspace.event_date_changed, workspace.images_changed),
            *(self.run.runner.started, self.run.runner.ended),
        ):
            signal.connect(self._refresh_soon)
        for signal in (workspace.images_changed, workspace.area_changed):
            signal.connect(self.run.clear)

    def _lay_out(self) -> None:
        weights = Form()
        self.form.add("POST", "Image after", self.image)
        self.form.add("PHOTOS", "Folder of photos", self.photos)
        weights.add("HAZARD", "Layer", self.hazard)
        weights.add("HAZARD_FIELD", "Field", self.hazard_field)
        box = QgsCollapsibleGroupBoxBasic("Rank by people or hazard too")
        box.setLayout(weights)
        box.setCollapsed(True)
        layout = QVBoxLayout(self)
        layout.addWidget(text_label("Find where to look first, without building outlines."))
        layout.addLayout(self.form)
        layout.addWidget(box)
        layout.addWidget(self.download_note)
        layout.addLayout(row(self.heatmap, self.triage))
        layout.addWidget(self.run)
        layout.addWidget(self.outcome)
        layout.addWidget(self.browser.holder, stretch=100)
        layout.addLayout(row(self.see_hotspots, self.see_photos))
        layout.addWidget(self.page)
        layout.addStretch(1)

    def showEvent(self, event: Any) -> None:
        self._refresh()

    def hideEvent(self, event: Any) -> None:
        if not event.spontaneous():
            self.browser.tools.enlarge.setChecked(False)
            self.browser.marker.clear()

    def remove(self) -> None:
        """Takes its tool and its mark off the map."""
        self.form.area.tool.remove()
        self.browser.show_tour(None)
        self.browser.marker.remove()

    def _refresh_soon(self, *_: object) -> None:
        self._soon.start()

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        workspace, recall = self._workspace, self._workspace.recall_layer
        self.image.recall(choices.guess(project_layers(), workspace.area)["POST"])
        is_idle, folder = not self.run.runner.is_busy, self.photos.filePath()
        is_folder = bool(folder) and Path(folder).is_dir()
        inputs, has_area_problem = self._inputs(), bool(choices.area_problem(workspace.area))
        problem = "" if has_area_problem else choices.post_problem(inputs, workspace.event_date)
        self.form.show_problems(
            {
                "POST": "" if folder else problem,
                "PHOTOS": "There is no such folder." if folder and not is_folder else "",
            }
        )
        self.heatmap.setEnabled(is_idle and not (problem or has_area_problem))
        self.triage.setEnabled(is_idle and is_folder and not has_area_problem)
        if is_idle:
            self.download_note.show_for(inputs if self.heatmap.isEnabled() else None)
        self.hazard_field.setEnabled(isinstance(self.hazard.currentLayer(), QgsVectorLayer))
        for see, keys in ((self.see_hotspots, _HOTSPOT_LAYERS), (self.see_photos, [_PHOTO_LAYER])):
            needed, tour = list(map(recall, keys)), self.browser.tour
            is_whole = all(each and each.isValid() for each in needed)
            see.setVisible(is_whole and not (tour and tour.layer is needed[0]))

    def _inputs(self) -> Inputs:
        return Inputs({"POST": self.image.image}, self._workspace.area, _HEATMAP_MODEL)

    def _map(self) -> None:
        self.image.choose(self.image.image)
        inputs, endings = self._inputs(), {"OUTPUT": ".tif", "HOTSPOTS": "-hotspots.gpkg"}
        try:
            download = Download(self.run, self._workspace, inputs)
            parameters = self._parameters(f"{self.image.image.title}-heatmap", endings)
        except OSError as error:
            self.run.notice.show_text(str(error))
            return
        parameters |= as_image(download.imagery, "POST")
        backdrops = Backdrops(self.run, self._workspace, inputs)

        def show(results: Values) -> None:
            self._show_hotspots(results)
            backdrops.show(download.has_downloaded, self._tour_on)

        start = partial(self.run.runner.algorithm, HEATMAP, parameters, show)
        download.start(start, self.download_note.accept())

    def _rank(self) -> None:
        folder, endings = self.photos.filePath(), {"OUTPUT": ".gpkg", "REPORT": ".html"}
        try:
            parameters = self._parameters(f"{Path(folder).name}-ranked", endings)
        except OSError as error:
            self.run.notice.show_text(str(error))
            return
        done = partial(self._show_photos, folder)
        self.run.runner.algorithm(TRIAGE, parameters | {"PHOTOS": folder}, done)

    def _parameters(self, name: str, endings: dict[str, str]) -> Values:
        """Returns what both jobs take. `endings` completes the file name of each output."""
        stem = self._workspace.new_path(name, *endings.values()).with_suffix("")
        hazard, field = self.hazard.currentLayer(), self.hazard_field
        return {
            "AREA": area_parameter(self._workspace.area),
            "HAZARD": hazard and hazard.id(),
            "HAZARD_FIELD": field.currentField() if isinstance(hazard, QgsVectorLayer) else None,
            "DEVICE": self._workspace.device,
            **{output: f"{stem}{ending}" for output, ending in endings.items()},
        }

    def _show_hotspots(self, results: Values) -> None:
        heat = QgsRasterLayer(results["OUTPUT"], "Damage heatmap", "gdal")
        hotspots = QgsVectorLayer(results["HOTSPOTS"], "Hotspots", "ogr")
        add_on_top(heat)
        add_on_top(hotspots)
        self.browser.show_tour(None)
        for key, layer_id in zip(_HOTSPOT_LAYERS, (hotspots.id(), "", heat.id())):
            self._workspace.remember(key, layer_id)
        text = "Hotspots in {searched_km2:,.1f} km²: {hotspot_count:,}. The worst comes first."
        if results["obscured_km2"] >= 0.05:
            text += " Cloud or smoke hid another {obscured_km2:,.1f} km², which was not searched."
        self.outcome.setText(text.format(**results))
        self.page.offer(None)

    def _tour_on(self, image_ids: LayerIds) -> None:
        self._workspace.remember(_HOTSPOT_LAYERS[1], " ".join(image_ids["POST"]))
        self._tour_hotspots()

    def _show_photos(self, folder: str, results: Values) -> None:
        photos = QgsVectorLayer(results["OUTPUT"], "Ranked photos", "ogr")
        add_on_top(photos)
        self._workspace.remember(_PHOTO_LAYER, photos.id())
        self._workspace.remember("PHOTOS", folder)
        text = "Likely damage in {anomalous:,} of {scored:,} photos. {located:,} have a position."
        self.outcome.setText(text.format(**results))
        self.page.offer(results["REPORT"])
        self._tour_photos()

    def _tour_hotspots(self) -> None:
        hotspots, images, heat = map(self._workspace.recall_layers, _HOTSPOT_LAYERS)
        is_whole = hotspots and images and heat
        tour = hotspot_tour(self, hotspots[0], images, heat[0]) if is_whole else None
        self.browser.show_tour(tour)
        self._refresh()

    def _tour_photos(self) -> None:
        layer, folder = self._workspace.recall_layer(_PHOTO_LAYER), self._workspace.recall("PHOTOS")
        self.browser.show_tour(photo_tour(self, layer, Path(folder)))
        self._refresh()

    def _end_tour(self, layer_ids: list[str]) -> None:
        shown = " ".join(map(self._workspace.recall, (*_HOTSPOT_LAYERS, _PHOTO_LAYER)))
        if set(shown.split()) & set(layer_ids):
            self.browser.show_tour(None)
