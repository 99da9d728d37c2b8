"""The page that makes a heatmap or ranks photos, and steps through the result."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import QgsFieldProxyModel, QgsProject, QgsRasterLayer, QgsVectorLayer
from qgis.gui import QgsCollapsibleGroupBoxBasic, QgsFieldComboBox, QgsFileWidget, QgsMapCanvas
from qgis.PyQt.QtWidgets import QVBoxLayout, QWidget

from ...algorithms.fetching import LayerCopier
from ...algorithms.job import Values
from ...algorithms.rasters import is_plain_raster
from ...spec.declaration import AnyJob
from ...spec.errors import UserError
from ...spec.jobs.anomaly import HEATMAP, TRIAGE
from .. import choices
from ..downloads import is_download_agreed
from ..layers import add_on_top
from ..run_bar import RunBar
from ..widgets import Form, PageButton, button, layer_box, narrow, row, text_label
from ..workspace import Workspace
from .browser import Browser
from .tours import hotspot_tour, photo_tour

# The keys under which the project remembers each tour's layers.
_HOTSPOT_LAYERS, _PHOTO_LAYER = ("hotspots", "heated", "heat"), "photos"
_HEATMAP_MODEL = next(str(n.default) for n in HEATMAP.parameters if n.name == "MODEL")


class QuickLookPage(QWidget):
    """It needs neither footprints nor an earlier image."""

    def __init__(self, workspace: Workspace, canvas: QgsMapCanvas) -> None:
        super().__init__()
        self._workspace = workspace
        self.image, self.photos = layer_box("raster", "Choose…"), QgsFileWidget()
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

        self.image.activated.connect(self._choose_image)
        self.hazard.layerChanged.connect(self.hazard_field.setLayer)
        project = QgsProject.instance()
        project.layersWillBeRemoved.connect(self._end_tour)
        for signal in (
            *(self.hazard.layerChanged, self.photos.fileChanged),
            *(project.layersAdded, project.layersRemoved, project.readProject),
            *(self.run.runner.started, self.run.runner.ended),
        ):
            signal.connect(self._refresh)

    def _lay_out(self) -> None:
        self.form, weights = Form(), Form()
        self.form.add("IMAGE", "Image after", self.image)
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
        """Takes its mark off the map."""
        self.browser.show_tour(None)
        self.browser.marker.remove()

    def _refresh(self, *_: object) -> None:
        if not self.isVisible():
            return
        recall, layers = self._workspace.recall_layer, QgsProject.instance().mapLayers().values()
        self.image.setLayer(
            recall("IMAGE") or recall("POST") or choices.guess(list(layers))["POST"]
        )
        is_idle, folder = not self.run.runner.is_busy, self.photos.filePath()
        is_folder = bool(folder) and Path(folder).is_dir()
        problem = choices.image_problem(self.image.currentLayer())
        self.form.show_problems(
            {
                "IMAGE": "" if folder else problem,
                "PHOTOS": "There is no such folder." if folder and not is_folder else "",
            }
        )
        self.heatmap.setEnabled(is_idle and not problem)
        self.triage.setEnabled(is_idle and is_folder)
        self.hazard_field.setEnabled(isinstance(self.hazard.currentLayer(), QgsVectorLayer))
        for see, keys in ((self.see_hotspots, _HOTSPOT_LAYERS), (self.see_photos, [_PHOTO_LAYER])):
            needed, tour = list(map(recall, keys)), self.browser.tour
            is_whole = all(each and each.isValid() for each in needed)
            see.setVisible(is_whole and not (tour and tour.layer is needed[0]))

    def _choose_image(self) -> None:
        image = self.image.currentLayer()
        self._workspace.remember("IMAGE", image.id() if image else "")
        self._refresh()

    def _map(self) -> None:
        image, model = self.image.currentLayer(), _HEATMAP_MODEL
        outputs = {"OUTPUT": ".tif", "HOTSPOTS": "-hotspots.gpkg"}
        done = partial(self._show_hotspots, image.id())
        try:
            context = QgsProject.instance().transformContext()
            tiles = (
                0 if is_plain_raster(image) else LayerCopier(image, context).tile_count(None, model)
            )
        except UserError as error:
            self.run.notice.show_text(str(error))
            return
        if is_download_agreed(self.run, tiles):
            inputs = {"IMAGE": image.id(), "MAX_TILES": max(tiles, 1)}
            self._start(HEATMAP, inputs, f"{image.name()}-heatmap", outputs, done)

    def _rank(self) -> None:
        folder, outputs = self.photos.filePath(), {"OUTPUT": ".gpkg", "REPORT": ".html"}
        done = partial(self._show_photos, folder)
        self._start(TRIAGE, {"PHOTOS": folder}, f"{Path(folder).name}-ranked", outputs, done)

    def _start(
        self, job: AnyJob, inputs: Values, name: str, endings: dict[str, str], done: Any
    ) -> None:
        try:
            stem = self._workspace.new_path(name, *endings.values()).with_suffix("")
        except OSError as error:
            self.run.notice.show_text(str(error))
            return
        hazard, field = self.hazard.currentLayer(), self.hazard_field
        parameters = {
            **inputs,
            "HAZARD": hazard and hazard.id(),
            "HAZARD_FIELD": field.currentField() if isinstance(hazard, QgsVectorLayer) else None,
            "DEVICE": self._workspace.device,
            **{output: f"{stem}{ending}" for output, ending in endings.items()},
        }
        self.run.runner.algorithm(job, parameters, done)

    def _show_hotspots(self, image_id: str, results: Values) -> None:
        heat = QgsRasterLayer(results["OUTPUT"], "Damage heatmap", "gdal")
        hotspots = QgsVectorLayer(results["HOTSPOTS"], "Hotspots", "ogr")
        add_on_top(heat)
        add_on_top(hotspots)
        for key, layer_id in zip(_HOTSPOT_LAYERS, (hotspots.id(), image_id, heat.id())):
            self._workspace.remember(key, layer_id)
        text = "Hotspots in {searched_km2:,.1f} km²: {hotspot_count:,}. The worst comes first."
        if results["obscured_km2"] >= 0.05:
            text += " Cloud or smoke hid another {obscured_km2:,.1f} km², which was not searched."
        self.outcome.setText(text.format(**results))
        self.page.offer(None)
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
        layers = list(map(self._workspace.recall_layer, _HOTSPOT_LAYERS))
        self.browser.show_tour(hotspot_tour(self, *layers) if all(layers) else None)
        self._refresh()

    def _tour_photos(self) -> None:
        layer, folder = self._workspace.recall_layer(_PHOTO_LAYER), self._workspace.recall("PHOTOS")
        self.browser.show_tour(photo_tour(self, layer, Path(folder)))
        self._refresh()

    def _end_tour(self, layer_ids: list[str]) -> None:
        if set(map(self._workspace.recall, (*_HOTSPOT_LAYERS, _PHOTO_LAYER))) & set(layer_ids):
            self.browser.show_tour(None)
