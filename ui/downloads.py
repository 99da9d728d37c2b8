"""Gets the imagery of a job from the web, once she knows how much that is."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from qgis.core import (
    QgsFeatureRequest,
    QgsGeometry,
    QgsProcessingFeedback,
    QgsProject,
    QgsRectangle,
    QgsReferencedGeometry,
    QgsVectorLayerFeatureSource,
)
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QLabel, QMessageBox

from ..algorithms.fetching import MEGABYTES_PER_TILE, LayerCopier
from ..algorithms.job import Values
from ..algorithms.rasters import is_plain_raster, overrides
from ..spec.jobs.downloads import ESTIMATE
from ..spec.shared_parameters import MANY_TILES
from ..spec.staging import draft_folder
from .inputs import Inputs, outline
from .run_bar import RunBar
from .tasks import Runner
from .workspace import Workspace

MAX_UNASKED_BYTES = 5_000_000


def size_text(size_bytes: float) -> str:
    """Returns, for example, "about 85 MB"."""
    megabytes = size_bytes / 1e6
    if megabytes < 1:
        return "less than 1 MB"
    return f"about {megabytes:,.0f} MB" if megabytes < 1000 else f"about {megabytes / 1e3:,.1f} GB"


def estimate_parameters(inputs: Inputs) -> Values | None:
    """Returns the parameters of `estimate`, or None if no image is a file on a web server."""
    names = {role: each.web_files for role, each in inputs.images.items() if each.web_files}
    if not names:
        return None
    everywhere = {"FOOTPRINTS": None} if inputs.adds_detected and inputs.area else {}
    return dict(zip(("POST", "PRE"), names.values())) | inputs.parameters() | everywhere


class DownloadNote(QLabel):
    """Says how much of a catalog's scenes a job will download, before she starts it."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(True)
        self._workspace, self.runner = workspace, Runner(self)
        self._counted: object = None  # the inputs, and the extent of the area, which she may edit
        self._told_bytes: int | None = None
        self.runner.ended.connect(self._show_unknown)
        self.hide()

    def show_for(self, inputs: Inputs | None) -> None:
        """Counts the bytes, if the inputs have changed. Opening a project sends nothing."""
        has_scenes = inputs and any(each.scenes for each in inputs.images.values())
        inputs = inputs if has_scenes else None
        counted = inputs and (inputs, inputs.area and inputs.area.extent().toString(8))
        if counted != self._counted:
            self.runner.cancel()
            self._counted, self._told_bytes = counted, None
            self._show_unknown()
            may_count = self._workspace.has_searched
            if (
                may_count
                and inputs
                and not inputs.selected_only
                and (parameters := estimate_parameters(inputs))
            ):
                self.setText("Counting how much must be downloaded…")
                self.runner.algorithm(ESTIMATE, parameters, self._show)
            self.setVisible(bool(inputs))

    def accept(self) -> int | None:
        """Hides the note as the job starts. Returns the bytes that she was told, if she was."""
        told_bytes, self._told_bytes = self._told_bytes, None
        self.runner.cancel()
        self.hide()
        return told_bytes

    def _show_unknown(self, *_: object) -> None:
        self.setText("The images are on the web. You will be asked before a large download.")

    def _show(self, results: Values) -> None:
        self._told_bytes = missing = results["missing_bytes"]
        self.setText(
            f"This will download {size_text(missing)} of imagery."
            if missing
            else "The imagery is on this computer already."
        )


class Download:
    """Prepares the images of one job.

    A layer that only QGIS can read is copied to the folder, so that reviewing needs no connection.
    """

    def __init__(self, bar: RunBar, workspace: Workspace, inputs: Inputs) -> None:
        self._bar, self._model, self._estimate = bar, inputs.model, estimate_parameters(inputs)
        self._copiers: dict[Path, LayerCopier] = {}  # by the file that each writes
        self.has_downloaded = False
        self.imagery: Values = {}  # as the engine takes it
        for role, image in inputs.images.items():
            names = self.imagery[role] = image.web_files if image.scenes else []
            for layer in image.layers:
                if is_plain_raster(layer):
                    self.imagery |= overrides(role, layer)
                    names.append(layer.source())
                    continue
                path = workspace.new_path(
                    f"{layer.name()}-{role.lower()}{len(names) or ''}", ".tif"
                )
                self._copiers[path] = LayerCopier(layer, QgsProject.instance().transformContext())
                names.append(str(path))
        if self._copiers:
            self._boxes_of = _box_finder(inputs)

    def start(self, go: Callable[[], None], told_bytes: int | None = None) -> None:
        """Calls `go` when the job can start. It asks first, unless she was told the size."""
        if told_bytes is None and self._estimate:
            self._bar.runner.algorithm(ESTIMATE, self._estimate, partial(self._ask, go))
        else:
            self.has_downloaded = bool(told_bytes)
            self._copy_layers(go)

    def _ask(self, go: Callable[[], None], estimate: Values) -> None:
        missing = estimate["missing_bytes"]
        if missing <= MAX_UNASKED_BYTES or self._is_agreed(f"{size_text(missing)} of imagery"):
            self.start(go, missing)

    def _is_agreed(self, amount: str) -> bool:
        question = f"This downloads {amount}. A smaller area needs less. Download it now?"
        answer = QMessageBox.question(self._bar, "Aftermath", question)
        return bool(answer == QMessageBox.StandardButton.Yes)

    def _copy_layers(self, go: Callable[[], None]) -> None:
        if not self._copiers:
            go()
            return
        model, boxes, boxes_of = self._model, {}, self._boxes_of

        def count(_: QgsProcessingFeedback) -> Values:
            boxes.update({path: boxes_of(each) for path, each in self._copiers.items()})
            return {"tiles": sum(n.tile_count(boxes[k], model) for k, n in self._copiers.items())}

        def copy(tiles: int, feedback: QgsProcessingFeedback) -> Values:
            for path, copier in self._copiers.items():
                with draft_folder(path) as folder:
                    shutil.move(copier.copy(boxes[path], folder, feedback, model, tiles), path)
            return {}

        def ask(counted: Values) -> None:
            tiles = counted["tiles"]
            amount = f"{tiles:,} map tiles, or {size_text(tiles * MEGABYTES_PER_TILE * 1e6)}"
            if tiles <= MANY_TILES or self._is_agreed(amount):
                self._bar.runner.work(partial(copy, tiles), lambda _: go())

        self._bar.runner.work(count, ask)


def _box_finder(inputs: Inputs) -> Callable[[LayerCopier], list[QgsRectangle] | None]:
    """Returns a function for any thread, which says where a copier must fetch."""
    buildings, area = inputs.buildings, outline(inputs.area) if inputs.area else None
    if buildings is None:
        return lambda copier: None if area is None else copier.covering(area)
    if inputs.adds_detected:
        extent = QgsReferencedGeometry(QgsGeometry.fromRect(buildings.extent()), buildings.crs())
        return lambda copier: copier.covering(extent if area is None else area)
    source, crs = QgsVectorLayerFeatureSource(buildings), buildings.crs()
    request = QgsFeatureRequest().setNoAttributes()
    if inputs.selected_only:
        request.setFilterFids(buildings.selectedFeatureIds())

    def around_buildings(copier: LayerCopier) -> list[QgsRectangle]:
        boxes = copier.around(source.getFeatures(request), crs)
        return boxes if area is None else copier.within(boxes, area)

    return around_buildings
