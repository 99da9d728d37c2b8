"""The form that starts an assessment, and the counts that it gives."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsCoordinateTransform,
    QgsFeatureRequest,
    QgsProcessingFeatureSourceDefinition,
    QgsProject,
    QgsVectorLayer,
)
from qgis.gui import QgsFileWidget, QgsMapCanvas
from qgis.PyQt.QtCore import QTimer, pyqtSignal
from qgis.PyQt.QtWidgets import QComboBox, QFileDialog, QVBoxLayout, QWidget

from ...algorithms.compat import TransformError
from ...algorithms.fetching import LayerCopier
from ...algorithms.job import Values
from ...algorithms.rasters import is_plain_raster, overrides
from ...bridge.python import find_engine
from ...spec.catalogue import DAMAGE_MODELS
from ...spec.errors import UserError
from ...spec.fields import OTHER_VERDICT, layer_name
from ...spec.jobs.assess import ASSESS
from .. import choices
from ..counts import tally_rows
from ..downloads import Download
from ..layers import add_on_top, switch_off
from ..run_bar import RunBar
from ..widgets import Form, Notice, Table, button, layer_box, narrow, text_label
from ..workspace import Origin, Workspace, file_name
from .image_choice import ImageChoice

WHOLE, VISIBLE, SELECTED = range(3)


class AssessPage(QWidget):
    """It guesses the layers, and shows each problem under its field."""

    review_wanted = pyqtSignal()

    def __init__(self, workspace: Workspace, canvas: QgsMapCanvas) -> None:
        super().__init__()
        self._workspace, self._canvas = workspace, canvas
        self.images = {"POST": ImageChoice("Choose…"), "PRE": ImageChoice("None")}
        self.buildings = layer_box("buildings", "Choose…")
        self.area, self.model, self.card = narrow(QComboBox()), narrow(QComboBox()), text_label()
        self.area.addItems(["Whole layer", "Map extent", "Selected buildings"])
        self.folder = QgsFileWidget()
        self.folder.setStorageMode(QgsFileWidget.StorageMode.GetDirectory)
        self.start = button("Assess", self._assess)
        self.run, self.engine, self.counts = RunBar(), Notice(), Table()
        self.caution, self._fetch_warning = text_label(), ""
        self.onward = button("Next: review some buildings", self.review_wanted.emit)
        self.onward.hide()
        self._lay_out()

        # Layers come and go in bursts, and a picker changes while its layer is being deleted.
        self._soon = QTimer(self, singleShot=True, interval=0, timeout=self.refresh)
        for name, choice in self.images.items():
            choice.chosen.connect(partial(self._choose_layers, name))
        self.buildings.activated.connect(self._choose_buildings)
        self.model.activated.connect(self._choose_model)
        self.folder.fileChanged.connect(self._choose_folder)
        project = QgsProject.instance()
        for signal in (
            *(project.layersAdded, project.layersRemoved, project.readProject, project.cleared),
            *(self.area.activated, canvas.selectionChanged, workspace.changed),
            *(self.run.runner.started, self.run.runner.ended),
        ):
            signal.connect(self._refresh_soon)
        self.refresh()

    def _lay_out(self) -> None:
        self.form = Form()
        self.form.add("POST", "Image after", self.images["POST"])
        self.form.add("PRE", "Image before", self.images["PRE"])
        self.form.add("FOOTPRINTS", "Buildings", self.buildings)
        self.form.add("AREA", "Area", self.area)
        self.form.add("MODEL", "Model", self.model, self.card)
        self.form.add("FOLDER", "Save in", self.folder)
        layout = QVBoxLayout(self)
        layout.addLayout(self.form)
        for widget in (self.engine, self.start, self.run, self.counts, self.caution, self.onward):
            layout.addWidget(widget)
        layout.addStretch()

    def showEvent(self, event: Any) -> None:
        self._refresh_soon()

    def _refresh_soon(self, *_: object) -> None:
        self._soon.start()

    def refresh(self) -> None:
        """Fills the form from the project, and checks it."""
        workspace = self._workspace
        guessed = choices.guess(list(QgsProject.instance().mapLayers().values()))
        for name, choice in self.images.items():
            choice.show_layers(self._recalled(name, guessed[name]))
        self.buildings.setLayer(
            next(iter(self._recalled("FOOTPRINTS", guessed["FOOTPRINTS"])), None)
        )
        self._list_models()
        if not self.folder.lineEdit().hasFocus():
            self.folder.blockSignals(True)
            self.folder.setFilePath(str(workspace.folder))
            self.folder.blockSignals(False)
        problems = self._problems()
        self.form.show_problems(problems)
        self.engine.show_text(problems.get("ENGINE", ""))
        self.start.setEnabled(not any(problems.values()) and not self.run.runner.is_busy)
        if not workspace.layer:
            self.counts.clear()
            self.caution.clear()
            self.onward.hide()

    def _recalled(self, name: str, guessed: Any) -> list[Any]:
        """The layers that the user chose, or else the guess."""
        chosen = self._workspace.recall(name)
        layers = list(filter(None, map(QgsProject.instance().mapLayer, chosen.split())))
        return layers if layers or chosen == "none" or not guessed else [guessed]

    def _list_models(self) -> None:
        chosen = self._workspace.recall("MODEL") or DAMAGE_MODELS[0]
        self.model.clear()
        for name in dict.fromkeys([*DAMAGE_MODELS, chosen]):
            self.model.addItem(Path(name).name, name)
        self.model.addItem("A model that you saved…", "")
        self.model.setCurrentIndex(self.model.findData(chosen))

    def _problems(self) -> dict[str, str]:
        post, pre = (each.layers() for each in self.images.values())
        buildings = self.buildings.currentLayer()
        found = choices.assessment_problems(post, pre, buildings)
        if (
            buildings
            and self.area.currentIndex() == SELECTED
            and not buildings.selectedFeatureCount()
        ):
            found["AREA"] = "No building is selected."
        found["FOLDER"] = choices.folder_problem(self._workspace.folder)
        self.card.clear()
        for name, check in (
            ("MODEL", lambda: self.card.setText(choices.card_line(self.model.currentData()))),
            ("ENGINE", find_engine),
        ):
            try:
                check()
            except UserError as error:
                found[name] = str(error)
        return found

    def _choose_layers(self, name: str, layers: list[Any]) -> None:
        self._workspace.remember(name, " ".join(each.id() for each in layers if each) or "none")
        self.refresh()

    def _choose_buildings(self) -> None:
        self._choose_layers("FOOTPRINTS", [self.buildings.currentLayer()])

    def _choose_model(self) -> None:
        files = "Aftermath models (*.safetensors)"
        model = self.model.currentData()
        if model := model or QFileDialog.getOpenFileName(self, "Choose a model", "", files)[0]:
            self._workspace.remember("MODEL", model)
        self._refresh_soon()

    def _choose_folder(self, path: str) -> None:
        self._workspace.remember("folder", path)
        self._refresh_soon()

    def _assess(self) -> None:
        self.refresh()
        if not self.start.isEnabled():
            return
        for name, choice in self.images.items():
            self._choose_layers(name, choice.layers())
        self._choose_buildings()
        try:
            self._start()
        except (OSError, TransformError) as error:
            self.run.notice.show_text(f"The assessment cannot start: {error}")

    def _start(self) -> None:
        workspace, buildings = self._workspace, self.buildings.currentLayer()
        images = {name: each.layers() for name, each in self.images.items() if each.layers()}
        title, (footprints, request) = images["POST"][0].name(), self._chosen(buildings)
        imagery: Values = {}
        copies: dict[Path, LayerCopier] = {}
        for name, layers in images.items():
            sources = []
            for layer in layers:
                if is_plain_raster(layer):
                    imagery |= overrides(name, layer)
                    sources.append(layer.source())
                else:  # kept, so that reviewing needs no connection
                    path = workspace.new_path(
                        f"{layer.name()}-{name.lower()}{len(sources) or ''}", ".tif"
                    )
                    copies[path] = LayerCopier(layer, QgsProject.instance().transformContext())
                    sources.append(str(path))
            imagery[name] = sources
        output = workspace.new_path(f"{title}-damage", ".gpkg")
        if not workspace.reviews:
            workspace.remember(
                "reviews", str(workspace.folder / f"{file_name(title)}-reviews.gpkg")
            )
        reviews, origin = (
            workspace.recall_path("reviews"),
            Origin(
                imagery,
                self.model.currentData(),
                {n: [k.id() for k in each] for n, each in images.items()},
            ),
        )
        parameters = {
            "FOOTPRINTS": footprints,
            **imagery,
            "MODEL": origin.model,
            "REVIEWS": str(reviews) if reviews and reviews.exists() else None,
            "CARRY_OVER": "no",  # the page Review follows her answer, or asks for it
            "DEVICE": workspace.device,
            "OUTPUT": str(output),
        }

        def assess() -> None:
            self._fetch_warning = self.run.notice.text() if copies else ""
            self.run.runner.algorithm(ASSESS, parameters, partial(self._show, output, origin))

        if copies:
            Download(copies, buildings, request, origin.model).start(self.run, assess)
        else:
            assess()

    def _chosen(self, layer: QgsVectorLayer) -> tuple[Any, QgsFeatureRequest]:
        """The buildings of the area, for Processing and as a request."""
        is_selection = self.area.currentIndex() == SELECTED
        footprints, request = (
            QgsProcessingFeatureSourceDefinition(layer.id(), is_selection),
            QgsFeatureRequest(),
        )
        if is_selection:
            request.setFilterFids(layer.selectedFeatureIds())
        elif self.area.currentIndex() == VISIBLE:
            shown = self._canvas.mapSettings().destinationCrs()
            transform = QgsCoordinateTransform(shown, layer.crs(), QgsProject.instance())
            box = transform.transformBoundingBox(self._canvas.extent())
            footprints.filterExpression = (
                f"intersects_bbox($geometry, geom_from_wkt('{box.asWktPolygon()}'))"
            )
            request.setFilterRect(box)
        return footprints, request

    def _show(self, path: Path, origin: Origin, results: Values) -> None:
        layer = QgsVectorLayer(f"{path}|layername={layer_name(path.stem)}", path.stem, "ogr")
        origin.attach(layer)
        add_on_top(layer)
        switch_off(self._workspace.recall_layer("FOOTPRINTS"))
        switch_off(self._workspace.layer)
        self._workspace.work_on(layer)
        self.counts.show_rows(["Grade", "Buildings"], tally_rows(results["tally"]))
        reviewed = next(layer.getFeatures('"dmg_review" IS NOT NULL'), None) is not None
        self.caution.setText(
            ("Apart from your earlier verdicts, these" if reviewed else "These")
            + " counts are the model's. Nobody has checked them. Review before you publish."
        )
        self.run.notice.show_text(f"{self._fetch_warning}\n{self.run.notice.text()}".strip())
        self.onward.show()
        if next(layer.getFeatures(f'"{OTHER_VERDICT}" IS NOT NULL'), None) is not None:
            self.review_wanted.emit()
